import gymnasium as gym


class Task(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)

    def __init__(self, file):
        self.reward = float(open(file).read())

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, a):
        return 0, self.reward, True, False, {}


gym.register("Task-v0", Task)
