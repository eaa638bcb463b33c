"""Deep Q-learning (Mnih et al., 2015), with Double DQN (van Hasselt et al., 2016) as an option."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import seedbed


class Options(seedbed.BaselineSettings):
    action_spaces = ("discrete",)

    learning_rate: seedbed.NonNegative = 2.5e-4
    gamma: seedbed.Fraction = 0.99
    buffer_size: seedbed.Count = 10_000
    batch_size: seedbed.Count = 128
    hidden_sizes: seedbed.LayerSizes = [120, 84]
    learning_starts: seedbed.Whole = 10_000  # env steps before the first update
    train_frequency: seedbed.Count = 10  # steps of each env between rounds of updates
    gradient_steps: seedbed.Count = 1  # updates per round
    target_network_frequency: seedbed.Count = 500  # in env steps
    tau: seedbed.Fraction = 1.0  # the online network's share in a target update
    start_e: seedbed.Fraction = 1.0
    end_e: seedbed.Fraction = 0.05
    exploration_fraction: seedbed.Fraction = 0.5  # of the steps, over which epsilon falls
    double_q: bool = False
    max_grad_norm: seedbed.Positive | None = None
    compile: bool = False


def make_network(inputs: int, hidden_sizes: list[int], outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for size in hidden_sizes:
        layers += [nn.Linear(inputs, size), nn.ReLU()]
        inputs = size
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


class Method(seedbed.Agent):
    settings_class = Options

    def __init__(self, settings: Options, envs: Any) -> None:
        super().__init__(settings, envs)
        self.spaces = seedbed.FlatSpaces(envs)
        inputs, outputs = self.spaces.observation_size, self.spaces.action_size
        self.q = make_network(inputs, settings.hidden_sizes, outputs).to(self.device)
        self.target = deepcopy(self.q).requires_grad_(False)
        self.optimiser = seedbed.Adam(self.q.parameters())
        self.update = seedbed.compile(self.learn) if settings.compile else self.learn
        self.buffer = seedbed.ReplayBuffer(settings.buffer_size, self.device)
        self.observations = self.spaces.observations(envs.reset()[0])

    def iterate(self) -> dict[str, Tensor] | None:
        settings, steps_before = self.settings, self.envs.steps
        with self.timer("sample"):
            self.collect()
        if self.envs.steps <= settings.learning_starts:
            return None
        with self.timer("learn"):
            for _ in range(settings.gradient_steps):
                losses = self.update(settings, *self.buffer.sample(settings.batch_size))
            period = settings.target_network_frequency
            if self.envs.steps // period > steps_before // period:
                self.move_target()
        return losses

    def act(self, observations: Any, infos: dict[str, Any], memory: Any) -> tuple[Any, None]:
        return self.spaces.actions(self.best_actions(self.spaces.observations(observations))), None

    def best_actions(self, observations: Any) -> Any:
        return self.q(torch.from_numpy(observations).to(self.device)).cpu().numpy().argmax(1)

    def epsilon(self) -> float:
        settings: Options = self.settings
        fraction = settings.exploration_fraction
        decayed = min(self.progress / fraction, 1) if fraction else 1
        return settings.start_e + decayed * (settings.end_e - settings.start_e)

    @torch.no_grad()
    def collect(self) -> None:
        shape, steps = (self.settings.train_frequency, self.envs.num_envs), []
        coins = np.random.random(shape) < self.epsilon()
        guesses = np.random.randint(self.spaces.action_size, size=shape)
        for explores, actions in zip(coins, guesses, strict=True):
            if not explores.all():
                actions = np.where(explores, actions, self.best_actions(self.observations))
            following, rewards, terminated, _, infos = self.envs.step(self.spaces.actions(actions))
            # Where an episode has ended, `following` already belongs to the next one.
            reached = self.spaces.reached(following, infos)
            steps.append((self.observations, actions, rewards, reached, terminated))
            self.observations = self.spaces.observations(following)
        self.buffer.add(*map(np.concatenate, zip(*steps, strict=True)))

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
            next_values = self.target(reached)
            if settings.double_q:
                next_values = next_values.gather(1, self.q(reached).argmax(1, keepdim=True))
            targets = rewards + settings.gamma * ~terminated * next_values.amax(1)
        values = self.q(observations).gather(1, actions[:, None]).squeeze(1)
        td_loss = (values - targets).square().mean()
        self.optimiser.minimise(td_loss, settings.learning_rate, settings.max_grad_norm)
        return {"td_loss": td_loss.detach()}

    @torch.no_grad()
    def move_target(self) -> None:
        for target, online in zip(self.target.parameters(), self.q.parameters(), strict=True):
            target.lerp_(online, self.settings.tau)
