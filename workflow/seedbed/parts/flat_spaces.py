"""Between the spaces of a vector env and a network's rows of numbers."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import iterate


class FlatSpaces:
    """For any observations of a fixed size, and for Discrete or Box actions."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self._observation, self._batch = envs.single_observation_space, envs.observation_space
        self._action: Any = envs.single_action_space
        self.observation_size = spaces.flatdim(self._observation)
        self.action_size = spaces.flatdim(self._action)
        """The number of discrete actions, or the length of a continuous one."""
        self.discrete = isinstance(self._action, spaces.Discrete)

    def observations(self, batch: Any) -> Any:
        """A new float32 array with a row for each env. Discrete parts become one-hot."""
        if isinstance(self._observation, spaces.Box):
            return (batch if batch.ndim == 2 else batch.reshape(len(batch), -1)).astype(np.float32)
        rows = [spaces.flatten(self._observation, x) for x in iterate(self._batch, batch)]
        return np.array(rows, np.float32)

    def reached(self, batch: Any, infos: dict[str, Any]) -> Any:
        """The same, but where an episode has ended, with its last observation."""
        rows = self.observations(batch)
        if "final_obs" in infos:
            for env in np.flatnonzero(infos["_final_obs"]):
                rows[env] = spaces.flatten(self._observation, infos["final_obs"][env])
        return rows

    def actions(self, rows: Any) -> Any:
        """For the env, from choices that count from 0, or from vectors, which it clips."""
        space = self._action
        if self.discrete:
            return rows + space.start if space.start else rows
        clipped = np.minimum(np.maximum(rows.reshape(-1, *space.shape), space.low), space.high)
        return (clipped if space.dtype.kind == "f" else clipped.round()).astype(space.dtype)

    def stretched(self, rows: Any) -> Any:
        """For the env, from vectors between -1 and 1."""
        low, high = self._action.low.ravel() / 2, self._action.high.ravel() / 2
        return self.actions(high + low + (high - low) * rows)
