"""Which seeds of a pack are still training."""

from collections.abc import Sequence

import numpy as np

from seedbed.envs.base import Envs
from seedbed.kernels.state import Array, Fixed


class Roster(Fixed):
    """A seed that drops out keeps its row in every array, so its pack mates notice nothing."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self.seeds = list(seeds)
        self.active = np.ones(len(seeds), np.bool_)
        self.dropped: dict[int, str | None] = {}
        """By index and not yet dealt with: the traceback of a crash, or None for divergence."""
        self.not_finite: dict[int, str | None] = {}
        """By index: the name of the number with which a seed diverged."""

    def drop(self, index: int, crash: str | None = None, not_finite: str | None = None) -> None:
        if self.active[index]:
            self.active[index] = False
            self.dropped[index], self.not_finite[index] = crash, not_finite

    def drop_non_finite(self, values: Array, name: str | None = None) -> None:
        finite = np.isfinite(values)
        if not finite.all():
            for index in np.flatnonzero(~finite.reshape(len(values), -1).all(axis=1)):
                self.drop(int(index), not_finite=name)

    def drop_crashed(self, envs: Envs, copies_per_seed: int) -> None:
        for copy, traceback in sorted(envs.errors.items()):
            self.drop(copy // copies_per_seed, traceback)
        envs.errors.clear()
