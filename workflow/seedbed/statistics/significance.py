"""Testing two algorithms' scores on one env, and how many seeds a verdict would take."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from seedbed.statistics.intervals import LEVEL, Floats

ALPHA = round(1 - LEVEL, 10)
POWER = 0.8
MAX_SEEDS = 10_000
MAX_EXACT_RANKS = 100


class Sample(NamedTuple):
    scores: Floats
    """Not finite for a diverged run."""
    floor: float | None = None
    """What a diverged run scores, if that is known."""

    @property
    def filled(self) -> Floats:
        floor = math.nan if self.floor is None else self.floor
        return np.where(np.isfinite(self.scores), self.scores, floor)

    @property
    def has_mean(self) -> bool:
        return not np.isnan(self.filled).any()


def comparable(x: Sample, y: Sample) -> tuple[Floats, Floats]:
    """Their scores; or, where a diverged run has none, ranks with all diverged runs last."""
    if x.has_mean and y.has_mean:
        lowest = np.concatenate([x.filled, y.filled]).min()
        return x._replace(floor=lowest).filled, y._replace(floor=lowest).filled
    pooled = np.concatenate([x.scores, y.scores])
    pooled = np.where(np.isfinite(pooled), pooled, -np.inf)
    _, which, counts = np.unique(pooled, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - (counts - 1) / 2)[which]
    return ranks[: len(x.scores)], ranks[len(x.scores) :]


def difference_test(x: Sample, y: Sample) -> tuple[int, float]:
    """1 if `x` is ahead and -1 if `y` is; and the p value."""
    ours, theirs = comparable(x, y)
    test = p_value if x.has_mean and y.has_mean else _rank_sum_p_value
    return int(np.sign(ours.mean() - theirs.mean())), test(ours, theirs)


def _variances(x: Floats, y: Floats) -> Floats:
    """Exactly 0 for equal scores, whose mean may be off by rounding."""
    return np.stack([z.var(axis=-1, ddof=1) * (np.ptp(z, axis=-1) > 0) for z in (x, y)], axis=-1)


def _welch(variances: Floats, runs: Sequence[int]) -> tuple[Any, Any]:
    """The standard error of the difference of two means, and its degrees of freedom."""
    parts = variances / runs
    shares = parts / parts.sum(axis=-1, keepdims=True)
    return np.sqrt(parts.sum(axis=-1)), 1 / (shares**2 / (np.array(runs) - 1)).sum(axis=-1)


def p_value(x: Floats, y: Floats) -> float:
    """Welch's two-sided t test; NaN with fewer than two runs on a side."""
    return float(p_values(x, y)) if min(len(x), len(y)) > 1 else math.nan


def p_values(x: Floats, y: Floats) -> Floats:
    """Many tests at once, with the runs along the last axis."""
    variances, runs = _variances(x, y), (x.shape[-1], y.shape[-1])
    with np.errstate(all="ignore"):
        error, freedom = _welch(variances, runs)
        p = 2 * scipy.special.stdtr(freedom, -abs(x.mean(axis=-1) - y.mean(axis=-1)) / error)
    without_spread = np.where(x[..., 0] == y[..., 0], 1.0, _fully_separated(*runs))
    return np.where(variances.any(axis=-1), p, without_spread)


def _rank_sum_p_value(x: Floats, y: Floats) -> float:
    """Wilcoxon's two-sided test, on ranks that may tie."""
    (m, n), pooled = sorted([len(x), len(y)]), np.concatenate([x, y])
    if m < 2:
        return math.nan
    if not np.ptp(pooled):
        return 1.0
    excess = abs(x.sum() - len(x) * pooled.mean())
    if m + n > MAX_EXACT_RANKS:
        deviation = math.sqrt(m * n * pooled.var() / (m + n - 1))
        return float(2 * scipy.special.ndtr(-excess / deviation))
    # ways[k, s] counts the choices of k runs whose doubled ranks add up to s.
    ways = np.zeros((m + 1, 2 * m * (m + n) + 1))
    ways[0, 0] = 1
    for doubled in (2 * pooled).astype(int):
        ways[1:, doubled:] += ways[:-1, :-doubled].copy()
    is_as_far = abs(np.arange(ways.shape[1]) / 2 - m * pooled.mean()) >= excess - 1e-9
    return float(ways[m, is_as_far].sum() / ways[m].sum())


def _fully_separated(m: int, n: int) -> float:
    """Without any spread there is no t statistic, so this is the exact permutation test."""
    return 2 / math.comb(m + n, n)


def largest_difference(x: Floats, y: Floats) -> float:
    """The far end of Welch's 95% interval for the difference of the means; NaN if there is none."""
    if min(len(x), len(y)) < 2 or not (variances := _variances(x, y)).any():
        return math.nan
    error, freedom = _welch(variances, (len(x), len(y)))
    return float(abs(x.mean() - y.mean()) + scipy.special.stdtrit(freedom, 1 - ALPHA / 2) * error)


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
    variances = _variances(x, y)

    def suffices(n: int) -> bool:
        if not variances.any():
            return _fully_separated(n, n) <= alpha
        error, freedom = _welch(variances, (n, n))
        critical = scipy.special.stdtrit(freedom, 1 - alpha / 2)
        missed = scipy.special.nctdtr(freedom, difference / error, critical)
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
