"""Soft actor-critic with a tuned temperature (Haarnoja et al., 2018)."""

import math
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import seedbed


class Options(seedbed.BaselineSettings):
    action_spaces = ("continuous",)
    needs_bounded_actions = True

    learning_rate: seedbed.NonNegative = 3e-4  # of the actor
    q_learning_rate: seedbed.NonNegative = 1e-3  # of the critics and the temperature
    gamma: seedbed.Fraction = 0.99
    tau: seedbed.Fraction = 0.005  # the critics' share in a target update
    buffer_size: seedbed.Count = 1_000_000
    batch_size: seedbed.Count = 256
    hidden_sizes: seedbed.LayerSizes = [256, 256]
    learning_starts: seedbed.Whole = 5_000  # env steps of random actions before the first update
    train_frequency: seedbed.Count = 1  # steps of each env between rounds of updates
    gradient_steps: seedbed.Count = 1  # updates per round
    alpha: seedbed.Positive = 1.0  # the temperature; with autotune, its first value
    autotune: bool = True
    compile: bool = True


class Actor(nn.Module):
    """A Gaussian that tanh squashes to between -1 and 1."""

    def __init__(self, inputs: int, hidden_sizes: list[int], action_size: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for size in hidden_sizes:
            layers += [nn.Linear(inputs, size), nn.ReLU()]
            inputs = size
        self.network = nn.Sequential(*layers, nn.Linear(inputs, 2 * action_size))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Sampled actions and their log-densities."""
        drawn, noise, log_stds = self.draw(observations)
        gaussian = -0.5 * noise.square() - log_stds - 0.5 * math.log(2 * math.pi)
        # log(1 - tanh^2), in a form that stays finite where tanh rounds to 1.
        log_slopes = 2 * (math.log(2) - drawn - nn.functional.softplus(-2 * drawn))
        return drawn.tanh(), (gaussian - log_slopes).sum(1)

    def draw(self, observations: Tensor, sampled: bool = True) -> tuple[Tensor, Tensor, Tensor]:
        means, log_stds = self.network(observations).chunk(2, 1)
        log_stds = log_stds.clamp(-20, 2)
        noise = torch.randn_like(means) if sampled else torch.zeros_like(means)
        return means + log_stds.exp() * noise, noise, log_stds


class Critic(nn.Module):
    def __init__(self, inputs: int, hidden_sizes: list[int]) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for size in hidden_sizes:
            layers += [nn.Linear(inputs, size), nn.ReLU()]
            inputs = size
        self.network = nn.Sequential(*layers, nn.Linear(inputs, 1))

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        values: Tensor = self.network(torch.cat([observations, actions], 1))
        return values.squeeze(1)


def values_of(critics: nn.ModuleList, observations: Tensor, actions: Tensor) -> Tensor:
    """Of the shape [critics, batch]."""
    return torch.stack([critic(observations, actions) for critic in critics])


class Method(seedbed.Agent):
    settings_class = Options

    def __init__(self, settings: Options, envs: Any) -> None:
        super().__init__(settings, envs)
        self.spaces = seedbed.FlatSpaces(envs)
        inputs, outputs = self.spaces.observation_size, self.spaces.action_size
        self.actor = Actor(inputs, settings.hidden_sizes, outputs).to(self.device)
        self.actor_optimiser = seedbed.Adam(self.actor.parameters())
        self.make_critics()
        self.log_alpha = nn.Parameter(torch.tensor(math.log(settings.alpha), device=self.device))
        self.alpha_optimiser = seedbed.Adam([self.log_alpha])
        self.update = seedbed.compile(self.learn) if settings.compile else self.learn
        self.buffer = seedbed.ReplayBuffer(settings.buffer_size, self.device)
        self.observations = self.spaces.observations(envs.reset()[0])

    def make_critics(self) -> None:
        inputs = self.spaces.observation_size + self.spaces.action_size
        critics = [Critic(inputs, self.settings.hidden_sizes) for _ in range(2)]
        self.critics = nn.ModuleList(critics).to(self.device)
        self.targets = deepcopy(self.critics).requires_grad_(False)
        self.critic_optimiser = seedbed.Adam(self.critics.parameters())

    def iterate(self) -> dict[str, Tensor] | None:
        settings = self.settings
        with self.timer("sample"):
            for _ in range(settings.train_frequency):
                self.take_step()
        if self.envs.steps <= settings.learning_starts:
            return None
        with self.timer("learn"):
            for _ in range(settings.gradient_steps):
                losses = self.update(settings, *self.buffer.sample(settings.batch_size))
        return losses

    def act(self, observations: Any, infos: dict[str, Any], memory: Any) -> tuple[Any, None]:
        actions = self.choose(self.spaces.observations(observations), not self.deterministic)
        return self.spaces.stretched(actions), None

    @torch.no_grad()
    def choose(self, observations: Any, sampled: bool) -> Any:
        drawn, _, _ = self.actor.draw(torch.from_numpy(observations).to(self.device), sampled)
        return drawn.tanh().cpu().numpy()

    def take_step(self) -> None:
        if self.envs.steps < self.settings.learning_starts:
            actions = np.random.uniform(-1, 1, (self.envs.num_envs, self.spaces.action_size))
        else:
            actions = self.choose(self.observations, sampled=True)
        following, rewards, terminated, _, infos = self.envs.step(self.spaces.stretched(actions))
        # Where an episode has ended, `following` already belongs to the next one.
        reached = self.spaces.reached(following, infos)
        self.buffer.add(self.observations, actions, rewards, reached, terminated)
        self.observations = self.spaces.observations(following)

    def learn(
        self,
        settings: Options,
        observations: Tensor,
        actions: Tensor,
        rewards: Tensor,
        reached: Tensor,
        terminated: Tensor,
    ) -> dict[str, Tensor]:
        """One step on a batch. It may be compiled, so let it change nothing but tensors."""
        with torch.no_grad():
            alpha = self.log_alpha.exp()
            next_actions, next_log_probs = self.actor(reached)
            future = values_of(self.targets, reached, next_actions).amin(0) - alpha * next_log_probs
            targets = rewards + settings.gamma * ~terminated * future
        q_losses = (values_of(self.critics, observations, actions) - targets).square().mean(1)
        self.critic_optimiser.minimise(q_losses.sum(), settings.q_learning_rate)

        new_actions, log_probs = self.actor(observations)
        values = values_of(self.critics, observations, new_actions).amin(0)
        policy_loss = (alpha * log_probs - values).mean()
        self.actor_optimiser.minimise(policy_loss, settings.learning_rate)

        entropy, target_entropy = -log_probs.detach().mean(), -self.spaces.action_size
        if settings.autotune:
            alpha_loss = self.log_alpha * (entropy - target_entropy)
            self.alpha_optimiser.minimise(alpha_loss, settings.q_learning_rate)

        with torch.no_grad():
            for old, new in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
                old.lerp_(new, settings.tau)
        losses = {"q_loss": q_losses.mean().detach(), "policy_loss": policy_loss.detach()}
        return {**losses, "entropy": entropy, "alpha": alpha}
