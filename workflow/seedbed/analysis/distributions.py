"""Performance profiles and the probability of improvement, on `[runs, envs]` scores."""

import numpy as np

from seedbed.analysis.intervals import (
    SEED,
    Floats,
    Interval,
    Method,
    clipped,
    columns_of,
    percentile_interval,
    resampled_shares,
    t_interval,
)


def performance_profile(
    scores: Floats, thresholds: Floats, method: Method = "calibrated", resamples: int = 2_000
) -> Interval:
    """The share of runs that score above each threshold, averaged over the envs."""
    above = [(column[:, None] > thresholds).astype(float) for column in columns_of(scores)]
    runs, envs = np.array([len(rows) for rows in above]), len(above)
    shares = np.array([rows.mean(axis=0) for rows in above])
    if method == "percentile":
        generator = np.random.default_rng(SEED)
        drawn = sum(resampled_shares(generator, len(rows), resamples) @ rows for rows in above)
        return percentile_interval(shares.mean(axis=0), np.asarray(drawn) / envs, runs.min())
    variances = shares * (1 - shares) / np.maximum(runs - 1, 1)[:, None] / envs**2
    return clipped(t_interval(shares.mean(axis=0), variances, runs[:, None]), 0, 1)


def probability_of_improvement(
    x: Floats, y: Floats, method: Method = "calibrated", resamples: int = 2_000
) -> Interval:
    """The chance that a run of `x` beats a run of `y` on an env picked at random. Ties count half."""
    pairs = zip(columns_of(x), columns_of(y), strict=True)
    wins = [(np.sign(ours[:, None] - theirs) + 1) / 2 for ours, theirs in pairs]
    estimate, envs = np.mean([table.mean() for table in wins]), len(wins)
    runs = np.array([table.shape for table in wins]).ravel()
    if method == "percentile":
        generator, drawn = np.random.default_rng(SEED), np.zeros(resamples)
        for table in wins:
            rows, columns = (resampled_shares(generator, n, resamples) for n in table.shape)
            drawn += ((rows @ table) * columns).sum(axis=1) / envs
        return percentile_interval(estimate, drawn, runs.min())
    # Each run's share of wins is its influence on the estimate (Brunner and Munzel, 2000).
    placements = [table.mean(axis=axis) for table in wins for axis in (1, 0)]
    variances = np.array([shares.var() / max(len(shares) - 1, 1) for shares in placements])
    return clipped(t_interval(estimate, variances / envs**2, runs), 0, 1)
