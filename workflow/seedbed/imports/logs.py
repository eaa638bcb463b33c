"""What all readers produce, and the rules that turn logged values into a run's result."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from seedbed.errors import SeedbedError, listed
from seedbed.imports.points import (
    Floats,
    Ints,
    Points,
    concatenated,
    continue_one_another,
    latest_attempt,
)
from seedbed.runs.model import LAST_EPISODES, EvalPoint, Training, final_score
from seedbed.study.reads import Measure

PAST_BUDGET = 1.1
"""How far a run may go on, to end its last batch."""


@dataclass
class Logs:
    """A run's curves."""

    returns: dict[Measure, Points] = field(default_factory=dict)
    """Finite, and in the order of their steps. A measure without any is absent."""
    averaged: bool = False
    """The training returns are running means."""
    last_step: int = 0
    diverged_at: int | None = None
    not_finite: str | None = None
    """The name of the number with which it diverged."""
    starts_over: bool = False
    """Points of an earlier attempt were left out."""
    may_count_frames: bool = False
    """The training returns' steps may be in a smaller unit, so a cut could come far too early."""
    notices: list[str] = field(default_factory=list)

    def set_returns(self, measure: Measure, points: Points, averaged: bool = False) -> None:
        """Several evaluation returns at one step are episodes of one evaluation."""
        self.watch(points, "a return")
        self._keep(measure, points[np.isfinite(points.values)].by_step())
        if measure == "train":
            self.averaged = averaged

    def _keep(self, measure: Measure, points: Points) -> None:
        self.returns[measure] = points
        if not points:
            del self.returns[measure]

    def reach(self, step: float) -> None:
        self.last_step = max(self.last_step, round(step))

    def watch(self, points: Points, name: str) -> None:
        """Note how far these go, and the first that is not finite."""
        self.reach(int(points.steps.max(initial=0)))
        steps = points.steps[~np.isfinite(points.values)]
        if steps.size and (self.diverged_at is None or steps.min() < self.diverged_at):
            self.diverged_at, self.not_finite = int(steps.min()), name

    def one_curve(self, files: Sequence[Points]) -> Points:
        """`latest_attempt`, with a notice if that leaves points out."""
        points = latest_attempt(files)
        if len(points) < sum(map(len, files)):
            self.starts_over = True
            self.notices.append("its steps start over, so its last attempt counts")
        return points

    def cut_at(self, budget: int) -> None:
        for measure, points in list(self.returns.items()):
            last = budget
            # An evaluation that waited for the end of a batch lies a little past its step.
            near = points.steps[points.steps <= PAST_BUDGET * budget]
            if measure == "eval" and near.size:
                last = near[np.abs(near - budget).argmin()]
            self._keep(measure, points[points.steps <= last])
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

    def score(self, measure: Measure) -> float | None:
        """From the last points alone: making records of all would be slow for a large import."""
        episodes = self.returns.get("train", concatenated([]))[-LAST_EPISODES:]
        return final_score(self.last_eval, _training(episodes, self.averaged), measure)

    @property
    def last_eval(self) -> list[EvalPoint]:
        """The same as `eval[-1:]`."""
        points = self.returns.get("eval")
        return _evaluations(points[points.steps == points.steps[-1]]) if points else []

    def eval_curve(self) -> Floats:
        """`[3, evaluations]`: their steps, mean returns, and seconds or NaN."""
        points = self.returns["eval"]
        spans, means = _spans(points), points.values
        if len(spans) < len(points):
            means = np.array([math.fsum(means[a:b]) / (b - a) for a, b in spans.tolist()])
        last = spans[:, 1] - 1
        seconds = np.full(len(last), np.nan) if points.seconds is None else points.seconds[last]
        return np.array([points.steps[last], means, seconds])

    @property
    def eval(self) -> list[EvalPoint]:
        return _evaluations(self.returns["eval"]) if "eval" in self.returns else []

    @property
    def train(self) -> Training:
        return _training(self.returns.get("train", concatenated([])), self.averaged)


def _spans(points: Points) -> Ints:
    """`[steps, 2]`: where the points of each step begin and end."""
    starts = np.flatnonzero(np.diff(points.steps)) + 1
    return np.column_stack([np.append(0, starts), np.append(starts, len(points))])


def _evaluations(points: Points) -> list[EvalPoint]:
    steps, values = points.steps.tolist(), points.values.tolist()
    return [
        EvalPoint(
            step=steps[a],
            mean_return=math.fsum(values[a:b]) / (b - a),
            returns=values[a:b],
            wall_s=None if points.seconds is None else points.seconds[b - 1],
        )
        for a, b in _spans(points).tolist()
    ]


def _training(points: Points, averaged: bool) -> Training:
    return Training(
        steps=points.steps.tolist(),
        returns=points.values.tolist(),
        wall_s=[] if points.seconds is None else points.seconds.tolist(),
        averaged=averaged,
    )


@dataclass(frozen=True)
class FinalScore:
    value: float | None
    """None for an empty cell."""
    measure: Measure


@dataclass(frozen=True)
class Failed:
    """A run that is known of, but is no result."""

    reason: str


@dataclass(frozen=True)
class Found:
    """A run, with what its files say about it."""

    result: Logs | FinalScore | Failed
    env: str | None = None
    seed: int | None = None
    settings: str | None = None
    """The digest of what was trained, if Seedbed trained it."""
    notice: str | None = None
    """About how the runs were told apart or scored."""


def resumed(parts: Sequence[Logs | FinalScore | Failed]) -> Logs | None:
    """The one run that these are parts of, if their steps show that they are."""
    logs = [part for part in parts if isinstance(part, Logs) and part.returns]
    if len(logs) < len(parts) or len({frozenset(part.returns) for part in logs}) != 1:
        return None
    logs.sort(key=lambda part: part.last_step)
    whole = Logs(last_step=logs[-1].last_step, diverged_at=logs[-1].diverged_at)
    whole.not_finite = logs[-1].not_finite
    whole.notices = [notice for part in logs for notice in part.notices]
    for measure in logs[0].returns:
        # Each part's clock starts anew.
        curves = [Points(x.steps, x.values) for x in (part.returns[measure] for part in logs)]
        if not continue_one_another(curves):
            return None
        whole.set_returns(measure, latest_attempt(curves), logs[-1].averaged)
    return whole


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
        f"`score: {other}`, or point `reads` at its {wanted} returns, with `measure: {wanted}` if "
        "these are they. Neither trains it again."
    )
