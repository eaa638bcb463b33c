"""A wrapper that turns a task into one that needs memory."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np


class HideEntries(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Takes the given entries out of an observation that is a vector."""

    def __init__(self, env: gymnasium.Env[Any, Any], entries: Sequence[int]) -> None:
        super().__init__(env)
        self.entries = list(entries)
        space = env.observation_space
        if not isinstance(space, gymnasium.spaces.Box) or len(space.shape) != 1:
            raise ValueError(f"HideEntries needs a Box with one axis, not {space}")
        low, high = self.observation(space.low), self.observation(space.high)
        self.observation_space = gymnasium.spaces.Box(low, high, dtype=low.dtype.type)

    def observation(self, observation: Any) -> Any:
        return np.delete(observation, self.entries)
