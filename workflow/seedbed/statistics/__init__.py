"""Estimators and tests, from arrays to arrays. It knows no run and no study.

What is here needs no NumPy, so that a Snakefile can use it as it is parsed.
"""

import math
from collections.abc import Iterable

ALPHA = 0.05


def smallest_p(runs: Iterable[tuple[int, int]]) -> float:
    """Of an exact test with these runs on each env, if all runs of one side are ahead."""
    return min(1.0, 2 * math.prod(1 / math.comb(m + n, n) for m, n in runs))
