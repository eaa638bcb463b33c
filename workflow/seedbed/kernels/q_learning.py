"""The gradient of DQN's loss for a perceptron. `algorithms/dqn.py` defines it in plain torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from seedbed.kernels.intrinsics import at
from seedbed.kernels.jit import kernel
from seedbed.kernels.mlp_kernels import (
    HIDDEN,
    OUTPUTS,
    SLOPES,
    SPARE,
    Perceptrons,
    backward_pass,
    forward_pass,
    of_seed,
    workspace,
)
from seedbed.kernels.networks import MLP
from seedbed.kernels.state import Array

f32 = np.float32
_TYPES = (f32, np.int64, f32, f32, np.bool_)
_ALL_LEGAL = np.empty((0, 0, 0), np.bool_)


def td_gradient(
    q: MLP,
    target: MLP,
    transitions: Sequence[Tensor],
    next_masks: Tensor | None,
    gamma: float,
    double_q: bool,
) -> tuple[Tensor, Tensor]:
    """The gradient of the mean squared error, and that error."""
    columns = zip(transitions, _TYPES, strict=True)
    batch: tuple[Array, ...] = tuple(
        np.ascontiguousarray(column.numpy(), kind) for column, kind in columns
    )
    networks, rows = (q.for_kernels(), target.for_kernels()), batch[1].shape
    seen = (len(networks[0][0]), rows[1], q.sizes[0])
    shapes = [column.shape for column in batch]
    if shapes != [seen, rows, rows, seen, rows] or target.sizes != q.sizes:
        raise ValueError(f"transitions of {shapes} do not fit layers of {q.sizes}, {target.sizes}")
    legal = _ALL_LEGAL if next_masks is None else np.ascontiguousarray(next_masks.numpy())
    gradient, loss = np.empty_like(networks[0][0]), np.empty(len(batch[0]), f32)
    work = workspace(q.sizes, rows[1])
    _td_gradient(*networks, batch, legal, f32(gamma), bool(double_q), gradient, loss, work)
    return torch.from_numpy(gradient), torch.from_numpy(loss)


@kernel()
def _td_gradient(
    online: Perceptrons,
    targets: Perceptrons,
    transitions: tuple[Array, ...],
    legal: Array,
    gamma: np.float32,
    double_q: bool,
    gradient: Array,
    loss: Array,
    work: Array,
) -> None:
    observations, actions, rewards, following, terminated = transitions
    (seeds, batch, size), choices = observations.shape, online[1][-1]
    hidden, values, slopes = at(work, HIDDEN), at(work, OUTPUTS), at(work, SLOPES)
    next_values, ranks = at(work, SPARE), slopes if double_q else at(work, SPARE)
    for seed in range(seeds):
        q, x, next_x = of_seed(online, seed), at(observations, seed), at(following, seed)
        forward_pass(of_seed(targets, seed), (next_x, size), batch, hidden, next_values)
        if double_q:
            forward_pass(q, (next_x, size), batch, hidden, ranks)
        forward_pass(q, (x, size), batch, hidden, values)
        squares = 0.0
        for b in range(batch):
            row, best = b * choices, -1
            for a in range(choices):
                is_legal = len(legal) == 0 or legal[seed, b, a]
                if is_legal and (best < 0 or ranks[row + a] > ranks[row + best]):
                    best = a
            future = f32(0) if terminated[seed, b] else next_values[row + max(best, 0)]
            for a in range(choices):
                slopes[row + a] = 0
                if a == actions[seed, b]:
                    error = values[row + a] - (rewards[seed, b] + gamma * future)
                    slopes[row + a] = 2 * error / batch
                    squares += error * error
        loss[seed] = squares / batch
        backward_pass(q, (x, size), batch, hidden, slopes, at(gradient, seed), (True, False), work)
