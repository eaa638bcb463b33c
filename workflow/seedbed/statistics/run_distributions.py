"""Performance profiles and the probability of improvement, on `[runs, envs]` scores."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from seedbed.statistics.intervals import (
    LEVEL,
    SEED,
    Floats,
    Interval,
    Method,
    check_method,
    clipped,
    columns_of,
    dirichlet_draws,
    dirichlet_shares,
    outer_quantiles,
    percentile_interval,
    resampled_shares,
    unless_degenerate,
    unseen_shares,
)

Z = ndtri((1 + LEVEL) / 2)


def performance_profile(
    scores: Floats, thresholds: Floats, method: Method = "calibrated", resamples: int = 2_000
) -> Interval:
    """The share of runs that score above each threshold, averaged over the envs."""
    check_method(method)
    above = [(column[:, None] > thresholds).astype(float) for column in columns_of(scores)]
    runs, envs = np.array([len(rows) for rows in above]), len(above)
    shares = np.array([rows.mean(axis=0) for rows in above])
    if method == "percentile":
        generator = np.random.default_rng(SEED)
        drawn = sum(resampled_shares(generator, len(rows), resamples) @ rows for rows in above)
        return percentile_interval(shares.mean(axis=0), np.asarray(drawn) / envs, runs.min())
    if method == "guaranteed":
        generator, draws = np.random.default_rng(SEED), dirichlet_draws(resamples)
        weights = [_shares_left(generator, len(rows), draws) for rows in above]
        won = np.hstack(weights) @ np.vstack(above) / envs
        unseen = 1 - np.mean([own.sum(axis=1, keepdims=True) for own in weights], axis=0)
        return Interval(shares.mean(axis=0), *outer_quantiles(won, np.minimum(won + unseen, 1)))
    # Price and Bonett (2004): two imagined runs above and two below, spread over the envs, keep
    # the interval open where all real runs fall on one side.
    padded_runs = runs[:, None] + 4 / envs
    shrunk = (shares * runs[:, None] + 2 / envs) / padded_runs
    variance = (shrunk * (1 - shrunk) / (padded_runs - 1)).sum(axis=0) / envs**2
    estimate, centre, half = shares.mean(axis=0), shrunk.mean(axis=0), Z * np.sqrt(variance)
    return _proportion_interval(estimate, centre - half, centre + half, runs.min())


def _shares_left(generator: np.random.Generator, runs: int, draws: int) -> Floats:
    """`[draws, runs]`: the real runs' weights beside one imagined run, which may win or lose."""
    unseen = generator.permutation(unseen_shares(runs, draws))
    return np.asarray(dirichlet_shares(generator, runs, draws) * (1 - unseen[:, None]))


def _proportion_interval(estimate: Any, low: Any, high: Any, runs: int) -> Interval:
    low, high = np.minimum(low, estimate), np.maximum(high, estimate)
    return clipped(unless_degenerate(estimate, low, high, runs), 0, 1)


def probability_of_improvement(
    x: Floats, y: Floats, method: Method = "calibrated", resamples: int = 2_000
) -> Interval:
    """The chance that a run of `x` beats one of `y` on a random env. Ties count half."""
    check_method(method)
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
    if method == "guaranteed":
        generator, draws = np.random.default_rng(SEED), dirichlet_draws(resamples)
        won, lost = np.zeros((2, draws))
        for table in wins:
            rows, columns = (_shares_left(generator, n, draws) for n in table.shape)
            won += ((rows @ table) * columns).sum(axis=1) / envs
            lost += ((rows @ (1 - table)) * columns).sum(axis=1) / envs
        return Interval(estimate, *outer_quantiles(won, 1 - lost))
    # Each run's share of wins is its influence on the estimate (Brunner and Munzel, 2000).
    placements = [table.mean(axis=axis) for table in wins for axis in (1, 0)]
    variances = np.array([shares.var() / max(len(shares) - 1, 1) for shares in placements])
    variance, spread = variances.sum() / envs**2, estimate * (1 - estimate)
    # Wilson's interval, for as many coin tosses as would have this variance. If the seeds show
    # none, each counts as one toss.
    tosses = spread / variance if variance > 1e-15 else runs.sum() / 2
    pull = stdtrit(max(1, (runs - 1).sum()), (1 + LEVEL) / 2) ** 2 / tosses
    centre, half = estimate + pull / 2, np.sqrt(pull * (spread + pull / 4))
    return _proportion_interval(
        estimate, (centre - half) / (1 + pull), (centre + half) / (1 + pull), runs.min()
    )
