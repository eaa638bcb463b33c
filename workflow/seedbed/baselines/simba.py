"""SimBa (Lee et al., 2025): soft actor-critic with normalised inputs and residual networks."""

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

    learning_rate: seedbed.NonNegative = 1e-4  # of the actor, the critics and the temperature
    weight_decay: seedbed.NonNegative = 1e-2
    gamma: seedbed.Fraction = 0.99
    tau: seedbed.Fraction = 0.005  # the critics' share in a target update
    buffer_size: seedbed.Count = 1_000_000
    batch_size: seedbed.Count = 256
    actor_width: seedbed.Count = 128
    actor_blocks: seedbed.Whole = 1
    critic_width: seedbed.Count = 512
    critic_blocks: seedbed.Whole = 2
    num_critics: seedbed.Count = 1  # the paper has 2 on tasks whose episodes can terminate
    learning_starts: seedbed.Whole = 5_000  # env steps of random actions before the first update
    gradient_steps: seedbed.Count = 2  # updates per step
    alpha: seedbed.Positive = 0.01  # the temperature's first value
    target_entropy: float = -0.5  # per dimension of an action
    compile: bool = True


def linear(inputs: int, outputs: int, initialise: Any = nn.init.orthogonal_) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    initialise(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.widen = linear(width, 4 * width, nn.init.kaiming_normal_)
        self.narrow = linear(4 * width, width, nn.init.kaiming_normal_)

    def forward(self, inputs: Tensor) -> Tensor:
        change: Tensor = self.narrow(self.widen(self.norm(inputs)).relu())
        return inputs + change


def make_encoder(inputs: int, width: int, blocks: int) -> nn.Module:
    residual = [Block(width) for _ in range(blocks)]
    return nn.Sequential(linear(inputs, width), *residual, nn.LayerNorm(width, eps=1e-6))


class Actor(nn.Module):
    """A Gaussian that tanh squashes to between -1 and 1."""

    def __init__(self, inputs: int, width: int, blocks: int, action_size: int) -> None:
        super().__init__()
        self.encoder = make_encoder(inputs, width, blocks)
        self.means, self.spreads = linear(width, action_size), linear(width, action_size)

    def forward(self, observations: Tensor, sampled: bool = True) -> tuple[Tensor, Tensor]:
        """Actions and their log-densities."""
        features = self.encoder(observations)
        log_stds = 6 * self.spreads(features).tanh() - 4  # between -10 and 2
        noise = torch.randn_like(log_stds) if sampled else torch.zeros_like(log_stds)
        drawn = self.means(features) + log_stds.exp() * noise
        gaussian = -0.5 * noise.square() - log_stds - 0.5 * math.log(2 * math.pi)
        # log(1 - tanh^2), in a form that stays finite where tanh rounds to 1.
        log_slopes = 2 * (math.log(2) - drawn - nn.functional.softplus(-2 * drawn))
        return drawn.tanh(), (gaussian - log_slopes).sum(1)


class Critic(nn.Module):
    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        super().__init__()
        self.network = nn.Sequential(make_encoder(inputs, width, blocks), linear(width, 1))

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
        self.actor = Actor(inputs, settings.actor_width, settings.actor_blocks, outputs)
        self.actor_optimiser = seedbed.Adam(self.actor.to(self.device).parameters())
        self.make_critics()
        self.log_alpha = nn.Parameter(torch.tensor(math.log(settings.alpha), device=self.device))
        self.alpha_optimiser = seedbed.Adam([self.log_alpha])
        self.update = seedbed.compile(self.learn) if settings.compile else self.learn
        self.buffer = seedbed.ReplayBuffer(settings.buffer_size)
        self.statistics = seedbed.RunningStatistics(inputs)
        self.observations = self.spaces.observations(envs.reset()[0])

    def make_critics(self) -> None:
        settings, inputs = self.settings, self.spaces.observation_size + self.spaces.action_size
        sizes = inputs, settings.critic_width, settings.critic_blocks
        critics = [Critic(*sizes) for _ in range(settings.num_critics)]
        self.critics = nn.ModuleList(critics).to(self.device)
        self.targets = deepcopy(self.critics).requires_grad_(False)
        self.critic_optimiser = seedbed.Adam(self.critics.parameters())

    def iterate(self) -> dict[str, Tensor] | None:
        settings = self.settings
        with self.timer("sample"):
            self.take_step()
        if self.envs.steps <= settings.learning_starts:
            return None
        with self.timer("learn"):
            for _ in range(settings.gradient_steps):
                # The buffer holds raw observations, since the statistics keep changing.
                observations, reached, *rest = self.buffer.sample(settings.batch_size)
                batch = [self.normalised(observations), self.normalised(reached), *rest]
                losses = self.update(settings, *(column.to(self.device) for column in batch))
        return losses

    def act(self, observations: Any, infos: dict[str, Any], memory: Any) -> tuple[Any, None]:
        actions = self.choose(self.spaces.observations(observations), not self.deterministic)
        return self.spaces.stretched(actions), None

    @torch.no_grad()
    def choose(self, observations: Any, sampled: bool) -> Any:
        actions, _ = self.actor(self.normalised(observations).to(self.device), sampled)
        return actions.cpu().numpy()

    def normalised(self, observations: Any) -> Tensor:
        return torch.from_numpy(self.statistics.standardise(observations))

    def take_step(self) -> None:
        self.statistics.update(self.observations)
        if self.envs.steps < self.settings.learning_starts:
            actions = np.random.uniform(-1, 1, (self.envs.num_envs, self.spaces.action_size))
        else:
            actions = self.choose(self.observations, sampled=True)
        following, rewards, terminated, _, infos = self.envs.step(self.spaces.stretched(actions))
        # Where an episode has ended, `following` already belongs to the next one.
        reached = self.spaces.reached(following, infos)
        self.buffer.add(self.observations, reached, actions, rewards, terminated)
        self.observations = self.spaces.observations(following)

    def learn(
        self,
        settings: Options,
        observations: Tensor,
        reached: Tensor,
        actions: Tensor,
        rewards: Tensor,
        terminated: Tensor,
    ) -> dict[str, Tensor]:
        """One step on a batch. It may be compiled, so let it change nothing but tensors."""
        rate, decay = settings.learning_rate, settings.weight_decay
        new_actions, log_probs = self.actor(observations)
        values = values_of(self.critics, observations, new_actions).amin(0)
        policy_loss = (self.log_alpha.detach().exp() * log_probs - values).mean()
        self.actor_optimiser.minimise(policy_loss, rate, weight_decay=decay)

        entropy = -log_probs.detach().mean()
        target_entropy = settings.target_entropy * self.spaces.action_size
        self.alpha_optimiser.minimise(self.log_alpha.exp() * (entropy - target_entropy), rate)

        with torch.no_grad():
            alpha = self.log_alpha.exp()
            next_actions, next_log_probs = self.actor(reached)
            future = values_of(self.targets, reached, next_actions).amin(0) - alpha * next_log_probs
            targets = rewards + settings.gamma * ~terminated * future
        q_losses = (values_of(self.critics, observations, actions) - targets).square().mean(1)
        self.critic_optimiser.minimise(q_losses.sum(), rate, weight_decay=decay)

        with torch.no_grad():
            for old, new in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
                old.lerp_(new, settings.tau)
        losses = {"q_loss": q_losses.mean().detach(), "policy_loss": policy_loss.detach()}
        return {**losses, "entropy": entropy, "alpha": alpha}
