"""The gradients of PPO's and A2C's losses for perceptrons. `algorithms/` has them in plain torch.

A batch is a table of float32 with a row per step: the observation, the action, any mask, and then
the three columns that are counted from the end. The losses are worked out on transposed copies,
with a row per quantity, so that their loops over the steps vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from seedbed.kernels.elementary import HALF_LOG_2PI, exp, log
from seedbed.kernels.intrinsics import Pointer, at, use_widest_vectors
from seedbed.kernels.jit import kernel, subroutine
from seedbed.kernels.mlp_kernels import (
    HIDDEN,
    OUTPUTS,
    SLOPES,
    Perceptrons,
    backward_pass,
    forward_pass,
    of_seed,
)
from seedbed.kernels.products import transpose
from seedbed.kernels.state import Array

f32, f64 = np.float32, np.float64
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


class _Steps(NamedTuple):
    """Arrays with a column for each step of one seed's batch."""

    given: Array
    """The table after the observation."""
    outputs: Array
    slopes: Array
    sums: Array
    """In float64."""


_LOG_PROB, _ENTROPY, _TOP, _TOTAL, _LOG_TOTAL, _PART_ENTROPY, _LOSS, _PULL = range(8)
"""The rows of `sums`. A pull is the slope of a step's loss."""


@kernel()
def _room_for_steps(batch: int, given: int, outputs: int) -> _Steps:
    arrays = np.empty((given, batch), f32), np.empty((outputs, batch), f32)
    return _Steps(*arrays, np.empty((outputs, batch), f32), np.empty((_PULL + 1, batch)))


@subroutine
def _categorical(actions: Actions, steps: _Steps) -> None:
    """The log-probability and the entropy. Their slopes go to `slopes` and replace `outputs`."""
    use_widest_vectors()
    given, logits, slopes, sums = steps
    parts, batch, start = len(actions.choices), sums.shape[1], 0
    for part in range(parts):
        end = start + actions.choices[part]
        for b in range(batch):
            sums[_TOP, b], sums[_TOTAL, b], sums[_PART_ENTROPY, b] = -math.inf, 0, 0
        for a in range(start, end):
            for b in range(batch):
                if actions.is_masked and not given[parts + a, b]:
                    logits[a, b] = IMPOSSIBLE
                sums[_TOP, b] = max(sums[_TOP, b], logits[a, b])
        for a in range(start, end):
            for b in range(batch):
                slopes[a, b] = exp(logits[a, b] - sums[_TOP, b])
                sums[_TOTAL, b] += slopes[a, b]
        for b in range(batch):
            sums[_LOG_TOTAL, b] = log(sums[_TOTAL, b])
        for a in range(start, end):
            for b in range(batch):
                slopes[a, b] *= 1 / sums[_TOTAL, b]
                logits[a, b] = logits[a, b] - sums[_TOP, b] - sums[_LOG_TOTAL, b]
                sums[_PART_ENTROPY, b] -= slopes[a, b] * logits[a, b]
        for a in range(start, end):
            for b in range(batch):
                is_taken, p, logit = a - start == given[part, b], slopes[a, b], logits[a, b]
                sums[_LOG_PROB, b] += logit * is_taken
                slopes[a, b], logits[a, b] = is_taken - p, -p * (logit + sums[_PART_ENTROPY, b])
        for b in range(batch):
            sums[_ENTROPY, b] += sums[_PART_ENTROPY, b]
        start = end


@subroutine
def _gaussian(log_std: Pointer, steps: _Steps) -> None:
    """The same, but `outputs` become the log-probability's slopes in `log_std`."""
    taken, means, slopes, sums = steps
    (size, batch), log_scale = means.shape, 0.0
    for a in range(size):
        precision = exp(-f64(log_std[a]))
        for b in range(batch):
            z = (taken[a, b] - means[a, b]) * precision
            slopes[a, b], means[a, b] = z * precision, z * z - 1
            sums[_LOG_PROB, b] += z * z
        log_scale += log_std[a] + HALF_LOG_2PI
    for b in range(batch):
        sums[_LOG_PROB, b] = -0.5 * sums[_LOG_PROB, b] - log_scale
        sums[_ENTROPY, b] = log_scale + 0.5 * size


@subroutine
def _evaluate(table: Array, seed: int, outputs: Pointer, actions: Actions, steps: _Steps) -> None:
    """Fills `steps` from a seed's batch and its actor's outputs."""
    (_, batch, width), given = table.shape, steps.given
    for column in range(len(given)):
        source = at(at(table, seed), width - len(given) + column)
        for b in range(batch):
            given[column, b] = source[b * width]
    transpose(outputs, batch, len(steps.outputs), at(steps.outputs, 0))
    for b in range(batch):
        steps.sums[_LOG_PROB, b] = steps.sums[_ENTROPY, b] = 0
    if len(actions.choices):
        _categorical(actions, steps)
    else:
        _gaussian(at(actions.log_std, seed), steps)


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
def _total(values: Pointer, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += values[i]
    return total


@subroutine
def _centre_and_scale(values: Pointer, batch: int) -> tuple[float, float]:
    total = squares = 0.0
    for b in range(batch):
        total += values[b]
    mean = total / batch
    for b in range(batch):
        squares += (values[b] - mean) * (values[b] - mean)
    return mean, 1 / (math.sqrt(squares / (batch - 1)) + 1e-8)


@kernel()
def fill_log_probs(table: Array, size: int, outputs: Array, actions: Actions) -> None:
    """`size` is an observation's, and `outputs` are the actor's."""
    seeds, batch, width = table.shape
    steps = _room_for_steps(batch, width - size, outputs.shape[2])
    for seed in range(seeds):
        _evaluate(table, seed, at(outputs, seed), actions, steps)
        for b in range(batch):
            table[seed, b, LOG_PROB] = steps.sums[_LOG_PROB, b]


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
    use_widest_vectors()
    (seeds, batch, width), size, count = table.shape, actors[1][0], actors[1][-1]
    hidden, outputs, slopes = at(work, HIDDEN), at(work, OUTPUTS), at(work, SLOPES)
    clip, value_clip, vf_coef, ent_coef, norm_adv = coefficients
    share, bonus = 1 / batch, ent_coef / batch
    steps = _room_for_steps(batch, width - size, count)
    given, other_slopes, own_slopes, sums = steps
    for seed in range(seeds):
        x, actor, critic = (at(table, seed), width), of_seed(actors, seed), of_seed(critics, seed)

        forward_pass(actor, x, batch, hidden, outputs)
        _evaluate(table, seed, outputs, actions, steps)
        centre, scale = 0.0, 1.0
        if norm_adv:
            centre, scale = _centre_and_scale(at(given, len(given) + ADVANTAGE), batch)
        for b in range(batch):
            old, advantage = f64(given[LOG_PROB, b]), (given[ADVANTAGE, b] - centre) * scale
            gain, pull = _surrogate(sums[_LOG_PROB, b], old, advantage, clip)
            sums[_LOSS, b], sums[_PULL, b] = -gain, -pull * share
        for a in range(count):
            if len(actions.choices):
                for b in range(batch):
                    own_slopes[a, b] = (
                        sums[_PULL, b] * own_slopes[a, b] - bonus * other_slopes[a, b]
                    )
            else:
                for b in range(batch):
                    own_slopes[a, b] *= sums[_PULL, b]
                    grads[2][seed, a] += sums[_PULL, b] * other_slopes[a, b] - bonus
        transpose(at(own_slopes, 0), count, batch, slopes)
        backward_pass(actor, x, batch, hidden, slopes, at(grads[0], seed), _WEIGHTS_ONLY, work)
        losses[0, seed] = _total(at(sums, _LOSS), batch) * share
        losses[2, seed] = _total(at(sums, _ENTROPY), batch) * share

        forward_pass(critic, x, batch, hidden, outputs)
        for b in range(batch):
            old = f64(given[VALUE, b])
            error, pull = _value_error(f64(outputs[b]), old, old + given[ADVANTAGE, b], value_clip)
            sums[_LOSS, b], slopes[b] = error, vf_coef * share * pull
        backward_pass(critic, x, batch, hidden, slopes, at(grads[1], seed), _WEIGHTS_ONLY, work)
        losses[1, seed] = _total(at(sums, _LOSS), batch) * share
