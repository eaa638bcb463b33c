"""95% intervals. docs/statistics.md gives their methods and measured coverage.

Throughout `analysis`, scores have the shape `[runs, envs]`, with NaN below a column's last run.
"""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from seedbed.errors import check_name

Floats = NDArray[np.float64]
Method = Literal["calibrated", "percentile"]

LEVEL = 0.95
SEED = 0
_TAILS = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
_CHUNK = 1_000_000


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

    def hold(self, scores: Floats) -> NDArray[np.bool_]:
        return ~((scores < self.low - self._slack) | (scores > self.high + self._slack))

    def are_reached(self, scores: Floats) -> NDArray[np.bool_]:
        return (scores <= self.low + self._slack) | (scores >= self.high - self._slack)

    @property
    def _slack(self) -> float:
        """A score that was summed or logged in single precision may miss a bound by rounding."""
        return 1e-6 * max((abs(end) for end in self if math.isfinite(end)), default=0)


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
        half = stdtrit(freedom, _TAILS[1]) * np.sqrt(total)
    return unless_degenerate(estimate, estimate - half, estimate + half, runs.min(axis=0))


def clipped(interval: Interval, low: float, high: float) -> Interval:
    return Interval(interval.estimate, *np.clip([interval.low, interval.high], low, high))


def mean_intervals(
    scores: Floats, method: Method = "calibrated", resamples: int = 2_000
) -> Interval:
    """Each column's own mean: with Student's t, or with the percentile bootstrap."""
    check_method(method)
    present = ~np.isnan(scores)
    runs, means = present.sum(axis=0), np.nanmean(scores, axis=0)
    if method == "calibrated":
        squares = np.nansum((scores - means) ** 2, axis=0)
        return t_interval(means, (squares / np.maximum(runs * (runs - 1), 1))[None], runs[None])
    ordered, bounds = np.sort(scores, axis=0), np.empty((2, len(means)))
    for count in np.unique(runs).tolist():
        generator, alike = np.random.default_rng(SEED), ordered[:count, runs == count]
        drawn = [resampled_shares(generator, count, n) @ alike for n in chunks(resamples, count)]
        bounds[:, runs == count] = np.quantile(np.concatenate(drawn), _TAILS, axis=0)
    return unless_degenerate(means, bounds[0], bounds[1], runs)
