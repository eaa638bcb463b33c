"""95% intervals. docs/reference/statistics.md gives their methods and measured coverage.

Scores have the shape `[runs, envs]`, with NaN below a column's last run.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import scipy  # which loads `special` when it is used, and so not in the job that draws
from numpy.typing import NDArray

from seedbed.errors import check_name
from seedbed.statistics import ALPHA

Floats = NDArray[np.float64]
Method = Literal["calibrated", "percentile", "guaranteed"]

LEVEL = 1 - ALPHA
SEED = 0
_TAILS = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
_CHUNK = 1_000_000
_DIRICHLET_DRAWS = (2_000, 10_000)
_ROUNDING = 1e-6
"""A score that was summed or logged in single precision may miss a bound by this share of it."""


class Interval(NamedTuple):
    """Numbers, or arrays of one shape. `low` and `high` are NaN where there is no interval."""

    estimate: Any
    low: Any
    high: Any


class Bounds(NamedTuple):
    """Limits that no score can pass."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def are_finite(self) -> bool:
        return math.isfinite(self.high - self.low)

    def are_passed(self, scores: Floats) -> NDArray[np.bool_]:
        beyond = (scores < self.low) | (scores > self.high)
        return beyond & ~self.are_reached(scores)

    def are_reached(self, scores: Floats) -> NDArray[np.bool_]:
        low, high = (np.isclose(scores, end, rtol=_ROUNDING, atol=1e-12) for end in self)
        return low | high

    def unless_passed(self, scores: Floats) -> "Bounds":
        """For bounds that were inferred, where the scores have the last word."""
        return UNBOUNDED if self.are_passed(scores).any() else self


UNBOUNDED = Bounds()


def check_method(method: str) -> None:
    check_name("method", method, get_args(Method))


def columns_of(scores: Floats) -> list[Floats]:
    """Each env's scores, sorted so that the order of the runs does not matter."""
    if scores.ndim != 2 or not scores.size or np.isnan(scores).all(axis=0).any():
        raise ValueError("scores must have the shape [runs, envs], with a run on every env")
    return [np.sort(column[~np.isnan(column)]) for column in scores.T]


def chunks(resamples: int, width: int) -> Iterator[int]:
    """How many resamples to draw at a time, so that memory stays bounded."""
    size = max(1, _CHUNK // width)
    return (min(size, resamples - start) for start in range(0, resamples, size))


def resampled_shares(generator: np.random.Generator, runs: int, resamples: int) -> Floats:
    """`[resamples, runs]`: the share that each run has in each bootstrap resample."""
    picks = generator.integers(runs, size=(resamples, runs)) + runs * np.arange(resamples)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape) / runs


def unless_degenerate(estimate: Any, low: Any, high: Any, runs: Any) -> Interval:
    """One run, or runs that all agree, say nothing about the spread: that is not "+/- 0"."""
    holds = (runs > 1) & (high - low > 1e-12 * np.abs(estimate) + 1e-300)
    return Interval(estimate, np.where(holds, low, np.nan)[()], np.where(holds, high, np.nan)[()])


def percentile_interval(estimate: Any, resampled: Floats, runs: Any) -> Interval:
    low, high = np.quantile(resampled, _TAILS, axis=0)
    return unless_degenerate(estimate, low, high, runs)


def t_interval(estimate: Any, variances: Floats, runs: NDArray[Any]) -> Interval:
    """For an estimate whose variance is the sum of independent parts, one per row of `variances`.

    Each part was estimated from its `runs`. The degrees of freedom are Welch and Satterthwaite's.
    """
    with np.errstate(all="ignore"):
        total = variances.sum(axis=0)
        freedom = 1 / ((variances / total) ** 2 / (runs - 1)).sum(axis=0)
        half = scipy.special.stdtrit(freedom, _TAILS[1]) * np.sqrt(total)
    return unless_degenerate(estimate, estimate - half, estimate + half, runs.min(axis=0))


def clipped(interval: Interval, low: float, high: float) -> Interval:
    return Interval(interval.estimate, *np.clip([interval.low, interval.high], low, high))


def dirichlet_draws(resamples: int) -> int:
    """Too few would break the guarantee, and more change nothing that is printed."""
    return int(np.clip(resamples, *_DIRICHLET_DRAWS))


def dirichlet_shares(generator: np.random.Generator, runs: int, draws: int) -> Floats:
    """`[draws, runs]`: the share that each run has in each draw of the Bayesian bootstrap."""
    weights = generator.standard_exponential((draws, runs))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@lru_cache(maxsize=256)
def unseen_shares(runs: int, draws: int) -> Floats:
    """The share that one imagined run would take from the real ones, at even quantiles."""
    return np.asarray(1 - (1 - (np.arange(draws) + 0.5) / draws) ** (1 / runs))


def outer_quantiles(lowest: Floats, highest: Floats) -> tuple[Any, Any]:
    """Hazen's rule is the one that gives back the even quantiles of `unseen_shares`."""
    low, high = (
        np.quantile(drawn, tail, axis=0, method="hazen")
        for drawn, tail in zip((lowest, highest), _TAILS, strict=True)
    )
    return low, high


def students_t(values: Floats) -> Interval:
    """For the mean along the first axis."""
    runs, means = (~np.isnan(values)).sum(axis=0), np.nanmean(values, axis=0)
    variances = np.nansum((values - means) ** 2, axis=0) / np.maximum(runs * (runs - 1), 1)
    return t_interval(means, variances[None], runs[None])


def _widened_t(scores: Floats) -> Interval:
    """The end on the side of the skew moves out by twice the Cornish-Fisher term."""
    means, low, high = students_t(scores)
    runs, z = (~np.isnan(scores)).sum(axis=0), scipy.special.ndtri(_TAILS[1])
    with np.errstate(all="ignore"):
        spread = np.nanstd(scores, axis=0)
        # As pandas gives it: the third moment, corrected for its bias in small samples.
        cubes = np.nansum(((scores - means) / spread) ** 3, axis=0)
        skewness = cubes * np.sqrt(1 - 1 / runs) / np.maximum(runs - 2, 1)
        shift = skewness * (2 * z**2 + 1) / (3 * np.sqrt(runs)) * spread / np.sqrt(runs - 1)
    return Interval(means, low + np.minimum(shift, 0), high + np.maximum(shift, 0))


def mean_intervals(
    scores: Floats,
    method: Method = "calibrated",
    resamples: int = 2_000,
    bounds: Bounds = UNBOUNDED,
) -> Interval:
    """Each column's own mean. `guaranteed` gives no interval unless both bounds are finite."""
    check_method(method)
    if (bounds := Bounds(*bounds)).are_passed(scores).any():
        raise ValueError(f"some scores are outside the bounds [{bounds.low}, {bounds.high}]")
    scores = np.clip(scores, *bounds)
    runs, means = (~np.isnan(scores)).sum(axis=0), np.clip(np.nanmean(scores, axis=0), *bounds)
    if method == "calibrated":
        return clipped(_widened_t(scores)._replace(estimate=means), *bounds)
    ends = np.full((2, len(means)), np.nan)
    for count in np.unique(runs).tolist() if method == "percentile" or bounds.are_finite else []:
        chosen = runs == count
        alike = np.sort(scores[:, chosen], axis=0)[:count]
        if method == "percentile":
            drawn = _drawn_means(alike, resampled_shares, resamples)
            ends[:, chosen] = percentile_interval(means[chosen], drawn, count)[1:]
        else:
            ends[:, chosen] = _dirichlet_ends(alike, bounds, dirichlet_draws(resamples))
    return clipped(Interval(means, *ends), *bounds)


def _drawn_means(
    scores: Floats, shares: Callable[[np.random.Generator, int, int], Floats], draws: int
) -> Floats:
    generator, runs = np.random.default_rng(SEED), len(scores)
    return np.concatenate([shares(generator, runs, n) @ scores for n in chunks(draws, runs)])


def _dirichlet_ends(scores: Floats, bounds: Bounds, draws: int) -> tuple[Any, Any]:
    """Gaffke's (2005) interval: the Bayesian bootstrap, with one more run imagined on a bound."""
    seen, unseen = _drawn_means(scores, dirichlet_shares, draws), unseen_shares(len(scores), draws)
    return outer_quantiles(*(seen + unseen[:, None] * (end - seen) for end in bounds))
