import gymnasium
import numpy as np
from gymnasium import spaces


class Wide(gymnasium.Env):
    """45 float64 observations (Ant-v5 has 105, Humanoid-v5 348)."""

    observation_space = spaces.Box(-np.inf, np.inf, (45,), np.float64)
    action_space = spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.normal(size=45), {}

    def step(self, action):
        return self.np_random.normal(size=45), 0.0, False, False, {}


gymnasium.register("Wide-v0", Wide, max_episode_steps=20)
