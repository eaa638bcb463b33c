"""PPO for discrete or continuous actions, in ordinary PyTorch and for one seed."""

import gymnasium
import numpy as np
import torch
from gymnasium.vector.utils import iterate
from torch import nn
from torch.distributions import Categorical, Independent, Normal

import seedbed


class Options(seedbed.Settings):
    action_spaces = ("discrete", "continuous")

    num_envs: int = 4
    num_steps: int = 128
    learning_rate: float = 2.5e-4
    gamma: float = 0.99
    gae_lambda: float = 0.95
    epochs: int = 4
    minibatches: int = 4
    clip: float = 0.2
    entropy_weight: float = 0.01
    value_weight: float = 0.5
    max_grad_norm: float = 0.5


def network(inputs, outputs, last_gain):
    layers = [nn.Linear(inputs, 64), nn.Linear(64, 64), nn.Linear(64, outputs)]
    for layer, gain in zip(layers, [2**0.5, 2**0.5, last_gain], strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2])


class PPO(seedbed.Agent):
    settings_class = Options

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        self.discrete = isinstance(envs.single_action_space, gymnasium.spaces.Discrete)
        inputs = gymnasium.spaces.flatdim(envs.single_observation_space)
        outputs = gymnasium.spaces.flatdim(envs.single_action_space)
        self.actor = network(inputs, outputs, 0.01).to(self.device)
        self.critic = network(inputs, 1, 1.0).to(self.device)
        self.log_std = nn.Parameter(torch.zeros(outputs, device=self.device))
        self.weights = [*self.actor.parameters(), *self.critic.parameters(), self.log_std]
        self.optimiser = torch.optim.Adam(self.weights, settings.learning_rate, eps=1e-5)
        self.observations = self.flat_batch(envs.reset()[0])

    def iterate(self):
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * (1 - self.progress)
        with self.timer("sample"):
            batch = self.collect()
        with self.timer("learn"):
            for _ in range(self.settings.epochs):
                for rows in torch.randperm(len(batch[0])).chunk(self.settings.minibatches):
                    losses = self.update(*(column[rows] for column in batch))
        return losses

    def act(self, observations, infos, memory):
        policy = self.policy(self.flat_batch(observations))
        return self.for_env(policy.mode if self.deterministic else policy.sample()), None

    @torch.no_grad()
    def collect(self):
        settings, steps = self.settings, []
        for _ in range(settings.num_steps):
            observations = self.observations
            actions = self.policy(observations).sample()
            following, rewards, terminated, truncated, infos = self.envs.step(self.for_env(actions))
            self.observations = self.flat_batch(following)
            # Where an episode ended, `following` already belongs to the next one.
            reached = self.observations.clone()
            for env in np.flatnonzero(terminated | truncated):
                reached[env] = self.flat([infos["final_obs"][env]])[0]
            flags = map(self.tensor, (rewards, ~terminated, ~(terminated | truncated)))
            steps.append((observations, actions, reached, *flags))
        columns = map(torch.stack, zip(*steps, strict=True))
        observations, actions, reached, rewards, alive, goes_on = columns

        values = self.critic(observations).squeeze(2)
        advantages = rewards + settings.gamma * alive * self.critic(reached).squeeze(2) - values
        for t in reversed(range(settings.num_steps - 1)):
            advantages[t] += settings.gamma * settings.gae_lambda * goes_on[t] * advantages[t + 1]
        log_probs = self.policy(observations).log_prob(actions)
        batch = observations, actions, log_probs, advantages, advantages + values
        return [column.flatten(0, 1) for column in batch]

    def update(self, observations, actions, old_log_probs, advantages, returns):
        settings, policy = self.settings, self.policy(observations)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        ratio = (policy.log_prob(actions) - old_log_probs).exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        policy_loss = -torch.minimum(advantages * ratio, advantages * clipped).mean()
        value_loss = 0.5 * (self.critic(observations).squeeze(1) - returns).square().mean()
        entropy = policy.entropy().mean()
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.weights, settings.max_grad_norm)
        self.optimiser.step()
        return {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}

    def policy(self, observations):
        outputs = self.actor(observations)
        if self.discrete:
            return Categorical(logits=outputs)
        return Independent(Normal(outputs, self.log_std.exp()), 1)

    def for_env(self, actions):
        space, actions = self.envs.single_action_space, actions.cpu().numpy()
        return actions if self.discrete else actions.clip(space.low, space.high)

    def flat_batch(self, observations):
        return self.flat(iterate(self.envs.observation_space, observations))

    def flat(self, observations):
        space = self.envs.single_observation_space
        return self.tensor(np.array([gymnasium.spaces.flatten(space, x) for x in observations]))

    def tensor(self, array):
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)
