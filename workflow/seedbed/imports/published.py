"""Shipped published scores, in the form of any other import."""

from collections import defaultdict
from pathlib import Path

from seedbed.errors import listed
from seedbed.imports.logs import Logs
from seedbed.imports.outcomes import Imported, ImportedRun
from seedbed.imports.points import Points
from seedbed.study.grid import Import
from seedbed.study.model import Study
from seedbed.suites.readings import readings


def published_runs(label: str, source: Import, study: Study) -> Imported:
    imported, left_out = Imported(), defaultdict(list)
    path = Path(f"published:{source.source}")
    for env, reading in readings(source, study).items():
        if isinstance(reading, str):
            imported.left_out[env] = reading
            left_out[reading].append(env)
            continue
        for seed, points in reading.runs.items():
            logs = Logs()
            logs.set_returns("eval", Points.of(*zip(*points, strict=True)))
            imported.runs.append(ImportedRun(env, seed, path, score=points[-1][1], logs=logs))
    imported.notices = [
        f"{label} is left out on {listed(x)}: {why}." for why, x in left_out.items()
    ]
    return imported
