"""From a file of any tabular kind to runs: `loading`, then `reshaping`, then `runs`.

Only `kinds` and `names` are free of pandas.
"""
