"""What importing a large table costs, beside `pandas.read_csv` alone.

python benchmarks/importing.py [--mb 179] [--seeds 10] [--score eval]

The table has curves on 20 envs. Each line is a process of its own, timed from start to end;
the quickest of three rounds counts.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENVS, BYTES_PER_ROW, ROUNDS = 20, 30.1, 3
IMPORT = """
from pathlib import Path
from seedbed.imports.cache import import_runs
from seedbed.planning.resolving import resolve
from seedbed.study.loading import load_study
grid = resolve(load_study([Path("study.yaml")]))
assert all(run.score for run in import_runs("a", grid.variants[0].imports, grid.study).runs)
"""
CALLS = {
    "`pandas.read_csv`": ["-c", "import pandas; pandas.read_csv('curves.csv')"],
    "Dry run": ["-m", "seedbed", "run", "--configfile", "study.yaml", "--cores", "1", "--dry-run"],
    "Import": ["-c", IMPORT],
    "Import again": ["-c", IMPORT],
}


def write_table(mb: float, seeds: int) -> None:
    """Row by row, since a child's peak memory starts from this process's."""
    points = round(mb * 1e6 / BYTES_PER_ROW / ENVS / seeds)
    with Path("curves.csv").open("w") as file:
        file.write("env,seed,step,return\n")
        for run in range(ENVS * seeds):
            start = f"Task{run // seeds}-v1,{run % seeds}"
            values = (1 + (run + point) * 7919 % 100_003 / 97 for point in range(points))
            file.writelines(f"{start},{100 * at},{x:.6f}\n" for at, x in enumerate(values))


def cost(arguments: list[str]) -> tuple[float, float]:
    """Seconds, and the peak MB of the largest process."""
    began = time.perf_counter()
    with Path("output.log").open("wb") as log:
        process = subprocess.Popen([sys.executable, *arguments], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(Path("output.log").read_text())
    return time.perf_counter() - began, usage.ru_maxrss / 1024


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=float, default=179)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--score", choices=["eval", "train"], default="eval")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_table(options.mb, options.seeds)
        study = f"{{score: {options.score}, algorithms: {{a: {{import: curves.csv}}}}}}"
        Path("study.yaml").write_text(study)
        rounds = []
        for _ in range(ROUNDS):
            rounds.append({name: cost(arguments) for name, arguments in CALLS.items()})
            shutil.rmtree(".snakemake")
        costs = {name: min(found[name] for found in rounds) for name in CALLS}
        print(f"| {Path('curves.csv').stat().st_size / 1e6:.0f} MB | Time | Peak memory |")
        print("|---|--:|--:|")
        base_s, base_mb = costs["`pandas.read_csv`"]
        for name, (s, mb) in costs.items():
            print(f"| {name} | {s:.1f} s ({s / base_s:.1f}x) | {mb:.0f} MB ({mb / base_mb:.1f}x) |")
