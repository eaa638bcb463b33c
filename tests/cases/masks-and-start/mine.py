import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO


class Logged(MaskablePPO):
    def learn(self, *args, **kwargs):
        return super().learn(*args, **kwargs)


class OwnPredict(PPO):
    """SB3's evaluate_policy and EvalCallback call model.predict."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.full(len(observation), -1), state


class Kw(PPO):
    def train(self):
        print(
            "   env_method got:",
            self.env.env_method("level", level=3),
            "episodes seen:",
            len(self.ep_info_buffer),
        )
        super().train()
