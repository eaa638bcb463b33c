"""The gradients of SAC's losses for perceptrons. `algorithms/sac.py` has them in plain torch."""

from collections.abc import Sequence

import numpy as np

from seedbed.kernels.intrinsics import Pointer, at
from seedbed.kernels.jit import kernel, subroutine
from seedbed.kernels.mlp_kernels import (
    HIDDEN,
    MORE_HIDDEN,
    OUTPUTS,
    SLOPES,
    Perceptron,
    Perceptrons,
    backward_pass,
    copy_floats,
    forward_pass,
    of_seed,
    workspace_for_all,
)
from seedbed.kernels.networks import MLP
from seedbed.kernels.squashing import squash_rows, squash_slopes
from seedbed.kernels.state import Array

f32 = np.float32
Pair = tuple[Perceptrons, ...]
_TYPES = (f32, f32, f32, f32, np.bool_)


class Update:
    """One update's batch and networks. The actions lie between -1 and 1."""

    def __init__(
        self,
        actor: MLP,
        critics: Sequence[MLP],
        targets: Sequence[MLP],
        transitions: Sequence[Array],
        alpha: Array,
    ) -> None:
        self.actor, self.critics, self.targets = actor, critics, targets
        self.transitions: tuple[Array, ...] = tuple(map(np.ascontiguousarray, transitions, _TYPES))
        self.rows = rows = (len(actor.weights), transitions[0].shape[1])
        self.alpha = np.ascontiguousarray(alpha, f32).reshape(rows[0])
        size, count = actor.sizes[0], actor.sizes[-1] // 2
        shapes = [column.shape for column in self.transitions]
        ends = {(len(q.weights), q.sizes[0], q.sizes[-1]) for q in (*critics, *targets)}
        expected = [(*rows, size), (*rows, count), rows, (*rows, size), rows]
        if shapes != expected or ends != {(rows[0], size + count, 1)}:
            raise ValueError(f"transitions of {shapes} do not fit the actor and the critics")
        self.work = workspace_for_all([x.sizes for x in (actor, *critics, *targets)], rows[1])

    def of_critics(self, noise: Array, gamma: float) -> tuple[tuple[Array, ...], Array]:
        """Their gradients, and their errors as `[critics, seeds, batch]`."""
        critics, targets = _for_kernels(self.critics), _for_kernels(self.targets)
        grads = tuple(np.empty_like(weights) for weights, *_ in critics)
        errors, given = np.empty((2, *self.rows), f32), (self.transitions, noise, self.alpha)
        networks = (self.actor.for_kernels(), critics, targets)
        _critic_gradients(*networks, *given, f32(gamma), grads, errors, self.work)
        return grads, errors

    def of_actor(self, noise: Array) -> tuple[Array, Array, Array]:
        """Its gradient, and the log-densities and values of the actions that it drew."""
        actors, critics = self.actor.for_kernels(), _for_kernels(self.critics)
        grad, drawn = np.empty_like(actors[0]), np.empty((2, *self.rows), f32)
        given = (self.transitions[0], noise, self.alpha)
        _actor_gradient(actors, critics, *given, grad, drawn[0], drawn[1], self.work)
        return grad, drawn[0], drawn[1]


def _for_kernels(networks: Sequence[MLP]) -> Pair:
    return tuple(network.for_kernels() for network in networks)


@subroutine
def _put_columns(source: Pointer, count: int, start: int, target: Array) -> None:
    for b in range(len(target)):
        copy_floats(at(source, b * count), at(at(target, b), start), count)


@subroutine
def _act(
    actor: Perceptron, seen: Pointer, noise: Pointer, inputs: Array, log_probs: Pointer, work: Array
) -> None:
    """Fills the critics' `inputs` with what was seen and the actions drawn for it."""
    (batch, width), size = inputs.shape, actor[1][0]
    _put_columns(seen, size, 0, inputs)
    forward_pass(actor, (seen, size), batch, at(work, HIDDEN), at(work, OUTPUTS))
    actions = (at(at(inputs, 0), size), width)
    squash_rows(at(work, OUTPUTS), noise, batch, width - size, actions, log_probs)


@kernel()
def _critic_gradients(
    actors: Perceptrons,
    critics: Pair,
    targets: Pair,
    transitions: tuple[Array, ...],
    noise: Array,
    alpha: Array,
    gamma: np.float32,
    grads: tuple[Array, ...],
    errors: Array,
    work: Array,
) -> None:
    observations, actions, rewards, following, terminated = transitions
    (seeds, batch, size), count = observations.shape, actions.shape[2]
    inputs, values = np.empty((batch, size + count), f32), np.empty((2, batch), f32)
    log_probs, goals = np.empty(batch, f32), np.empty(batch, f32)
    x, hidden, slopes = (at(inputs, 0), size + count), at(work, HIDDEN), at(work, SLOPES)
    for seed in range(seeds):
        actor = of_seed(actors, seed)
        _act(actor, at(following, seed), at(noise, seed), inputs, at(log_probs, 0), work)
        for i in range(2):
            forward_pass(of_seed(targets[i], seed), x, batch, hidden, at(values, i))
        for b in range(batch):
            future = np.minimum(values[0, b], values[1, b]) - alpha[seed] * log_probs[b]
            goals[b] = rewards[seed, b] + gamma * (f32(0) if terminated[seed, b] else future)
        _put_columns(at(observations, seed), size, 0, inputs)
        _put_columns(at(actions, seed), count, size, inputs)
        for i in range(2):
            critic = of_seed(critics[i], seed)
            forward_pass(critic, x, batch, hidden, at(values, i))
            for b in range(batch):
                errors[i, seed, b] = values[i, b] - goals[b]
                slopes[b] = errors[i, seed, b] * f32(2 / batch)
            backward_pass(critic, x, batch, hidden, slopes, at(grads[i], seed), (True, False), work)


@subroutine
def _keep_rows(network: Perceptron, hidden: Pointer, rows: Array, count: int) -> None:
    """Leaves `hidden` as after a pass of only the first `count` of `rows`, which ascend."""
    source = target = hidden
    for layer in range(1, network[2] - 1):
        size = network[1][layer]
        for i in range(count):
            copy_floats(at(source, rows[i] * size), at(target, i * size), size)
        source, target = at(source, len(rows) * size), at(target, count * size)


@kernel()
def _actor_gradient(
    actors: Perceptrons,
    critics: Pair,
    observations: Array,
    noise: Array,
    alpha: Array,
    grad: Array,
    log_probs: Array,
    lowest: Array,
    work: Array,
) -> None:
    (seeds, batch, size), count = observations.shape, noise.shape[2]
    inputs, values = np.empty((batch, size + count), f32), np.empty((2, batch), f32)
    of_actions, of_log_probs = np.empty((batch, count), f32), np.empty(batch, f32)
    x, rows, slopes = (at(inputs, 0), size + count), np.empty(batch, np.int64), at(work, SLOPES)
    for seed in range(seeds):
        actor, seen, own_noise = of_seed(actors, seed), at(observations, seed), at(noise, seed)
        _act(actor, seen, own_noise, inputs, at(log_probs, seed), work)
        for i in range(2):
            hidden = at(work, MORE_HIDDEN + i)
            forward_pass(of_seed(critics[i], seed), x, batch, hidden, at(values, i))
        for b in range(batch):
            lowest[seed, b] = np.minimum(values[0, b], values[1, b])
            slopes[b], of_log_probs[b] = -1 / batch, alpha[seed] / f32(batch)
        for i in range(2):
            # Each row's gradient passes through only the critic that values it lower.
            critic, hidden, used = of_seed(critics[i], seed), at(work, MORE_HIDDEN + i), 0
            for b in range(batch):
                rows[used] = b
                used += (values[0, b] <= values[1, b]) == (i == 0)
            _keep_rows(critic, hidden, rows, used)
            found = backward_pass(critic, x, used, hidden, slopes, slopes, (False, True), work)
            for row in range(used):
                copy_floats(at(found, row * x[1] + size), at(of_actions, rows[row]), count)
        actions, pulls = (at(x[0], size), x[1]), (at(of_actions, 0), at(of_log_probs, 0))
        squash_slopes(at(work, OUTPUTS), own_noise, batch, count, actions, pulls, slopes)
        hidden = at(work, HIDDEN)
        backward_pass(
            actor, (seen, size), batch, hidden, slopes, at(grad, seed), (True, False), work
        )
