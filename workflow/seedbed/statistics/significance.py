"""Testing two algorithms on one env and across envs, and how many seeds a verdict would take.

An exact test holds whenever the two share a distribution, but not if only their spreads differ.
For a studentised test it is the other way round. So a verdict has to pass both.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from seedbed.statistics import ALPHA, permutations, smallest_p
from seedbed.statistics.intervals import Floats

POWER = 0.8
MAX_SEEDS = 10_000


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
    return ranked(x, y)


def ranked(x: Sample, y: Sample) -> tuple[Floats, Floats]:
    ranks = permutations.ranks_of(np.concatenate([x.scores, y.scores]))
    return ranks[: len(x.scores)], ranks[len(x.scores) :]


def difference_test(x: Sample, y: Sample) -> tuple[int, float]:
    """1 if `x` has the higher mean and -1 if `y` has; and the p value, which needs two of each."""
    ours, theirs = comparable(x, y)
    sign = int(np.sign(ours.mean() - theirs.mean()))
    if min(len(ours), len(theirs)) < 2:
        return sign, math.nan
    return sign, max(float(welch_p(ours, theirs)), permutations.of_means(ours, theirs))


def across_envs_test(envs: Sequence[tuple[Sample, Sample]]) -> tuple[int, float]:
    """Likewise for the probability of improvement, in which each env counts equally."""
    ranks = [ranked(x, y) for x, y in envs]
    excess, p = map(float, brunner_munzel(ranks))
    sign = int(np.sign(round(excess, 12)))
    if not sign:
        return 0, 1.0
    p = max(p, permutations.of_ranks(ranks))
    # Where a side's runs are all ahead, ranks cannot show how widely they are spread. If tossing a
    # coin for each might do as well, or there is only one env, the scores must bear it out.
    tosses = sum(min(len(x), len(y)) for x, y in ranks if np.ptp(np.concatenate([x, y])))
    if (luck := 2 * 0.5**tosses if len(envs) > 1 else 1) > p:
        p = max(p, min(luck, _combined_welch_p([comparable(x, y) for x, y in envs], sign)))
    return sign, p


def brunner_munzel(envs: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The probability of improvement less a half, and the p value of its t test.

    The runs lie along the last axis. It has the usual continuity correction. Without any spread in
    the wins, p is 0.
    """
    excesses, variances, freedoms = [], [], list[float]()
    for x, y in envs:
        wins = np.sign(x[..., :, None] - y[..., None, :]) / 2
        excesses.append(wins.mean(axis=(-2, -1)))
        if 1 in wins.shape[-2:]:
            # One run shows no spread, so it gets the most that there can be.
            variances.append((wins**2).max(axis=(-2, -1)))
            freedoms.append(math.inf)
            continue
        for shares in (wins.mean(axis=-1), wins.mean(axis=-2)):
            variances.append(shares.var(axis=-1, ddof=1) / shares.shape[-1])
            freedoms.append(shares.shape[-1] - 1)
    half_a_win = np.mean([0.5 / x.shape[-1] / y.shape[-1] for x, y in envs])
    parts, total = np.stack(variances, axis=-1), np.sum(variances, axis=0)
    with np.errstate(all="ignore"):
        freedom = total**2 / (parts**2 / freedoms).sum(axis=-1)
        excess = np.maximum(abs(np.sum(excesses, axis=0)) - half_a_win, 0)
        p = 2 * scipy.special.stdtr(freedom, -excess / np.sqrt(total))
    return np.mean(excesses, axis=0), np.where(total > 1e-20, p, 0)


def _combined_welch_p(envs: Sequence[tuple[Floats, Floats]], sign: int) -> float:
    """Stouffer's combination, of the envs on which there is something to test."""
    z = [
        -np.sign(x.mean() - y.mean()) * scipy.special.ndtri(max(welch_p(x, y) / 2, 1e-15))
        for x, y in envs
        if min(len(x), len(y)) > 1 and np.ptp(np.concatenate([x, y]))
    ]
    return min(1.0, 2 * scipy.special.ndtr(-sign * sum(z) / math.sqrt(len(z) or 1)))


def _variances(x: Floats, y: Floats) -> Floats:
    """Exactly 0 for equal scores, whose mean may be off by rounding."""
    return np.stack([z.var(axis=-1, ddof=1) * (np.ptp(z, axis=-1) > 0) for z in (x, y)], axis=-1)


def _welch(variances: Floats, runs: Sequence[int]) -> tuple[Any, Any]:
    """The standard error of the difference of two means, and its degrees of freedom."""
    parts = variances / runs
    shares = parts / parts.sum(axis=-1, keepdims=True)
    return np.sqrt(parts.sum(axis=-1)), 1 / (shares**2 / (np.array(runs) - 1)).sum(axis=-1)


def welch_p(x: Floats, y: Floats) -> Floats:
    """Two-sided, with the runs along the last axis. Without any spread it is 0 or 1."""
    variances = _variances(x, y)
    with np.errstate(all="ignore"):
        error, freedom = _welch(variances, (x.shape[-1], y.shape[-1]))
        p = 2 * scipy.special.stdtr(freedom, -abs(x.mean(axis=-1) - y.mean(axis=-1)) / error)
    return np.asarray(np.where(variances.any(axis=-1), p, x[..., 0] == y[..., 0]))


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
        is_possible = n > 50 or smallest_p([(n, n)]) <= alpha
        if not (is_possible and variances.any()):
            return is_possible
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
