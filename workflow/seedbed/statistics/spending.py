"""The rule by which seeds are added: a test at each look, with alpha spent linearly.

The levels of the looks are Lan and DeMets's (1983). A decided comparison hands its share of alpha
to those still open, which is Holm's correction for several looks (Maurer and Bretz, 2013).
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray

from seedbed.statistics.intervals import Floats

Flags = NDArray[np.bool_]

_BINS = 128
_BISECTIONS = 30


def decide(
    p: Floats,
    is_open: Flags,
    looks: Sequence[int],
    look: int,
    alpha: float,
    is_fixed: Flags | bool = False,
) -> tuple[Flags, Floats]:
    """Which comparisons stay open after a look, and the level that each open one was held to.

    The last axis is a family of comparisons that share `alpha`. Those that are `is_fixed` never get
    more seeds, so they have no other looks to pay for.
    """
    levels = np.full(p.shape, np.nan)
    while True:
        shares = alpha / np.maximum(is_open.sum(axis=-1, keepdims=True), 1)
        distinct, which = np.unique(shares, return_inverse=True)
        nominal = np.array([nominal_level(looks, look, share) for share in distinct.tolist()])
        now = np.where(is_fixed, shares, nominal[which].reshape(shares.shape))
        levels = np.where(is_open, now, levels)
        decided = is_open & (p <= levels)
        if not decided.any():
            return is_open, levels
        is_open = is_open & ~decided


def nominal_level(looks: Sequence[int], look: int, alpha: float) -> float:
    """The p value that decides at `looks[look]`, if alpha * n / max may be spent by n seeds."""
    return _after(tuple(looks[: look + 1]), alpha / looks[-1])[0]


@lru_cache(maxsize=4096)
def _after(looks: tuple[int, ...], alpha_per_seed: float) -> tuple[float, Floats, Floats]:
    """The last look's level, and where a sum of n standard normals is if no look has stopped it.

    That is the middles of bins of its absolute value, and the chance of each.
    """
    before, places, chances = 0, np.zeros(1), np.ones(1)
    if len(looks) > 1:
        before, (_, places, chances) = looks[-2], _after(looks[:-1], alpha_per_seed)
    n = looks[-1]

    def beyond(limits: Floats) -> Floats:
        ends, spread = limits[:, None], np.sqrt(n - before)
        above, below = (scipy.special.ndtr((x - ends) / spread) for x in (places, -places))
        return np.asarray((above + below) @ chances)

    # The level lies between what this look may spend and what all looks so far may.
    spent = alpha_per_seed * (n - before)
    low, high = -scipy.special.ndtri(np.array([alpha_per_seed * n, spent]) / 2) * np.sqrt(n)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if beyond(np.array([middle]))[0] > spent else (low, middle)
    edges = np.linspace(0, high, _BINS + 1)
    level = float(2 * scipy.special.ndtr(-high / np.sqrt(n))) if before else spent
    return level, (edges[:-1] + edges[1:]) / 2, -np.diff(beyond(edges))
