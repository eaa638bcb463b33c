"""Running normalisation of observations and rewards, with statistics per seed."""

import numpy as np

from seedbed.kernels.jit import kernel
from seedbed.kernels.state import Array, PerSeed

CLIP = 10.0


class RunningMoments(PerSeed):
    """Mean and variance of `[seeds, batch, size]` values."""

    not_state = ("exempt",)
    exempt: Array | None = None
    """The entries that `standardise` leaves as they are."""

    def __init__(self, pack_size: int, size: int) -> None:
        self.mean = np.zeros((pack_size, size))
        self.variance = np.ones((pack_size, size))
        self.count = 0

    def update(self, values: Array) -> None:
        _update(self.mean, self.variance, self.count, np.ascontiguousarray(values, np.float64))
        self.count += values.shape[1]

    def standardise(self, values: Array) -> Array:
        values = np.ascontiguousarray(values, np.float32)
        standardised = _standardise(values, self.mean, self.variance)
        return standardised if self.exempt is None else np.where(self.exempt, values, standardised)

    def merge(self, mean: Array, variance: Array, count: int) -> None:
        """As if updated with `count` values that have these moments (Chan et al., 1979)."""
        self.count += count
        share, shift = count / self.count, mean - self.mean
        self.variance += share * (variance - self.variance + (1 - share) * shift * shift)
        self.mean += share * shift


class BorrowedMoments(RunningMoments):
    """A worker's copy of the learner's moments. It keeps those of its own updates apart too."""

    def __init__(self, lender: RunningMoments) -> None:
        self.exempt = lender.exempt
        self.borrow(lender)

    def borrow(self, lender: RunningMoments) -> None:
        self.mean, self.variance = lender.mean.copy(), lender.variance.copy()
        self.count = lender.count
        self.own = RunningMoments(*self.mean.shape)

    def update(self, values: Array) -> None:
        super().update(values)
        self.own.update(values)


class RewardScaler(PerSeed):
    """Divides rewards by the deviation of the discounted return."""

    def __init__(self, pack_size: int, num_envs: int, gamma: float) -> None:
        self.gamma = gamma
        self.moments = RunningMoments(pack_size, 1)
        self.returns = np.zeros((pack_size, num_envs))

    def scale(self, rewards: Array, ended: Array) -> Array:
        self.returns = self.returns * self.gamma + rewards
        self.moments.update(self.returns[..., None])
        self.returns[ended] = 0
        scaled: Array = rewards / np.sqrt(self.moments.variance + 1e-8)
        return np.minimum(np.maximum(scaled, -CLIP), CLIP)


@kernel()
def _update(mean: Array, variance: Array, count: int, values: Array) -> None:
    """Welford's update. No prior is mixed in: one at 0 would swamp data that lie near 1,000."""
    for seed in range(len(values)):
        for b in range(values.shape[1]):
            n = count + b + 1
            for i in range(values.shape[2]):
                before = values[seed, b, i] - mean[seed, i]
                mean[seed, i] += before / n
                after = values[seed, b, i] - mean[seed, i]
                variance[seed, i] += (before * after - variance[seed, i]) / n


@kernel()
def _standardise(values: Array, mean: Array, variance: Array) -> Array:
    out = np.empty_like(values)
    for seed in range(len(values)):
        for b in range(values.shape[1]):
            for i in range(values.shape[2]):
                z = (values[seed, b, i] - mean[seed, i]) / np.sqrt(variance[seed, i] + 1e-8)
                out[seed, b, i] = CLIP if z > CLIP else -CLIP if z < -CLIP else z
    return out
