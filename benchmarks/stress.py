"""Kills the workflow at random moments, then compares its results with an undisturbed study's.

python benchmarks/stress.py [--kills 20] [--seed 0]
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

STUDY = """
seeds: 3
steps: {steps}
checkpoint_every: 1s
evaluation: {{points: 5, episodes: 3}}
statistics: {{resamples: 500}}
params: {{learning_starts: 1000, num_steps: 256, num_minibatches: 4}}
envs: {{CartPole-v1: {{}}, Pendulum-v1: {{backend: gymnasium}}}}
algorithms: [ppo, dqn]
"""
COMMAND = [sys.executable, "-m", "seedbed", "run", "--configfile", "study.yaml", "--cores", "2"]


def start(folder: Path) -> subprocess.Popen[bytes]:
    with (folder / "output.log").open("ab") as log:
        return subprocess.Popen(COMMAND, cwd=folder, stdout=log, stderr=log, start_new_session=True)


def finish(folder: Path) -> float:
    began = time.monotonic()
    if start(folder).wait():
        sys.exit((folder / "output.log").read_text()[-5000:])
    return time.monotonic() - began


def kill(process: subprocess.Popen[bytes], number: signal.Signals, whom: str) -> None:
    """`group` is what a shell or `timeout` signals; `all` is what a cluster or a reboot does."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, number)
    for descendant in descendants if whom == "all" else []:
        with contextlib.suppress(psutil.NoSuchProcess):
            descendant.send_signal(number)
    process.wait()


def results(folder: Path) -> dict[str, Any]:
    """All that is not a time."""
    found: dict[str, Any] = {}
    for path in folder.glob("results/runs/*/*/*/*/metrics.json"):
        metrics = json.loads(path.read_text())
        for record in [*metrics["eval"], metrics["train"]]:
            del record["wall_s"]
        kept = ("status", "weights_digest", "eval", "train", "counters", "exact")
        found[str(path.relative_to(folder))] = [metrics[key] for key in kept]
    for name in ("summary.csv", "aggregates.csv"):
        found[name] = (folder / "results/reports/study" / name).read_text()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=100_000)
    options = parser.parse_args()
    generator = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as root:
        calm, rough = Path(root, "calm"), Path(root, "rough")
        for folder in (calm, rough):
            folder.mkdir()
            (folder / "study.yaml").write_text(STUDY.format(steps=options.steps))
        seconds, landed = finish(calm), 0
        # Long enough to get past start-up, and short enough to leave work for the later kills.
        longest = 8 + 2 * seconds / options.kills
        while landed < options.kills:
            delay = generator.uniform(0.5, longest)
            number = generator.choice([signal.SIGTERM, signal.SIGKILL])
            whom, process = generator.choice(["group", "all"]), start(rough)
            try:
                if process.wait(delay) or results(rough) != results(calm):
                    sys.exit(f"a call failed or differs:\n{(rough / 'output.log').read_text()}")
                print("the study ended before the next kill; starting it afresh")
                shutil.rmtree(rough / "results")
            except subprocess.TimeoutExpired:
                kill(process, number, whom)
                landed += 1
                finished = len(list(rough.glob("results/runs/*/*/*/*/metrics.json")))
                print(f"{number.name} to {whom} after {delay:.1f} s; {finished} runs finished")
        finish(rough)
        expected, found = results(calm), results(rough)
        stored = [
            json.loads(p.read_text()) for p in rough.glob("results/runs/*/*/*/*/metrics.json")
        ]
        leftovers = [*rough.rglob("checkpoint.bin"), *rough.glob("results/runs/**/*.draft")]
    if found != expected or leftovers:
        sys.exit(f"differing: {[k for k in expected if found.get(k) != expected[k]]} {leftovers}")
    resumes = sum(len(metrics["resumes"]) for metrics in stored)
    print(f"{len(stored)} runs, resumed {resumes} times in all: identical after {landed} kills")


if __name__ == "__main__":
    main()
