"""IQM, mean, median and optimality gap of normalised `[runs, envs]` scores (Agarwal et al., 2021).

Every env counts equally, however many runs it has.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from seedbed.errors import check_name
from seedbed.statistics.intervals import (
    SEED,
    UNBOUNDED,
    Bounds,
    Floats,
    Interval,
    Method,
    check_method,
    chunks,
    columns_of,
    dirichlet_draws,
    dirichlet_shares,
    outer_quantiles,
    percentile_interval,
    t_interval,
    unless_degenerate,
    unseen_shares,
)

METRICS = ("iqm", "mean", "median", "optimality_gap")
_HUGE = 1e200
"""In place of an infinite bound, which a weight of 0 would turn into NaN."""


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
            mean = self.weighted_iqm(np.take_along_axis(sample, order, 1), self.weights[order])
        return np.asarray(mean)

    def weighted_iqm(self, ordered: Floats, weights: Floats) -> Floats:
        cut = len(self.values) // 4 / len(self.values)
        kept = np.diff(np.clip(weights.cumsum(axis=1), cut, 1 - cut), axis=1, prepend=cut)
        return np.asarray((ordered * kept).sum(axis=1) / (1 - 2 * cut))

    def metrics(self, names: Sequence[str], sample: Floats) -> Floats:
        """Of one sample."""
        env_means = self.env_means(sample[None])
        return np.array([self.metric(name, sample[None], env_means)[0] for name in names])


def aggregate(
    scores: Floats,
    method: Method = "calibrated",
    resamples: int = 50_000,
    metrics: Sequence[str] = METRICS,
    bounds: Sequence[Bounds] | None = None,
) -> dict[str, Interval]:
    """`bounds` has each env's, on the scale of the scores."""
    check_method(method)
    if isinstance(metrics, str) or not len(metrics):
        raise ValueError(f"metrics must be a list of names, such as ['iqm'], not {metrics!r}")
    for name in metrics:
        check_name("metric", name, METRICS)
    pool = _PooledScores(scores)
    limits = [UNBOUNDED] * len(pool.runs) if bounds is None else [Bounds(*x) for x in bounds]
    if len(limits) != len(pool.runs):
        raise ValueError(f"bounds must have a pair for each of the {len(pool.runs)} envs")
    estimates = pool.metrics(metrics, pool.values)
    ends = np.full((2, len(metrics)), np.nan)
    if any(own.are_passed(column).any() for column, own in zip(scores.T, limits, strict=True)):
        raise ValueError("some scores are outside their env's bounds")
    if is_dirichlet := method == "guaranteed" and all(own.are_finite for own in limits):
        ends = _dirichlet_ends(pool, metrics, limits, dirichlet_draws(resamples))
        ends = np.array(unless_degenerate(estimates, ends[0], ends[1], runs=2)[1:])
    # With several envs the Bayesian bootstrap alone is as much too narrow as the plain one.
    if len(limits) > 1 if is_dirichlet else method != "guaranteed":
        low, high = _bootstrap_ends(pool, estimates, metrics, method, resamples)
        ends = np.array([np.fmin(ends[0], low), np.fmax(ends[1], high)])
    lowest, highest = _extremes(pool, metrics, limits)
    found = np.clip([estimates, *ends], lowest, highest).T.tolist()
    return {name: Interval(*numbers) for name, numbers in zip(metrics, found, strict=True)}


def _extremes(
    pool: _PooledScores, metrics: Sequence[str], bounds: Sequence[Bounds]
) -> tuple[Floats, Floats]:
    """The least and the most that each aggregate can be."""
    ends = np.clip(np.array(bounds, float), -_HUGE, _HUGE).T
    at_ends = []
    for end in ends:
        # An average of equal numbers may pass them by rounding.
        parts = np.where(
            np.array(metrics)[:, None] == "optimality_gap", np.maximum(1 - end, 0), end
        )
        found = pool.metrics(metrics, end.repeat(pool.runs))
        at_ends.append(np.clip(found, parts.min(axis=1), parts.max(axis=1)))
    return np.min(at_ends, axis=0), np.max(at_ends, axis=0)


def _dirichlet_ends(
    pool: _PooledScores, metrics: Sequence[str], bounds: Sequence[Bounds], draws: int
) -> Floats:
    """The stratified Bayesian bootstrap, with a run imagined on each low, then high, bound."""
    generator, runs = np.random.default_rng(SEED), pool.runs.tolist()
    imagined = np.column_stack([generator.permutation(unseen_shares(n, draws)) for n in runs])
    sides = np.array(bounds, float).T
    drawn: list[list[Floats]] = [[], []]
    for theirs in np.split(imagined, np.cumsum(list(chunks(draws, len(pool.values))))[:-1]):
        ours = np.hstack([dirichlet_shares(generator, n, len(theirs)) for n in runs])
        ours *= (1 - theirs).repeat(runs, axis=1)
        seen = np.add.reduceat(ours * pool.values, pool.starts, axis=1)
        weights = np.hstack([ours, theirs]) / len(runs)
        for side, found in zip(sides, drawn, strict=True):
            values = np.concatenate([pool.values, side])
            order, env_means = values.argsort(), seen + theirs * side
            estimates = {
                "iqm": pool.weighted_iqm(values[order], weights[:, order]),
                "mean": env_means.mean(axis=1),
                "median": np.median(env_means, axis=1),
                "optimality_gap": weights @ np.maximum(1 - values, 0),
            }
            found.append(np.column_stack([estimates[name] for name in metrics]))
    at_low, at_high = map(np.concatenate, drawn)
    return np.array(outer_quantiles(np.minimum(at_low, at_high), np.maximum(at_low, at_high)))


def _bootstrap_ends(
    pool: _PooledScores, estimates: Floats, metrics: Sequence[str], method: Method, resamples: int
) -> Floats:
    generator, centre = np.random.default_rng(SEED), pool.env_means(pool.values[None])
    drawn, products = [], np.zeros((len(pool.runs), len(metrics)))
    for count in chunks(resamples, len(pool.values)):
        sample = pool.values[pool.resample(generator, count)]
        env_means = pool.env_means(sample)
        drawn.append(np.column_stack([pool.metric(name, sample, env_means) for name in metrics]))
        products += (env_means - centre).T @ (drawn[-1] - estimates)
    resampled = np.concatenate(drawn)

    found = percentile_interval(estimates, resampled, pool.runs.min())
    if method != "percentile":
        # The t interval is symmetric, so it is widened to where a skewed bootstrap reaches.
        t = _t_interval(pool, estimates, resampled.var(axis=0), products / resamples)
        found = Interval(estimates, np.fmin(t.low, found.low), np.fmax(t.high, found.high))
    intervals = {name: Interval(*(float(x[i]) for x in found)) for i, name in enumerate(metrics)}
    if method != "percentile" and "optimality_gap" in intervals:
        intervals["optimality_gap"] = _optimality_gap_interval(intervals["optimality_gap"])
    return np.array([intervals[name][1:] for name in metrics]).T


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
