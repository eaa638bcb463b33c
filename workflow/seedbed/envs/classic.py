"""The five classic-control tasks, stepped all at once from their equations of motion."""

import math
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from seedbed.envs.base import Envs, Outcome, Spaces
from seedbed.kernels.jit import kernel
from seedbed.kernels.state import Array

CARTPOLE, ACROBOT, MOUNTAIN_CAR, MOUNTAIN_CAR_CONTINUOUS, PENDULUM = range(5)


class _Task(NamedTuple):
    code: int
    start_low: Any
    start_high: Any
    drawn: int
    """How many of the state's leading values a reset draws; the others start at 0."""
    start_type: type = np.float64


TASKS = {
    "CartPole-v1": _Task(CARTPOLE, -0.05, 0.05, 4),
    "Acrobot-v1": _Task(ACROBOT, -0.1, 0.1, 4, np.float32),
    "MountainCar-v0": _Task(MOUNTAIN_CAR, -0.6, -0.4, 1),
    "MountainCarContinuous-v0": _Task(MOUNTAIN_CAR_CONTINUOUS, -0.6, -0.4, 1),
    "Pendulum-v1": _Task(PENDULUM, (-math.pi, -1.0), (math.pi, 1.0), 2),
}


class ClassicEnvs(Envs):
    """Given the same seed, a copy starts its episodes where Gymnasium's env does."""

    def __init__(self, env_id: str, copies: int) -> None:
        super().__init__()
        with gymnasium.make(env_id) as env:
            self.spaces = Spaces(env.observation_space, env.action_space)
        self.time_limit = gymnasium.spec(env_id).max_episode_steps
        self._task = TASKS[env_id]
        self._width = self.spaces.observation_size
        self._states = np.zeros((copies, 4))
        self._elapsed = np.zeros(copies, np.int64)
        self._generators: dict[int, np.random.Generator] = {}

    def reset(self, copy: int, seed: int | None = None) -> Array:
        if seed is not None:
            self._generators[copy] = np.random.default_rng(seed)
        task, state = self._task, self._states[copy]
        start = self._generators[copy].uniform(task.start_low, task.start_high, task.drawn)
        state[:] = 0
        state[: task.drawn] = start.astype(task.start_type)
        self._elapsed[copy] = 0
        observation = np.empty(self._width, np.float32)
        _observe(task.code, state, observation)
        return observation

    def step(self, actions: Array, running: Array) -> Outcome:
        forces = actions.astype(np.float64).ravel()
        limit = self.time_limit or 0
        observations, rewards, terminated, truncated = _step(
            self._task.code, self._states, self._elapsed, limit, forces, running, self._width
        )
        return Outcome(observations, rewards, rewards, terminated, truncated)

    def infos(self) -> list[dict[str, Any]]:
        return [{} for _ in self._states]

    def call(self, copy: int, name: str, *arguments: Any) -> Any:
        raise AttributeError(f"a batched env has no '{name}'; set `backend: gymnasium`")

    def save(self, copy: int) -> Any:
        return self._states[copy].copy(), self._elapsed[copy], self._generators[copy]

    def restore(self, copy: int, state: Any) -> bool:
        self._states[copy], self._elapsed[copy], self._generators[copy] = state
        return True

    def close(self) -> None:
        pass


@kernel()
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel()
def _cartpole(state: Array, action: float) -> tuple[float, bool]:
    """Barto, Sutton and Anderson (1983), with Euler steps of 20 ms."""
    x, speed, angle, spin = state
    pole_mass, total_mass, half_length = 0.1, 1.1, 0.5
    moment, sin, cos = pole_mass * half_length, math.sin(angle), math.cos(angle)
    push = ((10.0 if action == 1 else -10.0) + moment * (spin * spin) * sin) / total_mass
    inertia = half_length * (4 / 3 - pole_mass * (cos * cos) / total_mass)
    turning = (9.8 * sin - cos * push) / inertia
    state[0] = x + 0.02 * speed
    state[1] = speed + 0.02 * (push - moment * turning * cos / total_mass)
    state[2] = angle + 0.02 * spin
    state[3] = spin + 0.02 * turning
    return 1.0, abs(state[0]) > 2.4 or abs(state[2]) > math.radians(12)


@kernel()
def _acrobot_accelerations(
    shoulder: float, elbow: float, shoulder_spin: float, elbow_spin: float, torque: float
) -> tuple[float, float]:
    """Sutton (1996), for links of unit mass, length and inertia with their mass at the middle."""
    sin, cos = math.sin(elbow), math.cos(elbow)
    whole, coupled = 3.5 + cos, 1.25 + 0.5 * cos
    lower_weight = 4.9 * math.sin(shoulder + elbow)
    swing = -sin * elbow_spin * (0.5 * elbow_spin + shoulder_spin)
    load = swing + 14.7 * math.sin(shoulder) + lower_weight
    drive = torque + coupled / whole * load - 0.5 * shoulder_spin**2 * sin - lower_weight
    at_elbow = drive / (1.25 - coupled**2 / whole)
    return -(coupled * at_elbow + load) / whole, at_elbow


@kernel()
def _wrapped(angle: float) -> float:
    return (angle + math.pi) % (2 * math.pi) - math.pi


@kernel()
def _acrobot(state: Array, action: float) -> tuple[float, bool]:
    """One fourth-order Runge-Kutta step of 200 ms."""
    a, b, da, db = state
    slope = (0.0, 0.0, 0.0, 0.0)
    for ahead, weight in ((0.0, 1.0), (0.1, 2.0), (0.1, 2.0), (0.2, 1.0)):
        spins = (da + ahead * slope[2], db + ahead * slope[3])
        angles = (a + ahead * slope[0], b + ahead * slope[1])
        slope = spins + _acrobot_accelerations(*angles, *spins, action - 1)
        for i in range(4):
            state[i] += 0.2 / 6 * weight * slope[i]
    state[0], state[1] = _wrapped(state[0]), _wrapped(state[1])
    state[2] = _clip(state[2], -4 * math.pi, 4 * math.pi)
    state[3] = _clip(state[3], -9 * math.pi, 9 * math.pi)
    is_up = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1
    return (0.0 if is_up else -1.0), is_up


@kernel()
def _drive_car(state: Array, push: float, goal: float) -> bool:
    """Moore (1990)."""
    speed = _clip(state[1] + (push - 0.0025 * math.cos(3 * state[0])), -0.07, 0.07)
    position = _clip(state[0] + speed, -1.2, 0.6)
    if position == -1.2 and speed < 0:
        speed = 0.0
    state[0], state[1] = position, speed
    return position >= goal and speed >= 0


@kernel()
def _pendulum(state: Array, action: float) -> tuple[float, bool]:
    angle, spin, torque = state[0], state[1], _clip(action, -2.0, 2.0)
    state[1] = _clip(spin + (15 * math.sin(angle) + 3 * torque) * 0.05, -8.0, 8.0)
    state[0] = angle + state[1] * 0.05
    return -(_wrapped(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2), False


@kernel()
def _observe(task: int, state: Array, out: Array) -> None:
    angles = 2 if task == ACROBOT else 1 if task == PENDULUM else 0
    for i in range(angles):
        out[2 * i], out[2 * i + 1] = math.cos(state[i]), math.sin(state[i])
    for i in range(2 * angles, len(out)):
        out[i] = state[i - angles]


@kernel()
def _step(
    task: int, states: Array, elapsed: Array, limit: int, actions: Array, running: Array, width: int
) -> tuple[Array, Array, Array, Array]:
    copies = len(states)
    observations, rewards = np.zeros((copies, width), np.float32), np.zeros(copies)
    terminated, truncated = np.zeros(copies, np.bool_), np.zeros(copies, np.bool_)
    for copy in range(copies):
        if not running[copy]:
            continue
        state, action = states[copy], actions[copy]
        if task == CARTPOLE:
            reward, ended = _cartpole(state, action)
        elif task == ACROBOT:
            reward, ended = _acrobot(state, action)
        elif task == PENDULUM:
            reward, ended = _pendulum(state, action)
        elif task == MOUNTAIN_CAR:
            reward, ended = -1.0, _drive_car(state, (action - 1) * 0.001, 0.5)
        else:
            force = _clip(action, -1.0, 1.0)
            ended = _drive_car(state, force * 0.0015, 0.45)
            reward = (100.0 if ended else 0.0) - 0.1 * force**2
        _observe(task, state, observations[copy])
        elapsed[copy] += 1
        rewards[copy], terminated[copy], truncated[copy] = reward, ended, elapsed[copy] >= limit
    return observations, rewards, terminated, truncated
