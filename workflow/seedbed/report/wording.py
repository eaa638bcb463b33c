"""Words and number formats that tables, figures and the page share."""

import math
from typing import Any

import pandas as pd

from seedbed.analysis.results import Analysis

METRIC_NAMES = {
    "iqm": "IQM",
    "mean": "Mean",
    "median": "Median",
    "optimality_gap": "Optimality gap",
}


def score_name(analysis: Analysis) -> str:
    if analysis.grid.measure == "eval":
        return "return at the last evaluation"
    return "mean return of the last 100 training episodes"


def _is_calibrated(analysis: Analysis) -> bool:
    return analysis.grid.study.statistics.intervals == "calibrated"


def per_env_method(analysis: Analysis) -> str:
    return "95% Student's t" if _is_calibrated(analysis) else "95% percentile bootstrap"


def across_envs_method(analysis: Analysis) -> str:
    return "95% calibrated" if _is_calibrated(analysis) else "95% stratified percentile bootstrap"


def seeds(counts: pd.Series) -> str:
    held = counts[counts > 0]
    if held.empty:
        return "n = 0 seeds"
    low, high = int(held.min()), int(held.max())
    return f"n = {low}{'' if low == high else f' to {high}'} seed{'' if high == 1 else 's'}"


def decimals_for(*values: float) -> int:
    """Enough for four digits of the largest."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    return min(8, max(0, 3 - math.floor(math.log10(largest)))) if largest else 1


def number(value: float, decimals: int | None = None) -> str:
    return f"{value:z.{decimals_for(value) if decimals is None else decimals}f}"


def with_interval(estimate: float, row: Any, decimals: int | None = None) -> str:
    if decimals is None:
        decimals = decimals_for(estimate, row.low, row.high)
    if pd.isna(row.low):
        return f"{number(estimate, decimals)} (no interval)"
    low, high = number(row.low, decimals), number(row.high, decimals)
    if low == high and decimals < 12:
        return with_interval(estimate, row, decimals + 1)
    return f"{number(estimate, decimals)} [{low}, {high}]"
