"""How often `seedbed compare` calls a variant different from itself.

    seedbed compare script script --pairs 160 --configfile study.yaml --output same
    python false_alarms.py same/comparison.json

The pairs are cut into consecutive blocks, and each block is judged as a comparison of its own.
"""

import sys
from pathlib import Path

from scipy.stats import binomtest

from seedbed.perf.compare.model import Comparison
from seedbed.perf.compare.verdict import compare_pairs

pairs = Comparison.model_validate_json(Path(sys.argv[1]).read_bytes()).pairs
print("pairs each | comparisons | called different | rate [95% Clopper-Pearson]")
for size in (2, 4, 10):
    blocks = [pairs[start : start + size] for start in range(0, len(pairs) - size + 1, size)]
    if blocks:
        alarms = sum(compare_pairs(block).verdict != "cannot tell" for block in blocks)
        low, high = binomtest(alarms, len(blocks)).proportion_ci()
        rate = f"{alarms / len(blocks):.1%} [{low:.1%}, {high:.1%}]"
        print(f"{size} | {len(blocks)} | {alarms} | {rate}")
