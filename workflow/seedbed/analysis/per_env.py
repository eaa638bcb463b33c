"""Frames with rows for single envs: the summary and the curves' bands."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from seedbed.analysis import curves
from seedbed.analysis.cells import Cells
from seedbed.statistics.intervals import Bounds, Floats

CURVE_RESAMPLES = 2_000
SUMMARY = ["algorithm", "env", "n", "mean", "low", "high", "measure", "method", "planned"]
SUMMARY += ["diverged", "note", "auc", "auc_low", "auc_high", "auc_from", "auc_to"]
BANDS = ["algorithm", "env", "step", "seconds", "mean", "low", "high", "n", "runs"]
"""`runs` has a list of the single runs' values at that step."""


NO_BOUNDS = "no interval: a guaranteed one needs bounds"


def summary(cells: Cells) -> pd.DataFrame:
    spans = {env: _area_steps(cells, env) for env in cells.envs}
    rows = [
        _summary_row(cells, label, env, spans[env])
        for label in cells.algorithms
        for env in cells.envs
    ]
    return pd.DataFrame(rows, columns=SUMMARY)


def _area_steps(cells: Cells, env: str) -> tuple[Floats, bool] | None:
    """The ends of the span that all curves cover, or a far sparser cell's evaluations within it.

    Then all are read at those steps, as a straight line between them cuts off much of a rise.
    """
    found = {x: [curve.steps for curve in _with_area(cells, x, env)] for x in cells.algorithms}
    start = max((steps[0] for own in found.values() for steps in own), default=0)
    end = min((steps[-1] for own in found.values() for steps in own), default=0)
    # A diverged run's curve has few points too, but they say all about it.
    grids = [max(own, key=len) for x, own in found.items() if own and cells.completed(x, env)]
    within = sorted((steps[(steps >= start) & (steps <= end)] for steps in grids), key=len)
    if cells.grid.measure == "eval" and within and len(within[-1]) > max(1, 2 * len(within[0]) - 2):
        return (within[0], True) if len(within[0]) > 1 else None
    return (np.array([start, end]), False) if start < end else None


def _with_area(cells: Cells, label: str, env: str) -> list[curves.Curve]:
    """None for a final score, or for a child whose curve begins after its parent's."""
    found = cells.curves(label, env)
    is_late = any(run.parent.steps_on_env for run in cells.runs[label, env])
    return [] if is_late or any(len(curve.steps) == 1 for curve in found) else found


def estimate(
    scores: Floats, statuses: Counter[str], cells: Cells, bounds: Bounds, *, are_scores: bool = True
) -> dict[str, Any]:
    """A cell's mean with its interval, or the reason why it has none."""
    row: dict[str, Any] = {
        "n": len(scores),
        "method": "none",
        "planned": statuses.total() - statuses["not_applicable"],
        "diverged": statuses["diverged"],
    }
    if not len(scores) and statuses["diverged"] and statuses["completed"]:
        finished = statuses["diverged"] + statuses["completed"]
        return row | {"note": f"no mean: {statuses['diverged']} of {finished} diverged"}
    if not len(scores):
        absent = (s for s in ("diverged", "not_applicable", "failed") if statuses[s])
        return row | {"note": next(absent, "missing").replace("_", " ")}
    (mean, low, high), method = cells.mean_intervals(
        scores[:, None], bounds, cells.resamples, are_scores=are_scores
    )
    row |= {"mean": mean[0], "low": low[0], "high": high[0], "method": method}
    if method == "none":
        return row | {"note": NO_BOUNDS}
    return row | {"note": _in_place_of_an_interval(scores, bounds) if np.isnan(low[0]) else ""}


def _in_place_of_an_interval(scores: Floats, bounds: Bounds) -> str:
    if len(scores) == 1:
        return "no interval: one seed"
    for end, where in ((bounds.high, "at the cap"), (bounds.low, "at the lower bound")):
        if Bounds(end, end).are_reached(scores).all():
            return f"all {len(scores)} {where}"
    return f"all {len(scores)} equal"


def _summary_row(
    cells: Cells, label: str, env: str, span: tuple[Floats, bool] | None
) -> dict[str, Any]:
    statuses = Counter(run.status for run in cells.runs[label, env])
    row: dict[str, Any] = {"algorithm": label, "env": env, "measure": cells.grid.measure}
    bounds = cells.bounds(label, env).score
    row |= estimate(cells.scores(label, env), statuses, cells, bounds)
    if span and (found := _with_area(cells, label, env)):
        steps, is_sparse = span
        if is_sparse:
            found = [curves.Curve(steps, row, steps) for row in curves.at_steps(found, steps)]
        areas = np.array([[curves.mean_height(curve, steps[0], steps[-1])] for curve in found])
        auc, low, high = (x[0] for x in cells.mean_intervals(areas, bounds, CURVE_RESAMPLES)[0])
        row |= {
            "auc": auc,
            "auc_low": low,
            "auc_high": high,
            "auc_from": steps[0],
            "auc_to": steps[-1],
        }
    return row


def bands(cells: Cells) -> pd.DataFrame:
    frames = []
    for label in cells.algorithms:
        for env in cells.envs:
            if found := cells.curves(label, env):
                frame = band(found, cells, cells.bounds(label, env).score)
                frames.append(frame.assign(algorithm=label, env=env))
    return pd.concat(frames, ignore_index=True)[BANDS] if frames else pd.DataFrame(columns=BANDS)


def band(
    found: list[curves.Curve], cells: Cells, bounds: Bounds, *, are_scores: bool = True
) -> pd.DataFrame:
    steps = curves.common_steps(found)
    smooth = [curves.smoothed(curve, cells.grid.study.report.smoothing) for curve in found]
    returns = curves.at_steps(smooth, steps)
    covered = ~np.isnan(returns).all(axis=0)
    steps, returns = steps[covered], returns[:, covered]
    resamples = min(cells.resamples, CURVE_RESAMPLES)
    (mean, low, high), _ = cells.mean_intervals(returns, bounds, resamples, are_scores=are_scores)
    seconds = pd.DataFrame(curves.at_steps(found, steps, "seconds")).mean().cummax()
    runs = (~np.isnan(returns)).sum(axis=0)
    return pd.DataFrame(
        {"step": steps, "seconds": seconds, "mean": mean, "low": low, "high": high, "n": runs}
    ).assign(runs=returns.T.tolist())
