"""The equations of motion of the five classic-control tasks. A state has four float64."""

import math
from typing import NamedTuple

import numpy as np

from seedbed.kernels.elementary import sin_cos
from seedbed.kernels.intrinsics import Pointer, at, next_double
from seedbed.kernels.jit import kernel, subroutine
from seedbed.kernels.state import Array

CARTPOLE, ACROBOT, MOUNTAIN_CAR, MOUNTAIN_CAR_CONTINUOUS, PENDULUM = range(5)


class Copies(NamedTuple):
    """Of one task, as a kernel needs them to play whole episodes."""

    task: int
    states: Array
    elapsed: Array
    time_limit: int
    start_range: Array
    """The low and the high end for each value that a reset draws. The others start at 0."""
    draw: int
    generators: Array
    """With `draw`, the addresses that `next_double` takes."""


@subroutine
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@subroutine
def _cartpole(state: Pointer, action: float) -> tuple[float, bool]:
    """Barto, Sutton and Anderson (1983), with Euler steps of 20 ms."""
    x, speed, angle, spin = state[0], state[1], state[2], state[3]
    pole_mass, total_mass, half_length = 0.1, 1.1, 0.5
    moment, (sin, cos) = pole_mass * half_length, sin_cos(angle)
    push = ((10.0 if action == 1 else -10.0) + moment * (spin * spin) * sin) / total_mass
    inertia = half_length * (4 / 3 - pole_mass * (cos * cos) / total_mass)
    turning = (9.8 * sin - cos * push) / inertia
    state[0] = x + 0.02 * speed
    state[1] = speed + 0.02 * (push - moment * turning * cos / total_mass)
    state[2] = angle + 0.02 * spin
    state[3] = spin + 0.02 * turning
    return 1.0, abs(state[0]) > 2.4 or abs(state[2]) > math.radians(12)


@subroutine
def _acrobot_accelerations(
    angles: tuple[float, float], spins: tuple[float, float], torque: float
) -> tuple[float, float]:
    """Sutton (1996), for links of unit mass, length and inertia with their mass at the middle."""
    (shoulder, elbow), (shoulder_spin, elbow_spin) = angles, spins
    sin, cos = sin_cos(elbow)
    whole, coupled = 3.5 + cos, 1.25 + 0.5 * cos
    lower_weight = 4.9 * sin_cos(shoulder + elbow)[0]
    swing = -sin * elbow_spin * (0.5 * elbow_spin + shoulder_spin)
    load = swing + 14.7 * sin_cos(shoulder)[0] + lower_weight
    drive = (
        torque + coupled / whole * load - 0.5 * (shoulder_spin * shoulder_spin) * sin - lower_weight
    )
    at_elbow = drive / (1.25 - coupled * coupled / whole)
    return -(coupled * at_elbow + load) / whole, at_elbow


@subroutine
def _wrapped(angle: float) -> float:
    return (angle + math.pi) % (2 * math.pi) - math.pi


@subroutine
def _acrobot(state: Pointer, action: float) -> tuple[float, bool]:
    """One fourth-order Runge-Kutta step of 200 ms."""
    a, b, da, db = state[0], state[1], state[2], state[3]
    slope = (0.0, 0.0, 0.0, 0.0)
    for ahead, weight in ((0.0, 1.0), (0.1, 2.0), (0.1, 2.0), (0.2, 1.0)):
        spins = (da + ahead * slope[2], db + ahead * slope[3])
        angles = (a + ahead * slope[0], b + ahead * slope[1])
        slope = spins + _acrobot_accelerations(angles, spins, action - 1)
        for i in range(4):
            state[i] += 0.2 / 6 * weight * slope[i]
    state[0], state[1] = _wrapped(state[0]), _wrapped(state[1])
    state[2] = _clip(state[2], -4 * math.pi, 4 * math.pi)
    state[3] = _clip(state[3], -9 * math.pi, 9 * math.pi)
    is_up = -sin_cos(state[0])[1] - sin_cos(state[0] + state[1])[1] > 1
    return (0.0 if is_up else -1.0), is_up


@subroutine
def _drive_car(state: Pointer, push: float, goal: float) -> bool:
    """Moore (1990)."""
    speed = _clip(state[1] + (push - 0.0025 * sin_cos(3 * state[0])[1]), -0.07, 0.07)
    position = _clip(state[0] + speed, -1.2, 0.6)
    if position == -1.2 and speed < 0:
        speed = 0.0
    state[0], state[1] = position, speed
    return position >= goal and speed >= 0


@subroutine
def _pendulum(state: Pointer, action: float) -> tuple[float, bool]:
    angle, spin, torque = state[0], state[1], _clip(action, -2.0, 2.0)
    state[1] = _clip(spin + (15 * sin_cos(angle)[0] + 3 * torque) * 0.05, -8.0, 8.0)
    state[0] = angle + state[1] * 0.05
    tilt = _wrapped(angle)
    return -(tilt * tilt + 0.1 * spin * spin + 0.001 * torque * torque), False


@subroutine
def advance(task: int, state: Pointer, action: float) -> tuple[float, bool]:
    """The reward, and whether the task has ended."""
    if task == CARTPOLE:
        return _cartpole(state, action)
    if task == ACROBOT:
        return _acrobot(state, action)
    if task == PENDULUM:
        return _pendulum(state, action)
    if task == MOUNTAIN_CAR:
        return -1.0, _drive_car(state, (action - 1) * 0.001, 0.5)
    force = _clip(action, -1.0, 1.0)
    ended = _drive_car(state, force * 0.0015, 0.45)
    return (100.0 if ended else 0.0) - 0.1 * force * force, ended


@subroutine
def observe(task: int, state: Pointer, out: Pointer, size: int) -> None:
    angles = 2 if task == ACROBOT else 1 if task == PENDULUM else 0
    for i in range(angles):
        out[2 * i + 1], out[2 * i] = sin_cos(state[i])
    for i in range(2 * angles, size):
        out[i] = state[i - angles]


@subroutine
def restart(copies: Copies, copy: int) -> None:
    """It draws as `Generator.uniform` does."""
    state, ends = at(copies.states, copy), copies.start_range
    for i in range(4):
        state[i] = 0
        if i < len(ends):
            share = next_double(copies.draw, copies.generators[copy])
            start = ends[i, 0] + (ends[i, 1] - ends[i, 0]) * share
            state[i] = float(np.float32(start)) if copies.task == ACROBOT else start
    copies.elapsed[copy] = 0


@kernel()
def reset(copies: Copies, copy: int, observation: Array) -> None:
    restart(copies, copy)
    observe(copies.task, at(copies.states, copy), at(observation, 0), len(observation))


@kernel()
def step(
    copies: Copies, actions: Array, running: Array, outcome: tuple[Array, Array, Array, Array]
) -> None:
    observations, rewards, terminated, truncated = outcome
    for copy in range(len(running)):
        if running[copy]:
            state = at(copies.states, copy)
            rewards[copy], terminated[copy] = advance(copies.task, state, actions[copy])
            observe(copies.task, state, at(observations, copy), observations.shape[1])
            copies.elapsed[copy] += 1
            truncated[copy] = copies.elapsed[copy] >= copies.time_limit
