"""What all readers produce, and the rules that turn logged values into a run's result."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from seedbed.errors import SeedbedError, listed
from seedbed.runs.model import EvalPoint, Training
from seedbed.study.model import Measure

FROM_SCRATCH = 0.05
MIN_ATTEMPT_ROWS = 10
PAST_BUDGET = 1.1


class Point(NamedTuple):
    step: int
    value: float
    seconds: float | None = None


@dataclass(frozen=True)
class Failed:
    """A run that is known of, but is no result."""

    reason: str


@dataclass
class Logs:
    eval: list[EvalPoint] = field(default_factory=list)
    train: Training = field(default_factory=Training)
    last_step: int = 0
    diverged_at: int | None = None
    starts_over: bool = False
    """Points of an earlier attempt were left out."""
    notices: list[str] = field(default_factory=list)

    @property
    def measures(self) -> list[Measure]:
        held: dict[Measure, Sequence[object]] = {"eval": self.eval, "train": self.train.returns}
        return [measure for measure, values in held.items() if values]

    def reach(self, step: int) -> None:
        self.last_step = max(self.last_step, step)

    def watch(self, points: Iterable[Point]) -> None:
        """Note how far these go, and the first that is not finite."""
        for step, value, _ in points:
            self.reach(step)
            if not math.isfinite(value) and (self.diverged_at is None or step < self.diverged_at):
                self.diverged_at = step

    def one_curve(self, files: Sequence[list[Point]]) -> list[Point]:
        """`latest_attempt`, with a notice if that leaves points out."""
        points = latest_attempt(files)
        if len(points) < sum(map(len, files)):
            self.starts_over = True
            self.notices.append("its steps start over, so its last attempt counts")
        return points

    def set_returns(self, measure: Measure, points: list[Point], averaged: bool = False) -> None:
        """Several evaluation returns at one step are episodes of one evaluation."""
        self.watch(points)
        points = sorted((p for p in points if math.isfinite(p.value)), key=lambda p: p.step)
        if measure == "train":
            self.train = Training(
                steps=[point.step for point in points],
                returns=[point.value for point in points],
                wall_s=[point.seconds for point in points if point.seconds is not None],
                averaged=averaged,
            )
            return
        by_step = defaultdict(list)
        for point in points:
            by_step[point.step].append(point)
        self.eval = [
            EvalPoint(
                step=step,
                mean_return=math.fsum(point.value for point in episodes) / len(episodes),
                returns=[point.value for point in episodes],
                wall_s=episodes[-1].seconds,
            )
            for step, episodes in by_step.items()
        ]

    def cut_at(self, budget: int) -> None:
        kept = sum(step <= budget for step in self.train.steps)
        columns = {n: getattr(self.train, n)[:kept] for n in ("steps", "returns", "wall_s")}
        self.train = self.train.model_copy(update=columns)
        # An evaluation that waited for the end of a batch lies a little past its step.
        near = [point.step for point in self.eval if point.step <= PAST_BUDGET * budget]
        last = min(near, key=lambda step: abs(step - budget), default=0)
        self.eval = [point for point in self.eval if point.step <= last]
        self.last_step = budget
        if self.diverged_at is not None and self.diverged_at > budget:
            self.diverged_at = None

    def refuse_short(self, budget: int, min_fraction: float) -> None:
        if self.diverged_at is None and self.last_step < min_fraction * budget:
            reason = (
                f"its logs end at step {self.last_step:,} of {budget:,} "
                f"(`reads.min_fraction` asks for {min_fraction:.0%})"
            )
            raise SeedbedError("; ".join([reason, *dict.fromkeys(self.notices)]))


def latest_attempt(files: Iterable[list[Point]]) -> list[Point]:
    """One curve from a run that was started again or resumed: later attempts replace earlier."""
    points: list[Point] = []
    for attempt in (attempt for file in files if file for attempt in _attempts(file)):
        start = min(point.step for point in attempt)
        if points and start <= FROM_SCRATCH * points[-1].step:
            points = []
        points = [point for point in points if point.step < start] + attempt
    return points


def _attempts(points: list[Point]) -> list[list[Point]]:
    """Split where a log starts over. Rows that are merely out of order are one attempt."""
    starts = [i + 1 for i, (a, b) in enumerate(pairwise(points)) if b.step < a.step]
    parts = [points[a:b] for a, b in pairwise([0, *starts, len(points)])]
    steps = [{point.step for point in part} for part in parts]
    repeats = len(set().union(*steps)) < sum(map(len, steps))
    are_long = all(len(part) >= MIN_ATTEMPT_ROWS for part in parts)
    is_mostly_rising = len(starts) <= max(1, len(set().union(*steps)) // 4)
    if starts and ((repeats and is_mostly_rising) or are_long):
        return parts
    return [sorted(points, key=lambda point: point.step)]


def is_loss(name: str) -> bool:
    """Not all under `losses/`: an explained variance may be NaN in a healthy run."""
    return "loss" in name.rpartition("/")[2].lower()


def sounds_averaged(name: str) -> bool:
    return bool(re.search("mean|avg|average", name.lower()))


def it_wrote(files: Iterable[Path]) -> str:
    return f"It wrote {listed(path.name for path in files) or 'no files'}."


def lacks_measure(label: str, wanted: Measure) -> str:
    other = "train" if wanted == "eval" else "eval"
    return (
        f"{label} has {other} returns only, but the study's score is {wanted}. Set "
        f"`score: {other}`, or point `reads` at its {wanted} returns. Neither trains it again."
    )
