"""An instant script: the score depends on env, seed and lr only."""

import math
import os
import random
import sys
import time

env, seed, steps, lr, bias = (
    sys.argv[1],
    int(sys.argv[2]),
    int(sys.argv[3]),
    float(sys.argv[4]),
    float(sys.argv[5]),
)
time.sleep(float(os.environ.get("FAKE_SLEEP", 0)))
r = random.Random(f"{env}{seed}{lr}{bias}")
best = 100 + bias - 10 * (math.log10(lr) + 3) ** 2
n = int(os.environ.get("FAKE_POINTS", 4))
with open("progress.csv", "w") as f:
    f.write("step,return\n")
    for k in range(1, n + 1):
        f.write(f"{steps * k // n},{best * k / n + r.gauss(0, 5)}\n")
if os.environ.get("LEDGER"):
    with open(os.environ["LEDGER"], "a") as f:
        f.write(" ".join(sys.argv[1:]) + "\n")
