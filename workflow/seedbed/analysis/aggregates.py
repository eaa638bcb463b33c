"""IQM, mean, median and optimality gap of normalised `[runs, envs]` scores (Agarwal et al., 2021).

Every env counts equally, however many runs it has.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from seedbed.analysis.intervals import (
    SEED,
    Floats,
    Interval,
    Method,
    check_method,
    chunks,
    columns_of,
    percentile_interval,
    t_interval,
)
from seedbed.errors import check_name

METRICS = ("iqm", "mean", "median", "optimality_gap")


class _PooledScores:
    """All scores in one row, env after env. A sample is a row of positions in it."""

    def __init__(self, scores: Floats) -> None:
        columns = columns_of(scores)
        self.runs = np.array([len(column) for column in columns])
        self.starts = np.cumsum(self.runs) - self.runs
        self.values = np.concatenate(columns)
        self.weights = np.repeat(1 / self.runs / len(columns), self.runs)

    def resample(self, generator: np.random.Generator, resamples: int) -> NDArray[np.intp]:
        """The stratified bootstrap: runs are resampled within each env."""
        within = generator.random((resamples, len(self.values))) * self.runs.repeat(self.runs)
        return np.asarray(within.astype(np.intp) + self.starts.repeat(self.runs))

    def env_means(self, sample: Floats) -> Floats:
        means: Floats = np.add.reduceat(sample, self.starts, axis=1) / self.runs
        return means

    def metric(self, name: str, sample: Floats, env_means: Floats) -> Floats:
        estimators: dict[str, Callable[[], Floats]] = {
            "iqm": lambda: self._iqm(sample),
            "mean": lambda: env_means.mean(axis=1),
            "median": lambda: np.median(env_means, axis=1),
            "optimality_gap": lambda: np.maximum(1 - sample, 0) @ self.weights,
        }
        return estimators[name]()

    def _iqm(self, sample: Floats) -> Floats:
        """Cuts a whole number of runs from each end, as rliable and `scipy.stats.trim_mean` do."""
        size = len(self.values)
        cut = size // 4
        if self.runs.min() == self.runs.max():
            mean = np.sort(sample, axis=1)[:, cut : size - cut].mean(axis=1)
        else:
            order = sample.argsort(axis=1)
            below = np.clip(self.weights[order].cumsum(axis=1), cut / size, 1 - cut / size)
            kept = np.diff(below, axis=1, prepend=cut / size)
            mean = (np.take_along_axis(sample, order, 1) * kept).sum(axis=1) / (1 - 2 * cut / size)
        return np.asarray(mean)


def aggregate(
    scores: Floats,
    method: Method = "calibrated",
    resamples: int = 50_000,
    metrics: Sequence[str] = METRICS,
) -> dict[str, Interval]:
    check_method(method)
    if isinstance(metrics, str) or not len(metrics):
        raise ValueError(f"metrics must be a list of names, such as ['iqm'], not {metrics!r}")
    for name in metrics:
        check_name("metric", name, METRICS)
    pool, generator = _PooledScores(scores), np.random.default_rng(SEED)
    observed = pool.values[None]
    centre = pool.env_means(observed)
    estimates = np.array([pool.metric(name, observed, centre)[0] for name in metrics])

    drawn, products = [], np.zeros((len(pool.runs), len(metrics)))
    for count in chunks(resamples, len(pool.values)):
        sample = pool.values[pool.resample(generator, count)]
        env_means = pool.env_means(sample)
        drawn.append(np.column_stack([pool.metric(name, sample, env_means) for name in metrics]))
        products += (env_means - centre).T @ (drawn[-1] - estimates)
    resampled = np.concatenate(drawn)

    found = percentile_interval(estimates, resampled, pool.runs.min())
    if method == "calibrated":
        # The t interval is symmetric, so it is widened to where a skewed bootstrap reaches.
        t = _t_interval(pool, estimates, resampled.var(axis=0), products / resamples)
        found = Interval(estimates, np.fmin(t.low, found.low), np.fmax(t.high, found.high))
    intervals = {name: Interval(*(float(x[i]) for x in found)) for i, name in enumerate(metrics)}
    if method == "calibrated" and "optimality_gap" in intervals:
        intervals["optimality_gap"] = _optimality_gap_interval(intervals["optimality_gap"])
    return intervals


def _optimality_gap_interval(interval: Interval) -> Interval:
    """Runs that happen to fall little short also vary little, which hides how far off they are.

    So the upper end is taken on the square-root scale, where the spread is about constant.
    """
    gap, low, high = interval
    return Interval(gap, max(low, 0.0), (gap + high) ** 2 / (4 * gap)) if gap else interval


def _t_interval(
    pool: _PooledScores, estimates: Floats, variance: Floats, covariance: Floats
) -> Interval:
    """A t interval on the bootstrap's standard error, which is sqrt((n - 1) / n) too small.

    The variance is divided among the envs by how much of it each env's mean explains. So an
    aggregate that hangs on one noisy env gets that env's few degrees of freedom.
    """
    runs = pool.runs[:, None]
    deviations = pool.values - pool.env_means(pool.values[None])[0].repeat(pool.runs)
    of_env_mean = pool.env_means(deviations[None] ** 2).T / runs
    with np.errstate(all="ignore"):
        explained = np.where(of_env_mean > 1e-24, covariance**2 / of_env_mean, 0)
        parts = variance * explained / explained.sum(axis=0) * runs / (runs - 1)
    return t_interval(estimates, parts, runs)
