"""Proximal policy optimisation (Schulman et al., 2017), for discrete or continuous actions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import seedbed


class Options(seedbed.BaselineSettings):
    action_spaces = ("discrete", "continuous")
    continuous_defaults = {
        "learning_rate": 3e-4,
        "num_envs": 1,
        "num_steps": 2048,
        "num_minibatches": 32,
        "update_epochs": 10,
        "ent_coef": 0.0,
        "normalize_observations": True,
        "normalize_rewards": True,
        "compile": True,
    }

    learning_rate: seedbed.NonNegative = 2.5e-4
    anneal_lr: bool = True  # lower it linearly to zero
    num_envs: seedbed.Count = 4
    num_steps: seedbed.Count = 128  # per env in one rollout
    num_minibatches: seedbed.Count = 4
    update_epochs: seedbed.Count = 4
    gamma: seedbed.Fraction = 0.99
    gae_lambda: seedbed.Fraction = 0.95
    clip_coef: seedbed.Positive = 0.2
    clip_vloss: bool = True  # clip the value's change by clip_coef too
    norm_adv: bool = True  # standardise the advantages in each minibatch
    ent_coef: seedbed.NonNegative = 0.01
    vf_coef: seedbed.NonNegative = 0.5
    max_grad_norm: seedbed.Positive = 0.5
    hidden_sizes: seedbed.LayerSizes = [64, 64]
    normalize_observations: bool = False
    normalize_rewards: bool = False
    compile: bool = False

    def model_post_init(self, _: Any) -> None:
        if self.num_envs * self.num_steps < self.num_minibatches * (2 if self.norm_adv else 1):
            raise ValueError("num_minibatches is too large for a rollout of num_envs x num_steps")


def linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def make_network(inputs: int, hidden_sizes: list[int], outputs: int, gain: float) -> nn.Module:
    layers: list[nn.Module] = []
    for size in hidden_sizes:
        layers += [linear(inputs, size, 2**0.5), nn.Tanh()]
        inputs = size
    return nn.Sequential(*layers, linear(inputs, outputs, gain))


class Method(seedbed.Agent):
    settings_class = Options

    def __init__(self, settings: Options, envs: Any) -> None:
        super().__init__(settings, envs)
        self.spaces = seedbed.FlatSpaces(envs)
        inputs, outputs = self.spaces.observation_size, self.spaces.action_size
        self.actor = make_network(inputs, settings.hidden_sizes, outputs, 0.01).to(self.device)
        self.critic = make_network(inputs, settings.hidden_sizes, 1, 1.0).to(self.device)
        weights = [*self.actor.parameters(), *self.critic.parameters()]
        if not self.spaces.discrete:
            self.log_std = nn.Parameter(torch.zeros(outputs, device=self.device))
            weights.append(self.log_std)
        self.optimiser = seedbed.Adam(weights, eps=1e-5)
        self.update = seedbed.compile(self.learn) if settings.compile else self.learn

        self.observation_statistics = seedbed.RunningStatistics(inputs)
        self.return_statistics = seedbed.RunningStatistics()
        self.discounted_returns = np.zeros(settings.num_envs)
        self.observations = self.spaces.observations(envs.reset()[0])

    def iterate(self) -> dict[str, Tensor]:
        settings = self.settings
        rate = settings.learning_rate * (1 - self.progress if settings.anneal_lr else 1)
        with self.timer("sample"):
            rollout = self.collect()
        with self.timer("learn"):
            batch, history = self.make_batch(*rollout), []
            for _ in range(settings.update_epochs):
                for rows in torch.randperm(len(batch[0])).tensor_split(settings.num_minibatches):
                    minibatch = [column[rows] for column in batch]
                    history.append(self.update(settings, rate, *minibatch))
        return {name: torch.stack([x[name] for x in history]).mean() for name in history[0]}

    def act(self, observations: Any, infos: dict[str, Any], memory: Any) -> tuple[Any, None]:
        inputs = self.normalised(self.spaces.observations(observations))
        return self.spaces.actions(self.choose(inputs, sampled=not self.deterministic)), None

    def choose(self, inputs: Any, sampled: bool) -> Any:
        outputs = self.actor(torch.from_numpy(inputs).to(self.device)).cpu().numpy()
        if self.spaces.discrete:
            # The largest logit after Gumbel noise is a draw from the softmax.
            return (outputs + np.random.gumbel(size=outputs.shape) * sampled).argmax(1)
        noise = np.random.standard_normal(outputs.shape).astype(np.float32) * sampled
        return outputs + self.log_std.exp().cpu().numpy() * noise

    def normalised(self, observations: Any) -> Any:
        if not self.settings.normalize_observations:
            return observations
        return self.observation_statistics.standardise(observations).clip(-10, 10)

    def scaled(self, rewards: Any, ended: Any) -> Any:
        """Divided by the deviation of the discounted return."""
        if not self.settings.normalize_rewards:
            return rewards
        self.discounted_returns = self.settings.gamma * self.discounted_returns + rewards
        self.return_statistics.update(self.discounted_returns)
        self.discounted_returns[ended] = 0
        return (rewards / self.return_statistics.deviation).clip(-10, 10)

    @torch.no_grad()
    def collect(self) -> list[Any]:
        """Arrays of the shape [steps, envs, ...]."""
        steps = []
        for _ in range(self.settings.num_steps):
            if self.settings.normalize_observations:
                self.observation_statistics.update(self.observations)
            inputs = self.normalised(self.observations)
            actions = self.choose(inputs, sampled=True)
            result = self.envs.step(self.spaces.actions(actions))
            following, rewards, terminated, truncated, infos = result
            self.observations = self.spaces.observations(following)
            # Where an episode has ended, `following` already belongs to the next one.
            reached = self.normalised(self.spaces.reached(following, infos))
            ended = terminated | truncated
            steps.append((inputs, actions, self.scaled(rewards, ended), reached, terminated, ended))
        return [np.array(column) for column in zip(*steps, strict=True)]

    @torch.no_grad()
    def make_batch(
        self, inputs: Any, actions: Any, rewards: Any, reached: Any, terminated: Any, ended: Any
    ) -> list[Tensor]:
        """Generalised advantage estimation. A time limit ends the sum, but not the task's value."""
        gamma, gae_lambda = self.settings.gamma, self.settings.gae_lambda
        values, next_values = (
            self.critic(torch.from_numpy(x).to(self.device)).squeeze(2).cpu().numpy()
            for x in (inputs, reached)
        )
        advantages = (rewards + gamma * ~terminated * next_values - values).astype(np.float32)
        decays = gamma * gae_lambda * ~ended
        for step in reversed(range(len(rewards) - 1)):
            advantages[step] += decays[step] * advantages[step + 1]
        columns = inputs, actions, advantages, values
        batch = [torch.from_numpy(x).to(self.device).flatten(0, 1) for x in columns]
        return [*batch, self.log_probs_and_entropy(*batch[:2])[0]]

    def log_probs_and_entropy(self, inputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.actor(inputs)
        if self.spaces.discrete:
            log_probs = outputs.log_softmax(1)
            entropy = -(log_probs.exp() * log_probs).sum(1).mean()
            return log_probs.gather(1, actions[:, None]).squeeze(1), entropy
        policy = torch.distributions.Normal(outputs, self.log_std.exp(), validate_args=False)
        return policy.log_prob(actions).sum(1), policy.entropy().sum(1).mean()

    def learn(
        self,
        settings: Options,
        learning_rate: float,
        inputs: Tensor,
        actions: Tensor,
        advantages: Tensor,
        old_values: Tensor,
        old_log_probs: Tensor,
    ) -> dict[str, Tensor]:
        """One step on a minibatch. It may be compiled, so let it change nothing but tensors."""
        clip, returns = settings.clip_coef, advantages + old_values
        if settings.norm_adv:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_probs, entropy = self.log_probs_and_entropy(inputs, actions)
        ratio = (log_probs - old_log_probs).exp()
        clipped_ratio = ratio.clamp(1 - clip, 1 + clip)
        policy_loss = -torch.minimum(advantages * ratio, advantages * clipped_ratio).mean()

        values = self.critic(inputs).squeeze(1)
        errors = (values - returns).square()
        if settings.clip_vloss:
            clipped_values = old_values + (values - old_values).clamp(-clip, clip)
            errors = torch.maximum(errors, (clipped_values - returns).square())
        value_loss = 0.5 * errors.mean()

        loss = policy_loss + settings.vf_coef * value_loss - settings.ent_coef * entropy
        self.optimiser.minimise(loss, learning_rate, settings.max_grad_norm)
        losses = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return {name: value.detach() for name, value in losses.items()}
