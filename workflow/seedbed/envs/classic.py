"""The five classic-control tasks, stepped all at once from their equations of motion."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from seedbed.envs.base import Envs, Outcome, Spaces
from seedbed.kernels import classic_control as physics
from seedbed.kernels.state import Array

TASKS = {
    "CartPole-v1": (physics.CARTPOLE, [(-0.05, 0.05)] * 4),
    "Acrobot-v1": (physics.ACROBOT, [(-0.1, 0.1)] * 4),
    "MountainCar-v0": (physics.MOUNTAIN_CAR, [(-0.6, -0.4)]),
    "MountainCarContinuous-v0": (physics.MOUNTAIN_CAR_CONTINUOUS, [(-0.6, -0.4)]),
    "Pendulum-v1": (physics.PENDULUM, [(-math.pi, math.pi), (-1.0, 1.0)]),
}
"""Each one's code, and the ranges that its first state is drawn from."""
_DRAW = ctypes.cast(np.random.PCG64(0).ctypes.next_double, ctypes.c_void_p).value or 0


class ClassicEnvs(Envs):
    """Given the same seed, a copy starts its episodes where Gymnasium's env does."""

    def __init__(self, env_id: str, copies: int) -> None:
        super().__init__()
        with gymnasium.make(env_id) as env:
            self.spaces = Spaces(env.observation_space, env.action_space)
        self.time_limit = gymnasium.spec(env_id).max_episode_steps
        self._width = self.spaces.observation_size
        self._states = np.zeros((copies, 4))
        self._elapsed = np.zeros(copies, np.int64)
        self._generators: dict[int, np.random.Generator] = {}
        task, start_range = TASKS[env_id]
        motion = (task, self._states, self._elapsed, self.time_limit or 0)
        self.copies = physics.Copies(
            *motion, np.array(start_range), _DRAW, np.zeros(copies, np.int64)
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy of this object has its generators at other addresses."""
        vars(self).update(state)
        self.copies = self.copies._replace(draw=_DRAW)
        for copy, generator in self._generators.items():
            self._draw_from(copy, generator)

    def _draw_from(self, copy: int, generator: np.random.Generator) -> None:
        self._generators[copy] = generator
        self.copies.generators[copy] = generator.bit_generator.ctypes.state_address

    def reset(self, copy: int, seed: int | None = None) -> Array:
        if seed is not None:
            self._draw_from(copy, np.random.Generator(np.random.PCG64(seed)))
        if copy not in self._generators:
            raise ValueError(f"the first reset of copy {copy} needs a seed")
        observation = np.empty(self._width, np.float32)
        physics.reset(self.copies, copy, observation)
        return observation

    def step(self, actions: Array, running: Array) -> Outcome:
        count = len(self._states)
        observations, rewards, _, terminated, truncated = Outcome.blank(count, self._width)
        forces, outcome = actions.astype(np.float64), (observations, rewards, terminated, truncated)
        physics.step(self.copies, forces.reshape(count), running.reshape(count), outcome)
        return Outcome(observations, rewards, rewards, terminated, truncated)

    def infos(self) -> list[dict[str, Any]]:
        return [{}] * len(self._states)

    def call(self, copy: int, name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        raise AttributeError(f"a batched env has no '{name}'; set `backend: gymnasium`")

    def save(self, copy: int) -> Any:
        return self._states[copy].copy(), self._elapsed[copy], self._generators[copy]

    def restore(self, copy: int, state: Any) -> bool:
        self._states[copy], self._elapsed[copy], generator = state
        self._draw_from(copy, generator)
        return True

    def close(self) -> None:
        pass
