"""SAC's policy: a Gaussian squashed by tanh. On the CPU, kernels give the same bits anywhere."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seedbed.kernels import objectives
from seedbed.kernels.elementary import HALF_LOG_2PI, exp, log
from seedbed.kernels.intrinsics import Pointer, at
from seedbed.kernels.jit import kernel, subroutine
from seedbed.kernels.products import Matrix
from seedbed.kernels.state import Array

MIN_LOG_STD, MAX_LOG_STD = -20.0, 2.0


def squashed_gaussian(outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Actions between -1 and 1 and their log-densities, from means followed by log-deviations."""
    if objectives.fusable(outputs):
        used = outputs[..., : 2 * noise.shape[2]]
        return _Squashed.apply(used, noise)  # type: ignore[no-any-return, no-untyped-call]
    means, log_stds = outputs.chunk(2, dim=2)
    log_stds = log_stds.clamp(MIN_LOG_STD, MAX_LOG_STD)
    drawn = means + log_stds.exp() * noise
    # log(1 - tanh^2), in a form that stays finite where tanh rounds to 1.
    log_slopes = 2 * (math.log(2) - drawn - functional.softplus(-2 * drawn))
    return drawn.tanh(), -(0.5 * noise * noise + HALF_LOG_2PI + log_stds + log_slopes).sum(2)


class _Squashed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        ctx.inputs = outputs.detach().contiguous().numpy(), noise.contiguous().numpy()
        ctx.actions, log_probs = squash(*ctx.inputs)
        return torch.from_numpy(ctx.actions), torch.from_numpy(log_probs)

    @staticmethod
    def backward(ctx: Any, action_grad: Tensor, log_prob_grad: Tensor) -> tuple[Tensor, None]:
        outputs, noise = ctx.inputs
        grads = action_grad.contiguous().numpy(), log_prob_grad.contiguous().numpy()
        grad = np.empty_like(outputs)
        _backward(outputs, noise, ctx.actions, *grads, grad)
        return torch.from_numpy(grad), None


def squash(outputs: Array, noise: Array) -> tuple[Array, Array]:
    """`squashed_gaussian` on arrays."""
    if outputs.shape != (*noise.shape[:2], 2 * noise.shape[2]):
        raise ValueError(f"outputs of {outputs.shape} are not two for each of {noise.shape}")
    actions, log_probs = np.empty_like(noise), np.empty(noise.shape[:2], np.float32)
    _forward(outputs, noise, actions, log_probs)
    return actions, log_probs


@kernel()
def _forward(outputs: Array, noise: Array, actions: Array, log_probs: Array) -> None:
    rows, size = log_probs.size, noise.shape[2]
    squash_rows(at(outputs, 0), at(noise, 0), rows, size, (at(actions, 0), size), at(log_probs, 0))


@kernel()
def _backward(
    outputs: Array,
    noise: Array,
    actions: Array,
    action_grad: Array,
    log_prob_grad: Array,
    grad: Array,
) -> None:
    rows, size = log_prob_grad.size, noise.shape[2]
    drawn, pulls = (at(actions, 0), size), (at(action_grad, 0), at(log_prob_grad, 0))
    squash_slopes(at(outputs, 0), at(noise, 0), rows, size, drawn, pulls, at(grad, 0))


@subroutine
def squash_rows(
    outputs: Pointer, noise: Pointer, rows: int, size: int, actions: Matrix, log_probs: Pointer
) -> None:
    for b in range(rows):
        log_probs[b] = 0
        for i in range(size):
            log_std: float = np.float64(outputs[(2 * b + 1) * size + i])
            z = noise[b * size + i]
            log_std = MIN_LOG_STD if log_std < MIN_LOG_STD else log_std
            log_std = MAX_LOG_STD if log_std > MAX_LOG_STD else log_std
            drawn = outputs[2 * b * size + i] + exp(log_std) * z
            tail = exp(-2 * math.fabs(drawn))
            actions[0][b * actions[1] + i] = math.copysign((1 - tail) / (1 + tail), drawn)
            log_slope = 2 * (log(2 / (1 + tail)) - abs(drawn))
            log_probs[b] -= 0.5 * z * z + HALF_LOG_2PI + log_std + log_slope


@subroutine
def squash_slopes(
    outputs: Pointer,
    noise: Pointer,
    rows: int,
    size: int,
    actions: Matrix,
    pulls: tuple[Pointer, Pointer],
    grad: Pointer,
) -> None:
    """From a loss's slopes in the actions and the log-densities, `pulls`, to those in `outputs`."""
    for b in range(rows):
        for i in range(size):
            mean, spread, place = 2 * b * size + i, (2 * b + 1) * size + i, b * size + i
            action, of_log_prob = actions[0][b * actions[1] + i], pulls[1][b]
            log_std: float = np.float64(outputs[spread])
            of_drawn = pulls[0][place] * (1 - action * action) + of_log_prob * 2 * action
            grad[mean], grad[spread] = of_drawn, 0
            if MIN_LOG_STD <= log_std <= MAX_LOG_STD:
                grad[spread] = of_drawn * exp(log_std) * noise[place] - of_log_prob
