import json
import sys

from seedbed.log import RunLog

config, seed, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
RunLog().evaluation(steps, [json.load(open(config))["score"] + seed])
