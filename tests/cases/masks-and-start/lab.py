import gymnasium
import numpy as np
from gymnasium import spaces


class Masked(gymnasium.Env):
    """sb3-contrib's convention: an action_masks() method. Return = -(illegal actions)."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Discrete(10)

    def _next(self):
        self.legal = int(self.np_random.integers(10))
        return np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._next(), {}

    def action_masks(self):
        return np.arange(10) == self.legal

    def step(self, action):
        reward = -float(action != self.legal)
        return self._next(), reward, False, False, {}


class Start(gymnasium.Env):
    """Actions -1, 0, 1. Reward = -action, so the best return is +20."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), -float(action), False, False, {}


gymnasium.register("Masked-v0", Masked, max_episode_steps=20)
gymnasium.register("Start-v0", Start, max_episode_steps=20)
Start.level = lambda self, level=0: level
