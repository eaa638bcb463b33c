"""Disturbs a study at random moments, then compares its results with an undisturbed study's.

python benchmarks/stress.py [--kills 20] [--seed 0]
python benchmarks/stress.py --slurm [Snakemake's options]     # also cancels and requeues jobs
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
from collections import Counter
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
RUN = [sys.executable, "-m", "seedbed", "run", "aggregate", "--configfile", "study.yaml"]
# Faults that come before a job's first checkpoint use up its retries.
ON_SLURM = ["--profile", "slurm", "--retries", "100"]
RUNS = "results/runs/*/*/*/*"
# `group` is what a shell or `timeout` signals; `all` is what a reboot does.
LOCAL_FAULTS = ["SIGTERM call", "SIGKILL call", "SIGINT group"]
LOCAL_FAULTS += [f"{name} {whom}" for name in ("SIGTERM", "SIGKILL") for whom in ("group", "all")]
SLURM_FAULTS = ["scancel", "scontrol requeue"] * 3 + ["SIGTERM call", "SIGKILL call"]


class Study:
    def __init__(self, folder: Path, steps: int, options: list[str]) -> None:
        self.folder, self.options = folder, options
        self.call: subprocess.Popen[bytes] | None = None
        self.descendants: set[psutil.Process] = set()
        """Also of earlier calls, whose jobs may have outlived them."""
        folder.mkdir()
        (folder / "study.yaml").write_text(STUDY.format(steps=steps))

    def start(self) -> subprocess.Popen[bytes]:
        if not self.call:
            with (self.folder / "output.log").open("ab") as log:
                streams = {"stdout": log, "stderr": log, "start_new_session": True}
                self.call = subprocess.Popen([*RUN, *self.options], cwd=self.folder, **streams)
        return self.call

    def finish(self) -> dict[str, Any]:
        """All of its results that is not a time."""
        if self.start().wait():
            sys.exit(f"a call failed:\n{(self.folder / 'output.log').read_text()[-5000:]}")
        self.call, found = None, {}
        for path in self.folder.glob(f"{RUNS}/metrics.json"):
            metrics = json.loads(path.read_text())
            for record in [*metrics["eval"], metrics["train"]]:
                del record["wall_s"]
            kept = ("status", "weights_digest", "eval", "train", "counters", "exact")
            found[str(path.relative_to(self.folder))] = [metrics[key] for key in kept]
        for name in ("summary.csv", "aggregates.csv"):
            found[name] = (self.folder / "results/reports/study" / name).read_text()
        return found

    def resumes(self) -> int:
        paths = self.folder.glob(f"{RUNS}/metrics.json")
        return sum(len(json.loads(path.read_text())["resumes"]) for path in paths)

    def await_training(self) -> None:
        since = time.time()
        while self.start().poll() is None:
            with contextlib.suppress(FileNotFoundError):
                paths = self.folder.glob(f"{RUNS}/progress.json")
                if any(path.stat().st_mtime > since for path in paths):
                    return
            time.sleep(0.1)

    def running_jobs(self) -> list[str]:
        queue = subprocess.check_output(["squeue", "--me", "-ht", "R", "-o", "%i %Z"], text=True)
        rows = (line.split(" ", 1) for line in queue.splitlines())
        return [job for job, folder in rows if folder == str(self.folder)]

    def disturb(self, fault: str, generator: random.Random) -> bool:
        """False if there was nothing to hit."""
        if not fault.startswith("SIG"):
            jobs = self.running_jobs()
            command = [*fault.split(), generator.choice(jobs)] if jobs else ["false"]
            return subprocess.run(command).returncode == 0
        (name, whom), call = fault.split(), self.start()
        number = signal.Signals[name]
        self.descendants |= set(psutil.Process(call.pid).children(recursive=True))
        (os.kill if whom == "call" else os.killpg)(call.pid, number)
        for descendant in self.descendants if whom == "all" else []:
            with contextlib.suppress(psutil.NoSuchProcess):
                descendant.send_signal(number)
        call.wait(300)
        self.call = None
        return True


def check(rough: Study, expected: dict[str, Any]) -> int:
    """Returns how often its runs were resumed, and starts it afresh."""
    found, resumes = rough.finish(), rough.resumes()
    leftovers = [
        x for name in ("checkpoint.bin", ".*.draft") for x in rough.folder.glob(f"{RUNS}/{name}")
    ]
    if found != expected or leftovers:
        sys.exit(f"differing: {[k for k in expected if found.get(k) != expected[k]]} {leftovers}")
    print(f"the study has ended with the same results, after {resumes} resumes", flush=True)
    # The job of a killed call may still be leaving.
    psutil.wait_procs(rough.descendants, 60)
    shutil.rmtree(rough.folder / "results")
    return resumes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=20, help="faults of any kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--cores", default="2", help="or jobs at a time, on SLURM")
    parser.add_argument("--slurm", action="store_true", help="call it in a shared folder")
    options, for_snakemake = parser.parse_known_args()
    # A shell makes its background jobs ignore it, and the calls would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    generator, local = random.Random(options.seed), ["--cores", options.cores]
    where = [*ON_SLURM, "--jobs", options.cores] if options.slurm else local
    landed: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(dir=Path.cwd(), prefix="stress-") as root:
        expected, resumes = Study(Path(root, "calm"), options.steps, local).finish(), 0
        rough = Study(Path(root, "rough"), options.steps, [*where, *for_snakemake])
        while landed.total() < options.kills:
            fault = generator.choice(SLURM_FAULTS if options.slurm else LOCAL_FAULTS)
            # Starting takes so long that few faults would otherwise come during training.
            if is_training := generator.random() < 0.5:
                rough.await_training()
            with contextlib.suppress(subprocess.TimeoutExpired):
                rough.start().wait(generator.uniform(0, 2 if is_training else 10))
            if rough.start().poll() is not None:
                resumes += check(rough, expected)
            elif rough.disturb(fault, generator):
                landed[fault] += 1
                print(f"{landed.total()}: {fault}{' in training' * is_training}", flush=True)
        resumes += check(rough, expected)
    print(f"{dict(landed)}\nidentical after {landed.total()} faults and {resumes} resumes")


if __name__ == "__main__":
    main()
