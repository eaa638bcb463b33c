import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Lamp(gym.Env):
    def __init__(self):
        self.observation_space = spaces.Box(0, 255, (40, 40, 3), np.uint8)
        self.action_space = spaces.Discrete(2)

    def see(self):
        self.on = int(self.np_random.integers(2))
        return np.full((40, 40, 3), 40 + 200 * self.on, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.see(), {}

    def step(self, action):
        r = float(action == self.on)
        return self.see(), r, False, False, {}


gym.register("Lamp-v0", Lamp, max_episode_steps=10)
