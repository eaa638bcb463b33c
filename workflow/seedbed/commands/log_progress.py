"""How far a running command is, from the logs that it has written so far."""

import os
from pathlib import Path

from seedbed.commands.pack_logs import PackLogs, holder_of, seeds_of
from seedbed.runs.partial_curve import TrainingCurve
from seedbed.runs.store import Progress, Run
from seedbed.study.model import UNKNOWN_STEPS
from seedbed.study.reads import Measure


def command_progress(run: Run, measure: Measure) -> tuple[Progress | None, float | None]:
    """And when it last wrote to any file, its output included."""
    attempts = run.folder.glob("attempt-*[0-9]")
    try:
        attempt = holder_of(max(attempts, key=lambda path: int(path.name.partition("-")[2])))
        written = _written(attempt)
    except (OSError, ValueError):
        return None, None
    last = max(written.values(), default=None)
    if run.spec.reads and run.spec.reads.uses:
        # The user's function is for whole logs.
        return None, last
    try:
        files = [path for path in written if path.parent != attempt]
        logs = PackLogs(run.spec, seeds_of(attempt, run), attempt, files, measure).of(run.seed)
    except Exception:
        # A file that is half written can fail in any way; the whole logs are judged at the end.
        return None, last
    budget = max(logs.last_step, run.spec.steps)
    curves = {
        "train": TrainingCurve(budget).points(logs.train),
        "eval": [(point.step, point.mean_return) for point in logs.eval],
    }
    left = None
    if last and logs.last_step and run.spec.steps != UNKNOWN_STEPS:
        left = (last - attempt.stat().st_mtime) * (budget / logs.last_step - 1)
    return Progress(step=logs.last_step, seconds_left=left, curves=curves), last


def _written(attempt: Path) -> dict[Path, float]:
    """The workspace also holds links to the user's files, and copies that keep their times."""
    began = attempt.stat().st_mtime
    paths = (Path(folder, name) for folder, _, names in os.walk(attempt) for name in names)
    times = {path: path.stat().st_mtime for path in sorted(paths) if not path.is_symlink()}
    return {path: time for path, time in times.items() if time >= began}
