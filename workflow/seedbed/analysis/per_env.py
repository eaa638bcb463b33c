"""Frames with rows for single envs: the summary, the curves' bands and the pairwise tests."""

from collections import Counter
from enum import StrEnum, auto
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from seedbed.analysis import curves, significance
from seedbed.analysis.cells import Cells
from seedbed.analysis.intervals import Floats, mean_intervals

CURVE_RESAMPLES = 2_000
SUMMARY = ["algorithm", "env", "n", "mean", "low", "high", "measure", "method", "planned"]
SUMMARY += ["diverged", "note", "auc", "auc_low", "auc_high", "auc_from", "auc_to", "spread"]
BANDS = ["algorithm", "env", "step", "seconds", "mean", "low", "high", "n"]
COMPARISONS = ["env", "algorithm", "other", "n", "other_n", "difference", "p", "p_holm"]
COMPARISONS += ["verdict", "seeds_needed"]


class Spread(StrEnum):
    """How a cell's scores differ, which says how far its interval can be trusted."""

    ONE_SEED = auto()
    ALL_EQUAL = auto()
    MOSTLY_TIED = auto()
    VARIED = auto()


SPREAD_NOTES = {
    Spread.ONE_SEED: "no interval: one seed",
    Spread.ALL_EQUAL: "no interval: all scores equal",
    Spread.MOSTLY_TIED: "most scores tie: the interval may be too narrow",
    Spread.VARIED: "",
}
METHOD_NAMES = {"calibrated": "student_t", "percentile": "percentile"}


def spread_of(scores: Floats) -> Spread:
    most_common = max(Counter(scores.tolist()).values())
    if most_common == len(scores):
        return Spread.ONE_SEED if len(scores) == 1 else Spread.ALL_EQUAL
    return Spread.MOSTLY_TIED if most_common > len(scores) / 2 else Spread.VARIED


def summary(cells: Cells) -> pd.DataFrame:
    spans = {env: _common_span(cells, env) for env in cells.envs}
    rows = [
        _summary_row(cells, label, env, spans[env])
        for label in cells.algorithms
        for env in cells.envs
    ]
    return pd.DataFrame(rows, columns=SUMMARY)


def _common_span(cells: Cells, env: str) -> tuple[float, float] | None:
    """The steps that all curves on the env cover: areas over different spans do not compare."""
    found = [curve for label in cells.algorithms for curve in cells.curves(label, env)]
    start = max((curve.steps[0] for curve in found), default=0)
    end = min((curve.steps[-1] for curve in found), default=0)
    return (start, end) if start < end else None


def estimate(scores: Floats, statuses: Counter[str], cells: Cells) -> dict[str, Any]:
    """A cell's mean with its interval, or the reason why it has none."""
    row: dict[str, Any] = {
        "n": len(scores),
        "method": "none",
        "planned": statuses.total() - statuses["not_applicable"],
        "diverged": statuses["diverged"],
    }
    if not len(scores):
        absent = (s for s in ("diverged", "not_applicable", "failed") if statuses[s])
        return row | {"note": next(absent, "missing").replace("_", " ")}
    mean, low, high = (x[0] for x in mean_intervals(scores[:, None], cells.method, cells.resamples))
    row |= {"mean": mean, "low": low, "high": high, "method": METHOD_NAMES[cells.method]}
    spread = spread_of(scores)
    return row | {"spread": spread.value, "note": SPREAD_NOTES[spread]}


def _summary_row(
    cells: Cells, label: str, env: str, span: tuple[float, float] | None
) -> dict[str, Any]:
    statuses = Counter(run.status for run in cells.runs[label, env])
    row: dict[str, Any] = {"algorithm": label, "env": env, "measure": cells.grid.measure}
    row |= estimate(cells.scores(label, env), statuses, cells)
    if span and (found := cells.curves(label, env)):
        areas = np.array([[curves.mean_height(curve, *span)] for curve in found])
        auc, low, high = (x[0] for x in mean_intervals(areas, cells.method, CURVE_RESAMPLES))
        row |= {
            "auc": auc,
            "auc_low": low,
            "auc_high": high,
            "auc_from": span[0],
            "auc_to": span[1],
        }
    return row


def bands(cells: Cells) -> pd.DataFrame:
    frames = []
    for label in cells.algorithms:
        for env in cells.envs:
            if found := cells.curves(label, env):
                frames.append(band(found, cells).assign(algorithm=label, env=env))
    return pd.concat(frames, ignore_index=True)[BANDS] if frames else pd.DataFrame(columns=BANDS)


def band(found: list[curves.Curve], cells: Cells) -> pd.DataFrame:
    steps = curves.common_steps(found)
    smooth = [curves.smoothed(curve, cells.grid.study.report.smoothing) for curve in found]
    returns = curves.at_steps(smooth, steps)
    covered = ~np.isnan(returns).all(axis=0)
    steps, returns = steps[covered], returns[:, covered]
    mean, low, high = mean_intervals(returns, cells.method, min(cells.resamples, CURVE_RESAMPLES))
    seconds = pd.DataFrame(curves.at_steps(found, steps, "seconds")).mean().cummax()
    runs = (~np.isnan(returns)).sum(axis=0)
    return pd.DataFrame(
        {"step": steps, "seconds": seconds, "mean": mean, "low": low, "high": high, "n": runs}
    )


def comparisons(cells: Cells) -> pd.DataFrame:
    """A row for each pair on each env, the one with the higher mean first."""
    pairs = []
    for env in cells.envs:
        held = [(label, s) for label in cells.algorithms if len(s := cells.scores(label, env))]
        held.sort(key=lambda item: -item[1].mean())
        pairs += [(env, *first, *second) for first, second in combinations(held, 2)]
    p_values = np.array([significance.p_value(x, y) for _, _, x, _, y in pairs])
    adjusted, strictest = significance.holm(p_values), significance.ALPHA / max(len(pairs), 1)
    rows = []
    for (env, label, x, other, y), p, p_holm in zip(pairs, p_values, adjusted, strict=True):
        if p_holm <= significance.ALPHA:
            verdict, needed = "better", None
        else:
            is_tie = not np.ptp(np.concatenate([x, y])) and np.isfinite(p)
            verdict = "tie" if is_tie else "undecided"
            needed = significance.seeds_needed(x, y, strictest)
        difference = x.mean() - y.mean()
        rows.append([env, label, other, len(x), len(y), difference, p, p_holm, verdict, needed])
    return pd.DataFrame(rows, columns=COMPARISONS).astype({"seeds_needed": "Int64"})
