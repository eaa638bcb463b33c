"""What it costs to rebuild the report after adding a seed, against an earlier version.

python benchmarks/report.py /path/to/earlier/.venv/bin/python [--rounds 3] [--folder DIR]

The study is the default one with shorter runs. They are trained beforehand, so a timed call only
rebuilds the report. The two versions take turns on one core. In each round it also times the work
that the libraries do in such a call, which no change to Seedbed's own code can shorten.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from seedbed.analysis.results import Analysis
from seedbed.orchestration.shipped import SHIPPED, STUDY
from seedbed.processes import collect_garbage_rarely, limit_threads
from seedbed.report.figures import layout
from seedbed.report.outputs import ReportFiles

SEEDS, STEPS = 5, 12_000
IMPORTS = {
    "collect": "pydantic.main",
    "aggregate": "pydantic.main, pandas, scipy.special",
    "plot": "pydantic.main, pandas, jinja2, matplotlib.figure, matplotlib.backends.backend_pdf",
}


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


def bare_python(program: str, folder: Path) -> float:
    """Seconds, without any garbage collection or clean-up."""
    lines = f"import gc, os\ngc.disable()\n{program}\nos._exit(0)"
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", lines], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def in_matplotlib(analysis: Analysis, folder: Path) -> float:
    """Seconds to make the figures' axes, lay them out and save them. Plotting is left out."""
    spent = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            began = time.perf_counter()
            result = method(*arguments, **options)
            spent.append(time.perf_counter() - began)
            return result

        return call

    layout.write_figures(analysis, folder)  # It loads the fonts and the backends.
    with (
        patch.multiple(Figure, subplots=timed(Figure.subplots), savefig=timed(Figure.savefig)),
        patch.object(ConstrainedLayoutEngine, "execute", timed(ConstrainedLayoutEngine.execute)),
    ):
        layout.write_figures(analysis, folder)
    return sum(spent)


def libraries(folder: Path) -> dict[str, float]:
    (folder / "empty.smk").touch()
    start = "from snakemake.cli import main\ntry: main(['-c1', '-s', 'empty.smk'])\n"
    analysis = Analysis.load(ReportFiles(folder / "results" / "reports" / "now").analysis)
    return {
        "Snakemake on an empty Snakefile": bare_python(
            f"{start}except SystemExit as end: assert not end.code", folder
        ),
        "Importing libraries in three jobs": sum(
            bare_python(f"import {names}", folder) for names in IMPORTS.values()
        ),
        "Matplotlib's axes, layout and files": in_matplotlib(analysis, folder / "figures"),
    }


def measure(
    pythons: dict[str, str], folder: Path, rounds: int
) -> tuple[dict[str, np.ndarray], list[dict[str, float]]]:
    """Each version's `[rounds, (rebuilding, nothing to do), (wall, CPU)]`, and the `libraries`."""
    folder.mkdir(exist_ok=True)
    call(pythons["earlier"], folder, SEEDS + rounds, "aggregate", name="training")
    times: dict[str, list[list[list[float]]]] = {name: [] for name in pythons}
    for name, python in pythons.items():
        call(python, folder, SEEDS, name=name)
    floors = []
    for seeds in range(SEEDS + 1, SEEDS + rounds + 1):
        for name, python in pythons.items():
            times[name].append([call(python, folder, seeds, name=name) for _ in range(2)])
            runs = (folder / "results" / "reports" / name / "runs.csv").read_text()
            assert runs.count(",completed,") == 4 * seeds
        floors.append(libraries(folder))
    return {name: np.array(own) for name, own in times.items()}, floors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="the Python that has the earlier version installed")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="to keep the runs in, for the next time")
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    limit_threads(1)
    collect_garbage_rarely()
    with tempfile.TemporaryDirectory() as scratch:
        pythons = {"earlier": str(Path(options.earlier).absolute()), "now": sys.executable}
        times, floors = measure(pythons, options.folder or Path(scratch), options.rounds)
    print("| | Clock | Earlier | Now | Ratio |\n|---|---|--:|--:|--:|")
    for title, weights in (("The whole call", [1, 0]), ("Less a call with nothing to do", [1, -1])):
        earlier, now = (np.einsum("rkc,k->rc", times[name], weights) for name in pythons)
        for index, clock in enumerate(("wall", "CPU")):
            a, b, ratio = (np.median(x[:, index]) for x in (earlier, now, now / earlier))
            print(f"| {title} | {clock} | {a:.1f} s | {b:.1f} s | {ratio:.2f} |")
    for title in floors[0]:
        seconds = np.array([floor[title] for floor in floors])
        share = np.median(seconds / times["earlier"][:, 0, 0])
        print(f"| {title} | wall | | {np.median(seconds):.1f} s | {share:.2f} |")
