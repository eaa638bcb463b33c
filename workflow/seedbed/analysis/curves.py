"""Learning curves: a run's own, and several runs' on common steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seedbed.errors import check_name
from seedbed.runs.model import EvalPoint, Training
from seedbed.statistics.intervals import Floats

TRAIN_POINTS = 50
GRID_POINTS = 100


class Curve(NamedTuple):
    steps: Floats
    returns: Floats
    seconds: Floats
    """NaN where the logs have no times."""


def of_evaluations(points: Sequence[EvalPoint]) -> Curve:
    rows = [(point.step, point.mean_return, point.wall_s) for point in points]
    return Curve(*np.array(rows, float).T)


def of_training(train: Training) -> Curve:
    """Episodes are averaged in equal spans of steps, and placed at their mean step."""
    steps = np.array(train.steps, float)
    seconds = train.wall_s if len(train.wall_s) == len(steps) else np.full(len(steps), np.nan)
    spans = steps if len(steps) <= TRAIN_POINTS else np.ceil(steps * TRAIN_POINTS / steps[-1])
    _, span, episodes = np.unique(spans, return_inverse=True, return_counts=True)
    means = [np.bincount(span, values) / episodes for values in (steps, train.returns, seconds)]
    return Curve(means[0].round(), means[1], means[2])


def of_losses(train: Training) -> dict[str, Curve]:
    columns = {name: np.array(column, float) for name, column in train.losses.items()}
    steps = columns.pop("step", np.empty(0))
    found, seconds = {}, np.full(len(steps), np.nan)
    for name, values in columns.items():
        if len(values) == len(steps) and (known := np.isfinite(values)).any():
            curve = Curve(steps, values, seconds)
            found[name] = curve if known.all() else Curve(*(column[known] for column in curve))
    return found


def with_floor(
    curve: Curve | None, diverged_at: int, until: float, floor: float, finished: Sequence[Curve]
) -> Curve:
    """A diverged run goes on at the floor, so that a mean curve cannot gain by losing it.

    Where one of the `finished` runs is lower, so is it.
    """
    steps, returns, seconds = curve or np.empty((3, 0))
    kept = steps < diverged_at
    below = [other for other in finished if other.returns.min() < floor]
    tail = np.unique([diverged_at, until, *(common_steps(below) if below else [])])
    tail = tail[(tail >= diverged_at) & (tail <= max(diverged_at, until))]
    lowest = np.nanmin([np.full(len(tail), floor), *at_steps(below, tail)], axis=0)
    return Curve(
        np.concatenate([steps[kept], tail]),
        np.concatenate([returns[kept], lowest]),
        np.concatenate([seconds[kept], np.full(len(tail), np.nan)]),
    )


def common_steps(curves: Sequence[Curve]) -> Floats:
    """The logged steps, if the runs share them or they are few; otherwise an even grid."""
    logged = np.unique(np.concatenate([curve.steps for curve in curves]))
    if len(logged) <= max(GRID_POINTS, *(len(curve.steps) for curve in curves)):
        return logged
    return np.linspace(logged[0], logged[-1], GRID_POINTS)


def at_steps(curves: Sequence[Curve], steps: Floats, field: str = "returns") -> Floats:
    """`[runs, steps]`, interpolated; NaN before a run's first point and after its last."""
    check_name("field", field, Curve._fields)
    return np.array(
        [np.interp(steps, c.steps, getattr(c, field), left=np.nan, right=np.nan) for c in curves]
    )


def smoothed(curve: Curve, points: int) -> Curve:
    """A centred moving average that narrows at the ends, so that it neither lags nor moves them."""
    index, length = np.arange(len(curve.steps)), len(curve.steps)
    reach = np.minimum(points // 2, np.minimum(index, length - 1 - index))
    if not reach.any():
        return curve
    sums = np.concatenate([[0], curve.returns.cumsum()])
    return curve._replace(returns=(sums[index + reach + 1] - sums[index - reach]) / (2 * reach + 1))


def mean_height(curve: Curve, start: float, end: float) -> float:
    """The area under the curve from `start` to `end`, divided by that span."""
    steps = np.concatenate(
        [[start], curve.steps[(curve.steps > start) & (curve.steps < end)], [end]]
    )
    heights = np.interp(steps, curve.steps, curve.returns)
    return float(np.trapezoid(heights, steps) / (end - start))
