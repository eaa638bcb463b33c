"""The gradients of PPO's and A2C's losses for perceptrons. `algorithms/` has them in plain torch.

A batch is a table of float32 with a row per step: the observation, the action, any mask, and then
the three columns that are counted from the end.
"""

import math
from typing import NamedTuple

import numpy as np

from seedbed.kernels.elementary import HALF_LOG_2PI, exp, log
from seedbed.kernels.intrinsics import Pointer, at
from seedbed.kernels.jit import kernel, subroutine
from seedbed.kernels.mlp_kernels import (
    HIDDEN,
    OUTPUTS,
    SLOPES,
    SPARE,
    Perceptrons,
    backward_pass,
    forward_pass,
    of_seed,
)
from seedbed.kernels.state import Array

f64 = np.float64
LOG_PROB, ADVANTAGE, VALUE = -3, -2, -1
IMPOSSIBLE = -1e9
"""The logit of an illegal choice. With minus infinity, the entropy would be NaN."""
_WEIGHTS_ONLY = (True, False)


class Actions(NamedTuple):
    """How the actor's outputs are read."""

    choices: Array
    """For each part of a discrete action. Empty for a Gaussian."""
    is_masked: bool
    log_std: Array


class Coefficients(NamedTuple):
    clip: float
    """Of PPO's probability ratio. 0 gives the plain policy gradient."""
    value_clip: float
    vf_coef: float
    ent_coef: float
    norm_adv: bool


@subroutine
def _categorical(
    actions: Actions, taken: Pointer, logits: Pointer, slopes: Pointer
) -> tuple[float, float]:
    """The log-probability and the entropy. Their slopes go to `slopes` and replace `logits`."""
    log_prob = entropy = 0.0
    legal = at(taken, len(actions.choices))
    for part in range(len(actions.choices)):
        count, top, total, own_entropy = actions.choices[part], -math.inf, 0.0, 0.0
        for a in range(count):
            if actions.is_masked and not legal[a]:
                logits[a] = IMPOSSIBLE
            top = max(top, logits[a])
        for a in range(count):
            slopes[a] = exp(logits[a] - top)
            total += slopes[a]
        log_total, share = log(total), 1 / total
        for a in range(count):
            slopes[a] *= share
            logits[a] = logits[a] - top - log_total
            own_entropy -= slopes[a] * logits[a]
        for a in range(count):
            is_taken, p = a == taken[part], slopes[a]
            log_prob += logits[a] * is_taken
            slopes[a], logits[a] = is_taken - p, -p * (logits[a] + own_entropy)
        entropy += own_entropy
        logits, slopes, legal = at(logits, count), at(slopes, count), at(legal, count)
    return log_prob, entropy


@subroutine
def _gaussian(
    log_std: Pointer, size: int, taken: Pointer, means: Pointer, slopes: Pointer
) -> tuple[float, float]:
    """The same, but `means` become the log-probability's slopes in `log_std`."""
    log_scale = squares = 0.0
    for a in range(size):
        precision = exp(-f64(log_std[a]))
        z = (taken[a] - means[a]) * precision
        slopes[a], means[a] = z * precision, z * z - 1
        squares += z * z
        log_scale += log_std[a] + HALF_LOG_2PI
    return -0.5 * squares - log_scale, log_scale + 0.5 * size


@subroutine
def _surrogate(log_prob: float, old: float, advantage: float, clip: float) -> tuple[float, float]:
    """What a step gains, and the slope of that in its log-probability."""
    if not clip:
        return advantage * log_prob, advantage
    ratio = exp(log_prob - old)
    gain, capped = advantage * ratio, advantage * (1 + math.copysign(clip, ratio - 1))
    return (capped, 0.0) if abs(ratio - 1) > clip and capped < gain else (gain, gain)


@subroutine
def _value_error(value: float, old: float, target: float, clip: float) -> tuple[float, float]:
    """Half the squared error, and its slope."""
    error, capped = value - target, old + math.copysign(clip, value - old) - target
    if abs(value - old) > clip and abs(capped) > abs(error):
        return 0.5 * capped * capped, 0.0
    return 0.5 * error * error, error


@subroutine
def _centre_and_scale(column: Pointer, stride: int, batch: int) -> tuple[float, float]:
    total = squares = 0.0
    for b in range(batch):
        total += column[b * stride]
    mean = total / batch
    for b in range(batch):
        squares += (column[b * stride] - mean) * (column[b * stride] - mean)
    return mean, 1 / (math.sqrt(squares / (batch - 1)) + 1e-8)


@kernel()
def fill_log_probs(table: Array, size: int, outputs: Array, actions: Actions, work: Array) -> None:
    """`size` is an observation's. It overwrites the actor's `outputs`."""
    (seeds, batch, width), count, slopes = table.shape, outputs.shape[2], at(work, SPARE)
    for seed in range(seeds):
        for b in range(batch):
            taken, own = at(at(table, seed), b * width + size), at(at(outputs, seed), b * count)
            if len(actions.choices):
                log_prob, _ = _categorical(actions, taken, own, slopes)
            else:
                log_prob, _ = _gaussian(at(actions.log_std, seed), count, taken, own, slopes)
            table[seed, b, LOG_PROB] = log_prob


@kernel()
def gradients(
    table: Array,
    actors: Perceptrons,
    critics: Perceptrons,
    actions: Actions,
    coefficients: Coefficients,
    grads: tuple[Array, Array, Array],
    losses: Array,
    work: Array,
) -> None:
    """Fills `grads` of actor, critic and `log_std`, and `losses` of policy, value and entropy.

    The last of `grads` starts as zeros.
    """
    (seeds, batch, width), size, count = table.shape, actors[1][0], actors[1][-1]
    hidden, outputs, slopes = at(work, HIDDEN), at(work, OUTPUTS), at(work, SLOPES)
    clip, value_clip, vf_coef, ent_coef, norm_adv = coefficients
    share, bonus = 1 / batch, ent_coef / batch
    for seed in range(seeds):
        rows, actor, critic = at(table, seed), of_seed(actors, seed), of_seed(critics, seed)
        x, centre, scale, gains, errors, entropies = (rows, width), 0.0, 1.0, 0.0, 0.0, 0.0
        if norm_adv:
            centre, scale = _centre_and_scale(at(rows, width + ADVANTAGE), width, batch)

        forward_pass(actor, x, batch, hidden, outputs)
        for b in range(batch):
            taken, end = at(rows, b * width + size), at(rows, (b + 1) * width)
            own, slope = at(outputs, b * count), at(slopes, b * count)
            if len(actions.choices):
                log_prob, entropy = _categorical(actions, taken, own, slope)
            else:
                log_prob, entropy = _gaussian(at(actions.log_std, seed), count, taken, own, slope)
            advantage = (end[ADVANTAGE] - centre) * scale
            gain, pull = _surrogate(log_prob, f64(end[LOG_PROB]), advantage, clip)
            gains, entropies = gains + gain, entropies + entropy
            for a in range(count):
                if len(actions.choices):
                    slope[a] = -pull * share * slope[a] - bonus * own[a]
                else:
                    slope[a] *= -pull * share
                    grads[2][seed, a] -= pull * share * own[a] + bonus
        backward_pass(actor, x, batch, hidden, slopes, at(grads[0], seed), _WEIGHTS_ONLY, work)

        forward_pass(critic, x, batch, hidden, outputs)
        for b in range(batch):
            end = at(rows, (b + 1) * width)
            old = f64(end[VALUE])
            error, pull = _value_error(f64(outputs[b]), old, old + end[ADVANTAGE], value_clip)
            errors, slopes[b] = errors + error, vf_coef * share * pull
        backward_pass(critic, x, batch, hidden, slopes, at(grads[1], seed), _WEIGHTS_ONLY, work)
        losses[0, seed], losses[1, seed] = -gains * share, errors * share
        losses[2, seed] = entropies * share
