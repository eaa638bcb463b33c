"""A whole agent written from nothing: a plain policy gradient for CartPole."""

import torch
from torch import nn
from torch.distributions import Categorical

import seedbed


class Options(seedbed.Settings):
    action_spaces = ("discrete",)  # on other envs it is "not applicable"

    num_envs: int = 8  # the size of `envs`; 1 if you leave it out
    learning_rate: float = 1e-2


class Reinforce(seedbed.Agent):
    settings_class = Options

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        inputs, outputs = envs.single_observation_space.shape[0], envs.single_action_space.n
        self.net = nn.Sequential(nn.Linear(inputs, 32), nn.Tanh(), nn.Linear(32, outputs))
        self.optimiser = torch.optim.Adam(self.net.parameters(), settings.learning_rate)
        self.observations, _ = envs.reset()

    def iterate(self):
        loss = trace = 0
        for _ in range(64):
            policy = Categorical(logits=self.net(torch.as_tensor(self.observations)))
            actions = policy.sample()
            self.observations, rewards, terminated, truncated, _ = self.envs.step(actions.numpy())
            trace = 0.95 * trace + policy.log_prob(actions)
            loss -= (trace * torch.as_tensor(rewards - 1 - terminated)).mean()  # falling is bad
            trace = trace * torch.as_tensor(~(terminated | truncated))
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss}

    def act(self, observations, infos, memory):
        return self.net(torch.as_tensor(observations)).argmax(1), None
