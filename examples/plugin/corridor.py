"""An env of your own. A study names it as `corridor:Corridor-v0`."""

from typing import Any

import gymnasium
from gymnasium import spaces


class Corridor(gymnasium.Env[int, int]):
    """Walk right to the exit. Each step costs 1."""

    def __init__(self, length: int = 8) -> None:
        self.length = length
        self.observation_space = spaces.Discrete(length)
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(self.length // 2))
        return self.place, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self.place = max(0, self.place + (1 if action else -1))
        return self.place, -1.0, self.place == self.length - 1, False, {}


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=50)
