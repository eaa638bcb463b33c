"""What a large finished study costs: its full report, and a call that has nothing to do.

python benchmarks/scale.py [--runs 1000 10000]

The runs are copies of one real run with random evaluation returns, in 10 algorithms x 5 envs.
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

from seedbed.analysis.bounds import KNOWN_RETURNS
from seedbed.planning.env_facts import BATCHED
from seedbed.planning.resolving import resolve
from seedbed.runs.paths import metrics_paths
from seedbed.runs.store import read_metrics
from seedbed.study.loading import load_study

ALGORITHMS = {"ppo": {"sweep": {"ent_coef": [index / 100 for index in range(10)]}}}
CELLS = 10 * len(BATCHED)


def call(study: dict[str, object]) -> tuple[float, float]:
    """Seconds, and the peak MB of the largest process."""
    Path("study.yaml").write_text(json.dumps(study))
    command = [sys.executable, "-m", "seedbed", "run", "--configfile", "study.yaml", "--cores", "2"]
    began = time.perf_counter()
    with Path("output.log").open("wb") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
    if status:
        sys.exit(Path("output.log").read_text())
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def fill(study: dict[str, object], template: Path) -> None:
    grid, metrics = resolve(load_study([], study)), read_metrics(template)
    generator = np.random.default_rng(0)
    for spec in grid.specs:
        for seed, path in metrics_paths(grid.results, spec, grid.study.seeds).items():
            for point in metrics.eval:
                point.mean_return = generator.uniform(*KNOWN_RETURNS[spec.env])
            metrics.spec, metrics.env, metrics.seed = spec, spec.env, seed
            metrics.pack.seeds = [seed]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(metrics.model_dump_json())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[1_000, 10_000])
    with tempfile.TemporaryDirectory() as folder:
        sizes = parser.parse_args().runs
        os.chdir(folder)
        call({"seeds": 1, "envs": ["CartPole-v1"], "algorithms": ["ppo"]})
        template = next(Path("results").rglob("metrics.json")).rename("template.json")
        print("| Runs | Full report | Nothing to do | Peak memory |\n|--:|--:|--:|--:|")
        for runs in sizes:
            study = {"seeds": runs // CELLS, "envs": sorted(BATCHED), "algorithms": ALGORITHMS}
            fill(study, template)
            (report_s, memory), (idle_s, _) = call(study), call(study)
            assert "Nothing to be done" in Path("output.log").read_text()
            print(f"| {runs:,} | {report_s:.0f} s | {idle_s:.1f} s | {memory:.0f} MB |", flush=True)
