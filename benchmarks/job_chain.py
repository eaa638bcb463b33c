"""Trains a run that outlasts a SLURM partition's time limit, and compares it with a local one.

python benchmarks/job_chain.py PARTITION [--minutes 5] [Snakemake's options]

Call it in a folder that the nodes share. Its env sleeps, so it needs next to no CPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

STEPS = 3_000
ENV = """
import os, time
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Sleepy(CartPoleEnv):
    def step(self, action):
        time.sleep(float(os.environ["PAUSE"]))
        return super().step(action)

gymnasium.register("Sleepy-v0", Sleepy, max_episode_steps=50)
"""
STUDY = """
seeds: 1
steps: {steps}
evaluation: {{points: 2, episodes: 1}}
resources: {{slurm_partition: {partition}}}
envs: ['sleepy:Sleepy-v0']
algorithms: {{ppo: {{params: {{num_steps: 20, num_envs: 1, num_minibatches: 1}}}}}}
"""


def train(folder: Path, partition: str, pause: float, options: list[str]) -> dict[str, Any]:
    folder.mkdir()
    (folder / "sleepy.py").write_text(ENV)
    (folder / "study.yaml").write_text(STUDY.format(steps=STEPS, partition=partition))
    command = [sys.executable, "-m", "seedbed", "run", "aggregate", "--configfile", "study.yaml"]
    environment = os.environ | {"PAUSE": str(pause)}
    subprocess.run([*command, *options], cwd=folder, env=environment, check=True)
    [path] = folder.glob("results/runs/*/*/*/*/metrics.json")
    return json.loads(path.read_text())


def bits(metrics: dict[str, Any]) -> list[Any]:
    evaluations = [point["returns"] for point in metrics["eval"]]
    return [metrics["weights_digest"], metrics["train"]["returns"], evaluations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("partition")
    parser.add_argument("--minutes", type=float, default=5)
    options, for_snakemake = parser.parse_known_args()
    with tempfile.TemporaryDirectory(dir=Path.cwd(), prefix="job-chain-") as root:
        local = train(Path(root, "local"), options.partition, 0, ["--cores", "1"])
        began, pause = time.monotonic(), 60 * options.minutes / STEPS
        on_slurm = ["--profile", "slurm", *for_snakemake]
        chained = train(Path(root, "slurm"), options.partition, pause, on_slurm)
    if bits(chained) != bits(local):
        sys.exit("the bits differ")
    jobs, minutes = len(chained["resumes"]) + 1, (time.monotonic() - began) / 60
    print(f"identical after a chain of {jobs} jobs, which took {minutes:.1f} minutes")


if __name__ == "__main__":
    main()
