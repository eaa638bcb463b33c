"""Terms of policy-gradient losses, on `[seeds, batch]` tensors.

Each is defined in plain torch. On the CPU a kernel computes the same value and its slope in one
pass, since autograd's many small operations would take longer than the networks.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seedbed.kernels.jit import kernel
from seedbed.kernels.state import Array


def fusable(tensor: Tensor) -> bool:
    return tensor.is_cpu


def standardised(values: Tensor) -> Tensor:
    """Each seed's row to mean 0 and deviation 1, without gradients."""
    if fusable(values):
        return torch.from_numpy(_standardised(_array(values)))
    return (values - values.mean(1, keepdim=True)) / (values.std(1, keepdim=True) + 1e-8)


def clipped_surrogate(log_probs: Tensor, old: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's policy loss: it gains nothing from moving the probability ratio past 1 +/- `clip`."""
    if fusable(log_probs):
        fused = _surrogate(_array(log_probs), _array(old), _array(advantages), float(clip))
        return _with_slope(log_probs, *fused)
    ratio = (log_probs - old).exp()
    return -torch.minimum(advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip)).mean(1)


def value_error(values: Tensor, old: Tensor, targets: Tensor, clip: float = math.inf) -> Tensor:
    """Half the squared error; it gains nothing from moving further than `clip` from `old`."""
    if fusable(values):
        fused = _value_error(_array(values), _array(old), _array(targets), float(clip))
        return _with_slope(values, *fused)
    clipped = old + (values - old).clamp(-clip, clip)
    return 0.5 * torch.maximum((values - targets).square(), (clipped - targets).square()).mean(1)


def categorical(logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The actions' log-probabilities, and the entropies."""
    if fusable(logits):
        return _Categorical.apply(logits, actions)  # type: ignore[no-any-return, no-untyped-call]
    log_probs = logits.log_softmax(2)
    chosen = log_probs.gather(2, actions.unsqueeze(2)).squeeze(2)
    return chosen, -(log_probs.exp() * log_probs).sum(2)


def _array(tensor: Tensor) -> Array:
    return np.ascontiguousarray(tensor.detach().numpy())


class _WithSlope(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, value: Array, slope: Array) -> Tensor:
        ctx.slope = slope
        return torch.from_numpy(value)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return torch.from_numpy(ctx.slope * grad.numpy()[:, None]), None, None


def _with_slope(x: Tensor, value: Array, slope: Array) -> Tensor:
    return _WithSlope.apply(x, value, slope)  # type: ignore[no-any-return, no-untyped-call]


class _Categorical(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        ctx.actions = _array(actions)
        chosen, entropy, *ctx.softmax = _softmax(_array(logits), ctx.actions)
        ctx.entropy = entropy
        return torch.from_numpy(chosen), torch.from_numpy(entropy)

    @staticmethod
    def backward(ctx: Any, chosen_grad: Tensor, entropy_grad: Tensor) -> tuple[Tensor, None]:
        grads = _array(chosen_grad), _array(entropy_grad)
        probs, log_probs = ctx.softmax
        grad = _softmax_backward(probs, log_probs, ctx.entropy, ctx.actions, *grads)
        return torch.from_numpy(grad), None


@kernel()
def _standardised(values: Array) -> Array:
    out, batch = np.empty_like(values), values.shape[1]
    for seed in range(len(values)):
        mean = squares = 0.0
        for b in range(batch):
            mean += values[seed, b] / batch
        for b in range(batch):
            squares += (values[seed, b] - mean) ** 2
        scale = 1 / (math.sqrt(squares / (batch - 1)) + 1e-8)
        for b in range(batch):
            out[seed, b] = (values[seed, b] - mean) * scale
    return out


@kernel()
def _surrogate(log_probs: Array, old: Array, advantages: Array, clip: float) -> tuple[Array, Array]:
    seeds, batch = log_probs.shape
    loss, slope = np.zeros(seeds, np.float32), np.zeros_like(log_probs)
    for seed in range(seeds):
        for b in range(batch):
            ratio = math.exp(log_probs[seed, b] - old[seed, b])
            gain = advantages[seed, b] * ratio
            capped = advantages[seed, b] * min(max(ratio, 1 - clip), 1 + clip)
            if abs(ratio - 1) > clip and capped < gain:
                loss[seed] -= capped / batch
            else:
                loss[seed] -= gain / batch
                slope[seed, b] = -gain / batch
    return loss, slope


@kernel()
def _value_error(values: Array, old: Array, targets: Array, clip: float) -> tuple[Array, Array]:
    seeds, batch = values.shape
    loss, slope = np.zeros(seeds, np.float32), np.zeros_like(values)
    for seed in range(seeds):
        for b in range(batch):
            error, moved = values[seed, b] - targets[seed, b], values[seed, b] - old[seed, b]
            capped = old[seed, b] + math.copysign(clip, moved) - targets[seed, b]
            if abs(moved) > clip and abs(capped) > abs(error):
                loss[seed] += 0.5 * capped * capped / batch
            else:
                loss[seed] += 0.5 * error * error / batch
                slope[seed, b] = error / batch
    return loss, slope


@kernel()
def _softmax(logits: Array, actions: Array) -> tuple[Array, Array, Array, Array]:
    seeds, batch, choices = logits.shape
    chosen, entropy = np.empty((seeds, batch), np.float32), np.zeros((seeds, batch), np.float32)
    probs, log_probs = np.empty_like(logits), np.empty_like(logits)
    for seed in range(seeds):
        for b in range(batch):
            top, total = logits[seed, b, 0], np.float32(0)
            for a in range(1, choices):
                top = max(top, logits[seed, b, a])
            for a in range(choices):
                probs[seed, b, a] = math.exp(logits[seed, b, a] - top)
                total += probs[seed, b, a]
            log_total = math.log(total)
            for a in range(choices):
                probs[seed, b, a] /= total
                log_probs[seed, b, a] = logits[seed, b, a] - top - log_total
                entropy[seed, b] -= probs[seed, b, a] * log_probs[seed, b, a]
            chosen[seed, b] = log_probs[seed, b, actions[seed, b]]
    return chosen, entropy, probs, log_probs


@kernel()
def _softmax_backward(
    probs: Array,
    log_probs: Array,
    entropy: Array,
    actions: Array,
    chosen_grad: Array,
    entropy_grad: Array,
) -> Array:
    grad = np.empty_like(probs)
    for seed in range(len(probs)):
        for b in range(probs.shape[1]):
            for a in range(probs.shape[2]):
                surprise = entropy_grad[seed, b] * (log_probs[seed, b, a] + entropy[seed, b])
                grad[seed, b, a] = -probs[seed, b, a] * (chosen_grad[seed, b] + surprise)
            grad[seed, b, actions[seed, b]] += chosen_grad[seed, b]
    return grad
