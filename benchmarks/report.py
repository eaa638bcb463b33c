"""What it costs to rebuild the report after adding a seed, against an earlier version.

python benchmarks/report.py /path/to/earlier/.venv/bin/python [--rounds 3] [--folder DIR]

The study is the default one with shorter runs. They are trained beforehand, so a timed call only
rebuilds the report. The two versions take turns on one core.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from seedbed.orchestration.shipped import SHIPPED, STUDY

SEEDS, STEPS = 5, 12_000


def call(python: str, folder: Path, seeds: int, *targets: str, name: str) -> list[float]:
    """Wall and CPU seconds."""
    command = [python, "-m", "seedbed", "run", *targets, "--cores", "1"]
    command += ["--configfile", str(SHIPPED / STUDY)]
    command += ["--config", f"seeds={seeds}", f"steps={STEPS}", f"name={json.dumps(name)}"]
    began = time.perf_counter()
    with (folder / "output.log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "output.log").read_text())
    return [time.perf_counter() - began, usage.ru_utime + usage.ru_stime]


def measure(pythons: dict[str, str], folder: Path, rounds: int) -> dict[str, np.ndarray]:
    """For each version, `[rounds, (rebuilding, nothing to do), (wall, CPU)]`."""
    folder.mkdir(exist_ok=True)
    call(pythons["earlier"], folder, SEEDS + rounds, "aggregate", name="training")
    times: dict[str, list[list[list[float]]]] = {name: [] for name in pythons}
    for name, python in pythons.items():
        call(python, folder, SEEDS, name=name)
    for seeds in range(SEEDS + 1, SEEDS + rounds + 1):
        for name, python in pythons.items():
            times[name].append([call(python, folder, seeds, name=name) for _ in range(2)])
            runs = (folder / "results" / "reports" / name / "runs.csv").read_text()
            assert runs.count(",completed,") == 4 * seeds
    return {name: np.array(own) for name, own in times.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="the Python that has the earlier version installed")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="to keep the runs in, for the next time")
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as scratch:
        pythons = {"earlier": str(Path(options.earlier).absolute()), "now": sys.executable}
        times = measure(pythons, options.folder or Path(scratch), options.rounds)
    print("| | Clock | Earlier | Now | Ratio |\n|---|---|--:|--:|--:|")
    for title, weights in (("The whole call", [1, 0]), ("Less a call with nothing to do", [1, -1])):
        earlier, now = (np.einsum("rkc,k->rc", times[name], weights) for name in pythons)
        for index, clock in enumerate(("wall", "CPU")):
            a, b, ratio = (np.median(x[:, index]) for x in (earlier, now, now / earlier))
            print(f"| {title} | {clock} | {a:.1f} s | {b:.1f} s | {ratio:.2f} |")
