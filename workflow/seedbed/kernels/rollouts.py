"""A perceptron acting in the classic-control envs for many steps, with no return to Python."""

import math
from typing import NamedTuple

import numpy as np

from seedbed.kernels.classic_control import Copies, advance, observe, restart
from seedbed.kernels.intrinsics import at, nanoseconds
from seedbed.kernels.jit import kernel
from seedbed.kernels.mlp_kernels import (
    HIDDEN,
    OUTPUTS,
    Perceptrons,
    copy_floats,
    forward_pass,
    of_seed,
    workspace,
)
from seedbed.kernels.networks import MLP
from seedbed.kernels.normalisers import RunningMoments, include, standardise_in_place
from seedbed.kernels.state import Array

_NO_MOMENTS = (np.empty((0, 0)), np.empty((0, 0)), 0)


class Played(NamedTuple):
    """As `[seeds, steps, envs, ...]`. A seed stops at an action that is not finite."""

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    terminated: Array
    ended: Array
    seconds: Array
    """In the network, and in the envs."""


def can_standardise(moments: RunningMoments | None) -> bool:
    return moments is None or (type(moments) is RunningMoments and moments.exempt is None)


def play(
    copies: Copies,
    network: MLP,
    noise: Array,
    moments: RunningMoments | None,
    observations: Array,
    active: Array,
) -> Played:
    """Moves `copies`, `moments` and `observations` on, by a step for each of `noise`.

    The action is the sum of output and noise or, with several outputs, the place of the highest.
    """
    (seeds, envs, size), steps = observations.shape, len(noise)
    shape = (seeds, steps, envs)
    seen, following = np.zeros((2, *shape, size), np.float32)
    terminated, ended = np.zeros((2, *shape), np.bool_)
    actions, rewards = np.zeros(shape, np.float32), np.zeros(shape)
    played = Played(seen, actions, rewards, following, terminated, ended, np.zeros(2))
    statistics = (moments.mean, moments.variance, moments.count) if moments else _NO_MOMENTS
    actor = (network.for_kernels(), np.ascontiguousarray(noise), statistics)
    _play(copies, *actor, observations, active, played, workspace(network.sizes, envs))
    if moments:
        moments.count += steps * envs
    return played


@kernel()
def _play(
    copies: Copies,
    networks: Perceptrons,
    noise: Array,
    statistics: tuple[Array, Array, int],
    observations: Array,
    active: Array,
    played: Played,
    work: Array,
) -> None:
    (steps, seeds, envs, choices), size = noise.shape, observations.shape[2]
    outputs, standardises = at(work, OUTPUTS), len(statistics[0]) > 0
    for seed in range(seeds):
        mean, variance = at(statistics[0], seed), at(statistics[1], seed)
        latest, is_finite, clock = at(observations, seed), active[seed], nanoseconds()
        for step in range(steps):
            if not is_finite:
                break
            seen = at(at(played.observations, seed), step * envs * size)
            copy_floats(latest, seen, envs * size)
            if standardises:
                for env in range(envs):
                    count = statistics[2] + step * envs + env
                    for i in range(size):
                        include(mean, variance, i, count, np.float64(seen[env * size + i]))
                for env in range(envs):
                    standardise_in_place(mean, variance, at(seen, env * size), size)
            forward_pass(of_seed(networks, seed), (seen, size), envs, at(work, HIDDEN), outputs)
            for env in range(envs):
                sums, best = at(outputs, env * choices), 0
                for choice in range(choices):
                    sums[choice] += noise[step, seed, env, choice]
                    best = choice if sums[choice] > sums[best] else best
                played.actions[seed, step, env] = best if choices > 1 else sums[0]
                is_finite &= math.isfinite(played.actions[seed, step, env])
            chosen = nanoseconds()
            played.seconds[0] += 1e-9 * (chosen - clock)

            for env in range(envs if is_finite else 0):
                copy, place = seed * envs + env, (seed, step, env)
                state, now = at(copies.states, copy), at(latest, env * size)
                reward, is_over = advance(copies.task, state, np.float64(played.actions[place]))
                played.rewards[place], played.terminated[place] = reward, is_over
                observe(copies.task, state, now, size)
                following = at(at(played.next_observations, seed), (step * envs + env) * size)
                copy_floats(now, following, size)
                if standardises:
                    standardise_in_place(mean, variance, following, size)
                copies.elapsed[copy] += 1
                if is_over or copies.elapsed[copy] >= copies.time_limit:
                    played.ended[place] = True
                    restart(copies, copy)
                    observe(copies.task, state, now, size)
            clock = nanoseconds()
            played.seconds[1] += 1e-9 * (clock - chosen)


def scores_so_far(running: Array, rewards: Array, ended: Array) -> Array:
    """Each episode's sum up to each step. `running` holds those from before, and is moved on."""
    sums = rewards.copy()
    _accumulate(running, sums, ended)
    return sums


@kernel()
def _accumulate(running: Array, sums: Array, ended: Array) -> None:
    for seed in range(len(sums)):
        for step in range(sums.shape[1]):
            for env in range(sums.shape[2]):
                sums[seed, step, env] += running[seed, env]
                running[seed, env] = 0 if ended[seed, step, env] else sums[seed, step, env]
