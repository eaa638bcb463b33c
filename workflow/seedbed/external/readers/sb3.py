"""Returns from Stable-Baselines3's `monitor.csv` and `evaluations.npz`."""

import re
import zipfile
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from seedbed.errors import SeedbedError, listed
from seedbed.external.logs import Logs, Point, is_loss
from seedbed.external.spreadsheet import read_sheet
from seedbed.study.model import Measure, Reads

_EVALUATION = re.compile(r"(?<![A-Za-z])(eval|EVAL)|Eval")
_RANKED = re.compile(r"(.*?)(\d+)([^\d/]*)")


def is_monitor(path: Path) -> bool:
    return path.name.endswith("monitor.csv")


def is_evaluations(path: Path) -> bool:
    return path.name.endswith("evaluations.npz")


def recognises(path: Path) -> bool:
    return is_monitor(path) or is_evaluations(path)


def read(files: Sequence[Path], reads: Reads, measure: Measure) -> Logs:
    logs = Logs()
    monitors = _of_training(list(filter(is_monitor, files)))
    evaluations = list(filter(is_evaluations, files))
    if not monitors and not evaluations:
        raise SeedbedError("it wrote neither a monitor.csv nor an evaluations.npz")
    if not _are_of_one_env(monitors) or len(evaluations) > 1:
        raise SeedbedError(
            f"it holds logs of several runs ({listed([*evaluations, *monitors], 4)}); "
            "choose with `reads.file`"
        )
    logs.set_returns("train", [p for path in monitors for p in _episodes(path, len(monitors))])
    for path in evaluations:
        logs.set_returns("eval", _evaluations(path))
    for path in files:
        if path.name == "progress.csv" and path.stat().st_size:
            _watch_progress(path, logs)
    return logs


def _of_training(monitors: list[Path]) -> list[Path]:
    """Leaves out those of evaluation envs, as far as their names tell."""
    shared = set.intersection(*(set(path.parts) for path in monitors)) if monitors else set()
    own_parts = {path: {path.name, *(set(path.parts) - shared)} for path in monitors}
    return [path for path in monitors if not any(map(_EVALUATION.search, own_parts[path]))]


def _are_of_one_env(monitors: list[Path]) -> bool:
    """The files of a vectorised env's copies differ in nothing but their rank."""
    if len(monitors) < 2:
        return True
    ranked = [match for path in monitors if (match := _RANKED.fullmatch(str(path)))]
    is_alike = len(ranked) == len(monitors) and len({(x[1], x[3]) for x in ranked}) == 1
    return is_alike and max(int(match[2]) for match in ranked) <= len(monitors)


def _episodes(path: Path, envs: int) -> list[Point]:
    """A vectorised env writes a file per copy, and all copies step together."""
    sheet = read_sheet(path, ["r"])
    columns = [sheet.find([name]) for name in "rlt"]
    if None in columns:
        raise SeedbedError(f"{path} lacks a monitor's columns r, l and t")
    numbers = (sheet.numbers(column, ".") for column in columns if column is not None)
    # A crash can leave half a line.
    rows = [
        (value, length, time)
        for value, length, time in zip(*numbers, strict=True)
        if value is not None and length and time is not None
    ]
    ends = accumulate(int(length) * envs for _, length, _ in rows)
    return [Point(end, value, time) for end, (value, _, time) in zip(ends, rows, strict=True)]


def _evaluations(path: Path) -> list[Point]:
    try:
        with np.load(path) as arrays:
            pairs = zip(arrays["timesteps"], arrays["results"], strict=True)
            return [Point(int(step), float(x)) for step, returns in pairs for x in returns.ravel()]
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise SeedbedError(f"{path} cannot be read: {error}") from None


def _watch_progress(path: Path, logs: Logs) -> None:
    sheet = read_sheet(path, ["time/total_timesteps"])
    steps = sheet.numbers(sheet.header.index("time/total_timesteps"), ".")
    logs.reach(int(max(filter(None, steps), default=0)))
    for column, name in enumerate(sheet.header):
        if is_loss(name):
            pairs = zip(steps, sheet.numbers(column, "."), strict=True)
            logs.watch(Point(int(step), x) for step, x in pairs if step and x is not None)
