"""Running normalisation of observations and rewards, with statistics per seed."""

import math

import numpy as np

from seedbed.kernels.intrinsics import Pointer, at
from seedbed.kernels.jit import kernel, subroutine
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
        _update(self.mean, self.variance, self.count, self._checked(values, np.float64))
        self.count += values.shape[1]

    def standardise(self, values: Array) -> Array:
        values = self._checked(values, np.float32)
        standardised = values.copy()
        _standardise(self.mean, self.variance, standardised)
        return standardised if self.exempt is None else np.where(self.exempt, values, standardised)

    def _checked(self, values: Array, dtype: type) -> Array:
        if values.shape[::2] != self.mean.shape:
            seeds, size = self.mean.shape
            raise ValueError(f"expected [{seeds}, batch, {size}], got {values.shape}")
        return np.ascontiguousarray(values, dtype)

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
        """Of one step as `[seeds, envs]`, or of several as `[seeds, steps, envs]`."""
        moments, (seeds, envs) = self.moments, self.returns.shape
        scaled = np.array(rewards, np.float64, order="C").reshape(seeds, -1, envs)
        statistics = (moments.mean, moments.variance, moments.count)
        ended = np.ascontiguousarray(ended).reshape(scaled.shape)
        _scale(*statistics, float(self.gamma), self.returns, scaled, ended)
        moments.count += scaled[0].size
        return scaled.reshape(rewards.shape)


@subroutine
def include(mean: Pointer, variance: Pointer, i: int, count: int, value: float) -> None:
    """Welford's update. No prior is mixed in: one at 0 would swamp data that lie near 1,000."""
    before = value - mean[i]
    mean[i] += before / (count + 1)
    variance[i] += (before * (value - mean[i]) - variance[i]) / (count + 1)


@subroutine
def standardise_in_place(mean: Pointer, variance: Pointer, values: Pointer, size: int) -> None:
    for i in range(size):
        values[i] = _in_deviations(values[i] - mean[i], variance[i])


@subroutine
def _in_deviations(x: float, variance: float) -> float:
    z = x / math.sqrt(variance + 1e-8)
    return CLIP if z > CLIP else -CLIP if z < -CLIP else z


@kernel()
def _update(mean: Array, variance: Array, count: int, values: Array) -> None:
    seeds, batch, size = values.shape
    for seed in range(seeds):
        for b in range(batch):
            for i in range(size):
                include(at(mean, seed), at(variance, seed), i, count + b, values[seed, b, i])


@kernel()
def _standardise(mean: Array, variance: Array, values: Array) -> None:
    seeds, batch, size = values.shape
    for seed in range(seeds):
        for b in range(batch):
            row = at(at(values, seed), b * size)
            standardise_in_place(at(mean, seed), at(variance, seed), row, size)


@kernel()
def _scale(
    mean: Array,
    variance: Array,
    count: int,
    gamma: float,
    returns: Array,
    rewards: Array,
    ended: Array,
) -> None:
    seeds, steps, envs = rewards.shape
    for seed in range(seeds):
        own = at(returns, seed)
        for step in range(steps):
            for env in range(envs):
                own[env] = own[env] * gamma + rewards[seed, step, env]
                seen = count + step * envs + env
                include(at(mean, seed), at(variance, seed), 0, seen, own[env])
            for env in range(envs):
                own[env] = 0 if ended[seed, step, env] else own[env]
                reward = rewards[seed, step, env]
                rewards[seed, step, env] = _in_deviations(reward, variance[seed, 0])
