"""Exact permutation tests. They hold for any distribution that two algorithms share."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np
import scipy

from seedbed.statistics.intervals import Floats

MOST_ENUMERATED = 24
"""Runs of both together. The scores of more are first rounded to `LEVELS` equal steps."""
LEVELS = 256
MOST_WORK = 10**8
"""Additions for one distribution. Beyond that it is as good as normal."""
MOST_BINS = 400
"""For the share of wins on one env."""


def ranks_of(pooled: Floats) -> Floats:
    """From 1. Runs that tie share their ranks, and those that diverged come last."""
    last = np.where(np.isfinite(pooled), pooled, -np.inf)
    _, which, counts = np.unique(last, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[which])


def of_means(x: Floats, y: Floats) -> float:
    """The two-sided p value for the difference of the means."""
    count, pooled = min(len(x), len(y)), np.concatenate(sorted([x, y], key=len))
    if not np.ptp(pooled):
        return 1.0
    scaled = (pooled - pooled.min()) / np.ptp(pooled)
    if len(pooled) <= MOST_ENUMERATED:
        centred = scaled - scaled.mean()
        centred *= 1 if centred[:count].sum() >= 0 else -1
        least = centred[:count].sum() - 1e-12
        return _both_tails(*(_share_from(least, x, count) for x in (centred, -centred)))
    # Ranks are whole or halves, and stay as they are.
    doubled = 2 * (pooled - pooled.min())
    is_whole = doubled.max() <= LEVELS and not (doubled % 1).any()
    steps = np.rint(doubled if is_whole else scaled * LEVELS).astype(int)
    return _p_value(_sums(tuple(np.sort(steps).tolist()), count), steps[:count].sum())


def of_ranks(envs: Sequence[tuple[Floats, Floats]]) -> float:
    """For the mean share of wins, with the runs permuted within each env (van Elteren, 1960)."""
    bins = min(math.lcm(*(2 * len(x) * len(y) for x, y in envs)), MOST_BINS)
    chances, seen = [], 0
    for x, y in envs:
        doubled = np.rint(2 * ranks_of(np.concatenate([x, y]))).astype(int)
        # Of the smaller side, whose distribution is the quicker to find.
        own, count = (
            (doubled[: len(x)], len(x)) if len(x) <= len(y) else (doubled[len(x) :], len(y))
        )
        sums = _sums(tuple(np.sort(doubled).tolist()), count)
        shares = (np.arange(len(sums)) - count * (count + 1)) / (2 * len(x) * len(y))
        wins = np.rint(bins * np.clip(shares if len(x) <= len(y) else 1 - shares, 0, 1)).astype(int)
        chances.append(np.bincount(wins, sums).astype(float))
        seen += wins[own.sum()]
    return _p_value(reduce(np.convolve, chances), seen)


def _both_tails(near: float, far: float) -> float:
    """The stricter of the two usual ways, which differ where the sides have unequal runs."""
    return min(1.0, float(near + max(near, far)))


def _p_value(chances: Floats, seen: int) -> float:
    """`chances` are those of the whole numbers from 0."""
    excess = np.arange(len(chances)) - np.arange(len(chances)) @ chances
    excess *= 1 if excess[seen] >= 0 else -1
    return _both_tails(*(chances[x >= excess[seen] - 1e-6].sum() for x in (excess, -excess)))


@lru_cache(maxsize=1024)
def _sums(values: tuple[int, ...], count: int) -> Floats:
    """The chance of each sum of `count` of the ascending values, drawn without replacement."""
    size = sum(values[-count:]) + 1
    if len(values) * count * size > MOST_WORK:
        spread = math.sqrt(count * (len(values) - count) * np.var(values) / (len(values) - 1))
        edges = (np.arange(size + 1) - 0.5 - count * np.mean(values)) / max(spread, 1e-9)
        return np.asarray(np.diff(scipy.special.ndtr(edges)))
    ways = np.zeros((count + 1, size))
    ways[0, 0] = 1
    for value in values:
        ways[1:, value:] += ways[:-1, : size - value].copy()
    return np.asarray(ways[count] / ways[count].sum())


def _share_from(least: float, values: Floats, count: int) -> float:
    """Of the sums of `count` values, those that reach `least`. Two halves are met in the middle."""
    first, second = (
        [half @ chosen for chosen in _subsets(len(half))] for half in np.array_split(values, 2)
    )
    short = sum(
        np.searchsorted(np.sort(second[count - size]), least - first[size]).sum()
        for size in range(max(0, count - len(second) + 1), min(count + 1, len(first)))
    )
    total = math.comb(len(values), count)
    return float(total - short) / total


@lru_cache
def _subsets(items: int) -> list[Floats]:
    """For each size, `[items, subsets]` with a 1 where an item is in a subset."""
    members = (np.arange(2**items) >> np.arange(items)[:, None]) & 1
    return [members[:, members.sum(axis=0) == size].astype(float) for size in range(items + 1)]
