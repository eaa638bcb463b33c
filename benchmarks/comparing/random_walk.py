"""A stand-in for a training script that ends within a second, so that many pairs can be timed."""

import json
import os
import random
import sys
from pathlib import Path

seed, steps = map(int, sys.argv[1:])
generator = random.Random(seed)
position = sum(generator.random() - 0.5 for _ in range(steps))
row = {"measure": "eval", "step": steps, "return": position}
Path(os.environ["SEEDBED_OUT"], "seedbed_log.jsonl").write_text(json.dumps(row) + "\n")
