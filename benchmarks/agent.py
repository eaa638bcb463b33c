"""The example agent against plain Stable-Baselines3: one core, equal settings, interleaved runs.

python benchmarks/agent.py [--pairs 6] [--steps 20480]

Both rates leave out start-up and evaluation. The agent's includes all else that its job does.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from speed import PEERS, peer, timed

from seedbed.perf.compare.paired import paired_ratio
from seedbed.processes import limit_threads

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/agent/ppo.py"


def agent_rate(steps: int, seed: int) -> float:
    study = {"seeds": [seed], "steps": steps, "evaluation": {"points": 1}, "envs": ["CartPole-v1"]}
    study["algorithms"] = {"mine": {"uses": "ppo:PPO"}}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(EXAMPLE, folder)
        Path(folder, "study.yaml").write_text(json.dumps(study))
        run = ["run", "collect", "--configfile", "study.yaml", "--cores", 1]
        timed(sys.executable, "-m", "seedbed", *run, folder=folder)
        metrics = json.loads(next(Path(folder).rglob("metrics.json")).read_text())
    apart = sum(metrics["timers"][name]["total"] for name in ("startup", "evaluate"))
    return metrics["steps"] / (metrics["usage"]["wall_s"] - apart)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--steps", type=int, default=20_480)
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    limit_threads(1)
    script = [sys.executable, PEERS / "with_sb3.py", "ppo", "CartPole-v1", options.steps]
    seeds = range(1, options.pairs + 1)
    rates = [(peer(*script, seed).rate, agent_rate(options.steps, seed)) for seed in seeds]
    ratio = paired_ratio(*np.array(rates).T)
    print(
        f"Stable-Baselines3 {ratio.baseline:,.0f} steps/s, the agent {ratio.candidate:,.0f}: "
        f"{ratio.estimate:.2f} [{ratio.low:.2f}, {ratio.high:.2f}] times as fast, n = {ratio.n}"
    )
