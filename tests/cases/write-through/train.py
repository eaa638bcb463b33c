"""Like many scripts: warm-start from model.pt if there is one, and save there at the end."""

import os
import sys

from seedbed.log import RunLog

seed, steps = int(sys.argv[1]), int(sys.argv[2])
skill = int(open("model.pt").readline()) if os.path.exists("model.pt") else 0
skill += 100
open("model.pt", "w").write(f"{skill}\n" + "x" * 2_000_000)
RunLog().evaluation(steps, [skill])
