"""A run's value of each metric on each variant, or why it has none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seedbed.analysis.curves import Curve
from seedbed.errors import SeedbedError
from seedbed.runs.kept import lacking, why_not_replayed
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


class Best(NamedTuple):
    """A run's best policy, on the env itself."""

    step: int | None
    picked_with: float | None
    fresh: float | None


@dataclass
class Measured:
    values: dict[Quantity, Value] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    """By the name of their `Quantity`. They reach the run's end."""
    best: Best | None = None
    notices: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def of_trained(run: Run, trained: Metrics, cell: Cell, env: Env) -> Measured:
    found, keys = Measured(), {name: metric.key for name, metric in env.metrics.items()}
    seconds = {point.step: point.wall_s for point in trained.eval}
    if lacking(run, cell.kept_policies, False) and (why := why_not_replayed(run, trained)):
        found.notices.append(f"it lacks policies that the study keeps, and {why}")
    later: dict[Quantity, dict[int, Value]] = defaultdict(dict)
    for planned in cell.evaluations if trained.status == "completed" else []:
        evaluation = RunEvaluation(run, trained, planned)
        for name, key in {RETURN: RETURN, **keys}.items():
            quantity, value = Quantity(planned.variant, name), _value(evaluation, key, found)
            if not planned.step:
                found.values[quantity] = value
            if not planned.best_by:
                later[quantity][planned.step or run.spec.steps] = value
            elif value.status == "completed" and (planned.variant, key) == ("", planned.best_by):
                stored = evaluation.read(key)
                found.best = Best(stored.step, stored.picked_with, value.value)
    for quantity, values in later.items():
        is_whole = all(value.status == "completed" for value in values.values())
        if is_whole and len(values) > 1 and quantity != Quantity():
            rows = [(step, values[step].value, seconds[step]) for step in sorted(values)]
            found.curves[str(quantity)] = Curve(*np.array(rows, float).T)
    for name, key in keys.items():
        points = trained.metrics.get(key, [])
        # The points at which every episode had a value would be a biased few.
        is_whole = all(None not in point.values for point in points)
        is_longer = name not in found.curves or len(points) > len(found.curves[name].steps)
        reaches_end = trained.diverged_at or key in trained.values_at()
        if points and is_whole and is_longer and reaches_end:
            found.curves[name] = _curve(points, seconds)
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
    if why := evaluation.why_impossible:
        return Value("failed", reason=f"it did not keep its earlier policies, and {why}")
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
