"""The median over 57 Atari games, estimated from a few (Aitchison et al., 2023)."""

from collections.abc import Sequence

import numpy as np

from seedbed.statistics.intervals import Bounds, Floats, Interval, Method, mean_intervals


def estimated_median(
    scores: Floats,
    weights: Sequence[float],
    method: Method,
    resamples: int,
    bounds: Sequence[Bounds],
) -> Interval:
    """From human-normalised `[runs, games]`, on which a human scores 1.

    The interval is for the estimate itself, not for the true median. It joins the intervals of
    the games' means as Zou and Donner (2008) do.
    """
    games = [
        np.ravel(mean_intervals(column[:, None], method, resamples, own))
        for column, own in zip(scores.T, bounds, strict=True)
    ]
    terms, lows, highs = np.log10(1 + 100 * np.maximum(np.transpose(games), 0)) * weights
    # A game whose runs all tie adds no spread, but a single run says nothing of it.
    is_known = (~np.isnan(scores)).sum(axis=0).min() > 1 and not np.isnan(lows).all()
    if method == "guaranteed":
        is_known = not np.isnan(lows).any()
    down, up = (np.sqrt(np.nansum((x - terms) ** 2)) if is_known else np.nan for x in (lows, highs))
    logs = terms.sum() + np.array([0, -down, up])
    return Interval(*((10**logs - 1) / 100).tolist())
