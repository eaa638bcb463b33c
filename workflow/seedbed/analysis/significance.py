"""Testing two algorithms' scores on one env, and how many seeds a verdict would take."""

import math

import numpy as np
from scipy.special import nctdtr, stdtr, stdtrit

from seedbed.analysis.intervals import LEVEL, Floats

ALPHA = round(1 - LEVEL, 10)
POWER = 0.8
MAX_SEEDS = 10_000


def _variance(scores: Floats) -> float:
    return float(scores.var(ddof=1)) if np.ptp(scores) else 0.0


def _welch(variances: Floats, runs: Floats) -> tuple[float, float]:
    """The standard error of the difference of two means, and its degrees of freedom."""
    parts = variances / runs
    return math.sqrt(parts.sum()), float(1 / ((parts / parts.sum()) ** 2 / (runs - 1)).sum())


def p_value(x: Floats, y: Floats) -> float:
    """Welch's two-sided t test; NaN with fewer than two runs on a side."""
    if min(len(x), len(y)) < 2:
        return math.nan
    variances = np.array([_variance(x), _variance(y)])
    if not variances.any():
        return 1.0 if x[0] == y[0] else _fully_separated(len(x), len(y))
    error, freedom = _welch(variances, np.array([len(x), len(y)], float))
    return float(2 * stdtr(freedom, -abs(x.mean() - y.mean()) / error))


def _fully_separated(m: int, n: int) -> float:
    """Without any spread there is no t statistic, so this is the exact permutation test."""
    return 2 / math.comb(m + n, n)


def holm(p_values: Floats) -> Floats:
    """Adjusted so that the chance of any false verdict among them is at most alpha. NaN stays."""
    tested = int(np.isfinite(p_values).sum())
    order = np.argsort(p_values)[:tested]
    adjusted = np.full(len(p_values), np.nan)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(tested, 0, -1))
    adjusted[order] = np.minimum(stepped, 1)
    return adjusted


def seeds_needed(x: Floats, y: Floats, alpha: float = ALPHA) -> int | None:
    """Seeds on each side that detect a difference of the observed size with 80% power.

    None if that cannot be estimated, or is more than `MAX_SEEDS`.
    """
    difference = abs(x.mean() - y.mean())
    if min(len(x), len(y)) < 2 or not difference:
        return None
    variances = np.array([_variance(x), _variance(y)])

    def suffices(n: int) -> bool:
        if not variances.any():
            return _fully_separated(n, n) <= alpha
        error, freedom = _welch(variances, np.array([n, n], float))
        missed = nctdtr(freedom, difference / error, stdtrit(freedom, 1 - alpha / 2))
        # It gives NaN for a chance too small to compute.
        return not missed > 1 - POWER

    low = high = min(len(x), len(y)) + 1
    while not suffices(high):
        if high >= MAX_SEEDS:
            return None
        low, high = high + 1, min(2 * high, MAX_SEEDS)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if suffices(middle) else (middle + 1, high)
    return high
