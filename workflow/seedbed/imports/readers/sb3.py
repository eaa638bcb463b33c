"""Returns from Stable-Baselines3's `monitor.csv` and `evaluations.npz`."""

import math
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from seedbed.errors import SeedbedError, listed
from seedbed.imports.logs import PAST_BUDGET, FinalScore, Found, Logs, is_loss
from seedbed.imports.points import Floats, Points, concatenated
from seedbed.study.reads import Measure, Reads

ATARI_FRAMES_PER_STEP = 4
_EVALUATION = re.compile(r"(?<![A-Za-z])(eval|EVAL)|Eval")
_RANKED = re.compile(r"(.*?)(\d+)([^\d/]*)")
_ATARI = re.compile(rb'"env_id": "(ALE/|[^"]*NoFrameskip)')


def is_monitor(path: Path) -> bool:
    return path.name.endswith("monitor.csv")


def is_evaluations(path: Path) -> bool:
    return path.name.endswith("evaluations.npz")


def recognises(path: Path) -> bool:
    return is_monitor(path) or is_evaluations(path)


def read(files: Sequence[Path], reads: Reads, measure: Measure) -> Logs | list[Found]:
    every, evaluations = list(filter(is_monitor, files)), list(filter(is_evaluations, files))
    monitors = _of_training(every)
    is_final = reads.measure == "eval" and not evaluations
    if is_final:
        monitors = [path for path in every if path not in monitors] or every
    if not monitors and not evaluations:
        raise SeedbedError(
            "it wrote neither a monitor.csv of training nor an evaluations.npz. For a monitor of "
            "a final evaluation, set `reads: {measure: eval}`."
        )
    if not _are_of_one_env(monitors) or len(evaluations) > 1:
        raise SeedbedError(
            f"it holds logs of several runs ({listed([*evaluations, *monitors], 4)}); "
            "choose with `reads.file`"
        )
    episodes = concatenated(_episodes(path, len(monitors)) for path in monitors)
    if is_final:
        score = math.fsum(episodes.values) / len(episodes) if episodes else None
        notice = "all episodes in a run's monitors are taken for one evaluation of its final policy"
        return [Found(FinalScore(score, "eval"), notice=notice)]
    logs, counted = Logs(), [0.0]
    for path in evaluations:
        logs.set_returns("eval", points := _evaluations(path))
        counted += points.steps.tolist()
    for path in files:
        if path.name == "progress.csv" and path.stat().st_size:
            counted += _watch_progress(path, logs).tolist()
    if episodes:
        size = reads.step_size or _step_size(monitors[0], episodes, counted, logs)
        steps = np.rint(episodes.steps * size).astype(np.int64)
        logs.set_returns("train", replace(episodes, steps=steps))
    return logs


def _step_size(monitor: Path, episodes: Points, counted: list[float], logs: Logs) -> float:
    """A monitor beneath a frame skip counts frames. The steps that other files `counted` tell."""
    with monitor.open("rb") as file:
        is_atari = bool(_ATARI.search(file.readline()))
    end, marks = episodes.steps.max(), np.unique(counted)
    # Training may have gone on until just before the next mark.
    most = PAST_BUDGET * (marks[-1] + np.diff(marks).max(initial=0))
    if end <= most or not (most or is_atari):
        return 1
    if is_atari and marks[-1] / PAST_BUDGET <= end / ATARI_FRAMES_PER_STEP <= most:
        return 1 / ATARI_FRAMES_PER_STEP
    logs.may_count_frames = True
    logs.notices.append(
        "its monitors may count frames instead of steps; set `reads.step_size` to 0.25 if a step "
        "is 4 frames, as on Atari, or to 1 if they count steps"
    )
    return 1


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


def _episodes(path: Path, envs: int) -> Points:
    """A vectorised env writes a file per copy, and all copies step together."""
    from seedbed.imports.tables.loading import load

    sheet = load(path, Reads.model_validate({"columns": {"return": "r"}}), usual="rlt")
    returns, lengths, times = (sheet.numbers(sheet.named(name), ".") for name in "rlt")
    # A crash can leave half a line.
    rows = returns.filled & (lengths.values > 0) & times.filled
    return Points.of(lengths.values[rows].cumsum() * envs, returns.values[rows], times.values[rows])


def _evaluations(path: Path) -> Points:
    try:
        with np.load(path) as arrays:
            pairs = zip(arrays["timesteps"], arrays["results"], strict=True)
            return concatenated(Points.of([step] * x.size, x.ravel()) for step, x in pairs)
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise SeedbedError(f"{path} cannot be read: {error}") from None


def _watch_progress(path: Path, logs: Logs) -> Floats:
    """Returns its steps."""
    from seedbed.imports.tables.loading import load

    sheet = load(path, Reads.model_validate({"columns": {"return": "time/total_timesteps"}}))
    steps = sheet.numbers(sheet.named("time/total_timesteps"), ".").values
    has_step = steps > 0
    logs.reach(steps[has_step].max(initial=0))
    for column, name in enumerate(sheet.header):
        if is_loss(name):
            losses, filled = sheet.numbers(column, ".")
            logs.watch(Points.of(steps[has_step & filled], losses[has_step & filled]), name)
    return steps[has_step]
