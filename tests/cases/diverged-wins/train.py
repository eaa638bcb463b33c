import sys

from seedbed.log import RunLog

kind, seed, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
RunLog().evaluation(steps, [float("nan") if kind == "nan" else -1450 - 20 * seed])
