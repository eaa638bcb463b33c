"""Running statistics for agents, to normalise observations or rewards."""

from typing import Any

import numpy as np


class RunningStatistics:
    """The mean and variance of all rows so far. No prior is mixed in, as it would bias both."""

    def __init__(self, shape: int | tuple[int, ...] = ()) -> None:
        self.mean, self.variance, self.count = np.zeros(shape), np.ones(shape), 0

    def update(self, rows: Any) -> None:
        """By the formula of Chan et al. (1979)."""
        rows, added = np.asarray(rows, np.float64), len(rows)
        if rows.shape[1:] != self.mean.shape:
            raise ValueError(f"expected rows of the shape {self.mean.shape}, not {rows.shape[1:]}")
        self.count += added
        mean, variance = (rows[0], 0) if added == 1 else (rows.mean(0), rows.var(0))
        share, shift = added / self.count, mean - self.mean
        self.variance = (1 - share) * (self.variance + share * shift * shift) + share * variance
        self.mean = self.mean + share * shift

    @property
    def deviation(self) -> Any:
        return np.sqrt(self.variance + 1e-8)

    def standardise(self, rows: Any) -> Any:
        """As float32. It leaves the statistics as they are."""
        return ((np.asarray(rows) - self.mean) / self.deviation).astype(np.float32)
