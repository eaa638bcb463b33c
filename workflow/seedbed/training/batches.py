"""From rollouts to batches on the device: advantages, minibatches and replay."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seedbed.kernels.jit import kernel
from seedbed.kernels.networks import Network, is_compiled
from seedbed.kernels.state import Array, PerSeed, Views
from seedbed.kernels.streams import Streams
from seedbed.training.sampler import MaskedRollout, Rollout


def estimate_advantages(
    rollout: Rollout, critic: Network, gamma: float, gae_lambda: float
) -> tuple[Array, Array]:
    """Generalised advantage estimates and the critic's values, each `[seeds, steps x envs]`."""
    flat, envs = rollout.flat(), rollout.rewards.shape[2]
    if is_compiled(critic):
        values, next_values = critic.infer_both(flat.observations, flat.next_observations, envs)
    else:
        values, next_values = critic.infer(flat.observations), critic.infer(flat.next_observations)
    return advantages_from(rollout, values, next_values, gamma, gae_lambda)


def advantages_from(
    rollout: Rollout, values: Array, next_values: Array, gamma: float, gae_lambda: float
) -> tuple[Array, Array]:
    """The same, given the values of the rollout's observations and of its next observations."""
    values, next_values = (x.reshape(rollout.rewards.shape) for x in (values, next_values))
    # A time limit is not the end of the task, so only termination cuts the value off.
    errors = rollout.rewards + gamma * np.where(rollout.terminated, 0, next_values) - values
    _discount(errors, rollout.ended, float(gamma * gae_lambda))
    return errors.reshape(len(values), -1), values.reshape(len(values), -1)


@kernel()
def _discount(sums: Array, ended: Array, decay: float) -> None:
    """Adds to each term the later ones of its episode."""
    for seed in range(len(sums)):
        for step in range(sums.shape[1] - 2, -1, -1):
            for env in range(sums.shape[2]):
                if not ended[seed, step, env]:
                    sums[seed, step, env] += decay * sums[seed, step + 1, env]


def gather(tensors: Sequence[Tensor], positions: Array) -> list[Tensor]:
    """From `[seeds, n, ...]` tensors, each seed's own `[seeds, k]` positions."""
    if tensors[0].is_cpu:
        return _gather_arrays([tensor.numpy() for tensor in tensors], positions)
    index = torch.from_numpy(_rows(positions, *tensors[0].shape[:2])).to(tensors[0].device)
    return [tensor.flatten(0, 1)[index] for tensor in tensors]


def _rows(positions: Array, seeds: int, length: int) -> Array:
    return positions + np.arange(0, seeds * length, length)[:, None] if seeds > 1 else positions


def _gather_arrays(arrays: Sequence[Array], positions: Array) -> list[Tensor]:
    """NumPy copies short rows several times faster than torch does."""
    rows = _rows(positions, *arrays[0].shape[:2])
    return [torch.from_numpy(x.reshape(-1, *x.shape[2:]).take(rows, axis=0)) for x in arrays]


def minibatch_positions(random: Streams, length: int, count: int, epochs: int) -> Iterator[Array]:
    size, longer = divmod(length, count)
    starts = [part * size + min(part, longer) for part in range(count + 1)]
    for _ in range(epochs):
        order = random.permutation(length)
        yield from (order[:, start:stop] for start, stop in pairwise(starts))


class Transitions(NamedTuple):
    """Tensors of the shape `[seeds, batch, ...]`."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor
    terminated: Tensor


class MaskedTransitions(Transitions):
    """From `MaskedRollout`s. As there, the masks are no field."""

    next_masks: Tensor


def _next_masks(rollout: Rollout) -> list[Array]:
    return [rollout.next_masks] if isinstance(rollout, MaskedRollout) else []


def _transitions(*columns: Tensor) -> Transitions:
    if len(columns) == len(Transitions._fields):
        return Transitions(*columns)
    batch = MaskedTransitions(*columns[:-1])
    batch.next_masks = columns[-1]
    return batch


class ReplayBuffer(PerSeed):
    """The latest transitions of each seed, on the device."""

    _views = Views()  # for a subclass that does not call the constructor

    def __init__(self, capacity: int, pack_size: int, device: torch.device) -> None:
        self.capacity = capacity
        self.pack_size = pack_size
        self.device = device
        self.added = 0
        self.columns: list[Tensor] = []
        self._views = Views()

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def _allocate(self, examples: Sequence[Tensor]) -> None:
        self.columns = [
            torch.empty(
                self.pack_size, self.capacity, *x.shape[1:], dtype=x.dtype, device=self.device
            )
            for x in examples
        ]

    def add(self, rollout: Rollout) -> None:
        flat = rollout.flat()
        self._append([*(getattr(flat, x) for x in Transitions._fields), *_next_masks(rollout)])

    def _append(self, columns: Sequence[Array | Tensor]) -> None:
        new = [x if isinstance(x, np.ndarray) else x.numpy(force=True) for x in columns]
        if not self.columns:
            self._allocate([torch.from_numpy(array[0]) for array in new])
        while length := new[0].shape[1]:
            start = self.added % self.capacity
            fitting = min(length, self.capacity - start)
            if self.columns[0].is_cpu:
                for view, array in zip(self._views.of(*self.columns), new, strict=True):
                    view[:, start : start + fitting] = array[:, :fitting]
            else:
                for column, array in zip(self.columns, new, strict=True):
                    column[:, start : start + fitting] = torch.from_numpy(array[:, :fitting])
            self.added += fitting
            if fitting == length:
                break
            new = [array[:, fitting:] for array in new]

    def sample(self, random: Streams, batch_size: int) -> Transitions:
        positions = random.integers(len(self), batch_size)
        if self.columns[0].is_cpu:
            return _transitions(*_gather_arrays(self._views.of(*self.columns), positions))
        return _transitions(*gather(self.columns, positions))

    def seed_state(self, index: int, pack_size: int) -> Any:
        return self.added, [column[index, : len(self)].cpu().numpy() for column in self.columns]

    def load_seed_state(self, index: int, state: Any) -> None:
        self.added, rows = self._fitting(state[0], len(state[1][0]) if state[1] else 0)
        saved = [torch.from_numpy(array[rows]) for array in state[1]]
        if not self.columns:
            self._allocate(saved)
        for column, tensor in zip(self.columns, saved, strict=True):
            column[index, : len(self)] = tensor

    def _fitting(self, added: int, held: int) -> tuple[int, Any]:
        """`added` and the rows to take. A parent's buffer may have had another capacity."""
        if held == added <= self.capacity or held == self.capacity:
            return added, slice(None)
        oldest_first = np.roll(np.arange(held), -added)[-self.capacity :]
        return len(oldest_first), oldest_first


class ImageReplayBuffer(ReplayBuffer):
    """Keeps each frame once, though a stack of four shows it in eight observations.

    Frames stay in the host's memory as `bytes`, and one is freed with its last transition.
    """

    def __init__(self, capacity: int, pack_size: int, device: torch.device, frames: int) -> None:
        super().__init__(capacity, pack_size, device)
        self.frames = np.empty((pack_size, capacity, 2, frames), object)
        """Those of each transition's observation, and of its next observation."""
        self._recent: dict[bytes, bytes] = {}

    def add(self, rollout: Rollout) -> None:
        flat, known, self._recent = rollout.flat(), self._recent, {}
        pairs = np.stack([flat.observations, flat.next_observations], axis=2)
        pairs = pairs.reshape(*pairs.shape[:2], *self.frames.shape[2:], -1)
        for seed, step, side, depth in np.ndindex(pairs.shape[:-1]):
            frame = pairs[seed, step, side, depth].tobytes()
            frame = self._recent.setdefault(frame, known.get(frame, frame))
            self.frames[seed, (self.added + step) % self.capacity, side, depth] = frame
        self._append([flat.actions, flat.rewards, flat.terminated, *_next_masks(rollout)])

    def sample(self, random: Streams, batch_size: int) -> Transitions:
        positions = random.integers(len(self), batch_size)
        actions, rewards, *others = gather(self.columns, positions)
        pairs = self.frames[np.arange(self.pack_size)[:, None], positions]
        observations, following = (self._images(pairs[:, :, side]) for side in range(2))
        return _transitions(observations, actions, rewards, following, *others)

    def _images(self, frames: Array) -> Tensor:
        pixels = torch.frombuffer(bytearray().join(frames.flat), dtype=torch.uint8)
        return pixels.view(*frames.shape[:2], -1).to(self.device)

    def seed_state(self, index: int, pack_size: int) -> Any:
        return super().seed_state(index, pack_size), self.frames[index, : len(self)].copy()

    def load_seed_state(self, index: int, state: Any) -> None:
        super().load_seed_state(index, state[0])
        self.frames[index, : len(self)] = state[1][self._fitting(state[0][0], len(state[1]))[1]]
