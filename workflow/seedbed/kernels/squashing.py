"""SAC's policy: a Gaussian squashed by tanh. On the CPU, kernels give the same bits anywhere."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seedbed.kernels import objectives
from seedbed.kernels.elementary import HALF_LOG_2PI, exp, log
from seedbed.kernels.jit import kernel
from seedbed.kernels.state import Array

MIN_LOG_STD, MAX_LOG_STD = -20.0, 2.0


def squashed_gaussian(outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Actions between -1 and 1 and their log-densities, from means followed by log-deviations."""
    if objectives.fusable(outputs):
        return _Squashed.apply(outputs, noise)  # type: ignore[no-any-return, no-untyped-call]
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
        return torch.from_numpy(squash_gradient(outputs, noise, ctx.actions, *grads)), None


def squash(outputs: Array, noise: Array) -> tuple[Array, Array]:
    """`squashed_gaussian` on arrays."""
    actions, log_probs = np.empty_like(noise), np.zeros(noise.shape[:2], np.float32)
    _forward(outputs, noise, actions, log_probs)
    return actions, log_probs


def squash_gradient(
    outputs: Array, noise: Array, actions: Array, action_grad: Array, log_prob_grad: Array
) -> Array:
    grad = np.zeros_like(outputs)
    _backward(outputs, noise, actions, action_grad, log_prob_grad, grad)
    return grad


@kernel()
def _forward(outputs: Array, noise: Array, actions: Array, log_probs: Array) -> None:
    seeds, batch, size = noise.shape
    for seed, b, i in np.ndindex(seeds, batch, size):
        log_std: float = np.float64(outputs[seed, b, size + i])
        z = noise[seed, b, i]
        log_std = MIN_LOG_STD if log_std < MIN_LOG_STD else log_std
        log_std = MAX_LOG_STD if log_std > MAX_LOG_STD else log_std
        drawn = outputs[seed, b, i] + exp(log_std) * z
        tail = exp(-2 * math.fabs(drawn))
        actions[seed, b, i] = math.copysign((1 - tail) / (1 + tail), drawn)
        log_slope = 2 * (log(2 / (1 + tail)) - abs(drawn))
        log_probs[seed, b] -= 0.5 * z * z + HALF_LOG_2PI + log_std + log_slope


@kernel()
def _backward(
    outputs: Array,
    noise: Array,
    actions: Array,
    action_grad: Array,
    log_prob_grad: Array,
    grad: Array,
) -> None:
    size = noise.shape[2]
    for seed, b, i in np.ndindex(noise.shape):
        action = actions[seed, b, i]
        log_std: float = np.float64(outputs[seed, b, size + i])
        of_log_prob = log_prob_grad[seed, b]
        of_drawn = action_grad[seed, b, i] * (1 - action * action) + of_log_prob * 2 * action
        grad[seed, b, i] = of_drawn
        if MIN_LOG_STD <= log_std <= MAX_LOG_STD:
            grad[seed, b, size + i] = of_drawn * exp(log_std) * noise[seed, b, i] - of_log_prob
