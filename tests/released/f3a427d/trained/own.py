"""A user's own code of each kind."""

from pathlib import Path

import gymnasium
import numpy as np
import torch
from torch import nn

import seedbed
from seedbed.algorithms.ppo import PPO
from seedbed.training.policy import PackPolicy


class Task(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, file):
        self.reward = float(Path(file).read_text())

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.see(), {}

    def see(self):
        self.seen = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.seen

    def step(self, action):
        reward = self.reward * float(self.seen[action])
        return self.see(), reward, False, False, {}


gymnasium.register("Task-v0", Task, max_episode_steps=8)


class Agent(seedbed.Agent):
    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        self.network = nn.Linear(2, 2)
        self.optimiser = torch.optim.Adam(self.network.parameters())
        self.scale = lambda x: 2 * x
        envs.reset()

    def iterate(self):
        self.envs.step(self.envs.action_space.sample())

    def act(self, observations, infos, memory):
        return self.network(self.scale(torch.as_tensor(observations))).argmax(1), None


class Encoder(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.layer = nn.Linear(space.shape[0], 3)

    def forward(self, observations):
        return self.layer(observations)


class Contrary(PackPolicy):
    def outputs(self, observations):
        return -super().outputs(observations)


class Plugin(PPO):
    def policy(self):
        return Contrary(self.model.actor, "argmax")
