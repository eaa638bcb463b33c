"""A run's value of each metric on each variant, or why it has none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seedbed.analysis.curves import Curve
from seedbed.errors import SeedbedError
from seedbed.runs.model import MetricPoint, Metrics
from seedbed.runs.store import Run
from seedbed.runs.stored_evaluations import RunEvaluation
from seedbed.study.env import RETURN, Env
from seedbed.study.grid import Cell

RECENT = 0.9
NOT_YET = "it is trained, but still to be evaluated"


class Quantity(NamedTuple):
    variant: str = ""
    metric: str = RETURN

    @classmethod
    def scored(cls, env: Env) -> "Quantity":
        return cls(env.scored_by.variant or "", env.scored_by.metric)

    def __str__(self) -> str:
        return f"{self.metric} on {self.variant}" if self.variant else self.metric


@dataclass
class Value:
    status: str = "completed"
    value: float | None = None
    """The mean over the episodes."""
    episodes: int | None = None
    path: str = ""
    reason: str = ""
    log: str = ""
    detail: str = ""


@dataclass
class Measured:
    values: dict[Quantity, Value] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    """By the metric's name. They are of the env itself, and reach the run's end."""
    notices: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def of_trained(run: Run, trained: Metrics, cell: Cell, env: Env) -> Measured:
    found, keys = Measured(), {name: metric.key for name, metric in env.metrics.items()}
    seconds = {point.step: point.wall_s for point in trained.eval}
    for name, key in keys.items():
        points = trained.metrics.get(key, [])
        # The points at which every episode had a value would be a biased few.
        is_whole = all(None not in point.values for point in points)
        if points and is_whole and (trained.status == "diverged" or key in trained.final_values):
            found.curves[name] = _curve(points, seconds)
    for planned in cell.evaluations if trained.status == "completed" else []:
        evaluation = RunEvaluation(run, trained, planned)
        for name, key in {RETURN: RETURN, **keys}.items():
            found.values[Quantity(planned.variant, name)] = _value(evaluation, key, found)
    return found


def _value(evaluation: RunEvaluation, key: str, found: Measured) -> Value:
    if key in evaluation.recorded:
        return _mean(evaluation.recorded[key], str(evaluation.run.metrics_path))
    if evaluation.path(key).exists():
        try:
            stored = evaluation.read(key)
        except SeedbedError as error:
            found.faults.append(str(error))
            return Value("failed", reason=str(error))
        where = f"on {variant}, " if (variant := evaluation.planned.variant) else ""
        found.notices += [where + notice for notice in stored.notices]
        return _mean(stored.values, str(evaluation.path(key)))
    if failure := evaluation.failure(key):
        reason = f"its evaluation failed: {failure.reason}"
        return Value("failed", reason=reason, log=failure.log or "", detail=failure.detail)
    return Value("missing", reason=NOT_YET)


def of_logged(logged: Mapping[str, Sequence[MetricPoint]], steps: int, path: str) -> Measured:
    """From what a script gave to `RunLog.metric`."""
    found = Measured()
    for name, points in logged.items():
        found.values[Quantity("", name)] = _mean(points[-1].values, path)
        if finite := [point for point in points if None not in point.values]:
            found.curves[name] = _curve(finite, {})
        if len(finite) < len(points):
            found.notices.append(f"its curve of {name} leaves out values that are not finite")
        if points[-1].step < RECENT * steps:
            share = round(points[-1].step / steps, 1)
            found.notices.append(f"its last {name} is from about {share:.0%} of its steps")
    return found


def _mean(values: Sequence[float | None], path: str) -> Value:
    if None in values:
        return Value("failed", path=path, reason="the last value that it logged is not finite")
    return Value(value=float(np.array(values, float).mean()), episodes=len(values), path=path)


def _curve(points: Sequence[MetricPoint], seconds: Mapping[int, float | None]) -> Curve:
    rows = [(x.step, np.array(x.values, float).mean(), seconds.get(x.step)) for x in points]
    return Curve(*np.array(rows, float).T)
