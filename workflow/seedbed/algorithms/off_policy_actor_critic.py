"""The actors and the critics of actions that DDPG, TD3 and SAC learn.

These algorithms think of every action as lying between -1 and 1. It is stretched to the env's
bounds on its way out, and shrunk again when it is replayed.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from seedbed.algorithms.networks import network_for
from seedbed.kernels.elementary import tanh, tanh_of
from seedbed.kernels.networks import Network
from seedbed.kernels.optimiser import Adam
from seedbed.kernels.state import Array, PerSeed
from seedbed.study.builtin import ControlSettings, DDPGSettings
from seedbed.training.algorithm import Pack
from seedbed.training.batches import Transitions
from seedbed.training.distributions import Act
from seedbed.training.policy import PackPolicy


def explorer_of(choose: Callable[[Array], Array], settings: ControlSettings, pack: Pack) -> Act:
    """Acts uniformly at random until learning starts, and from then on as `choose` says."""
    bounds, shape = pack.spaces.bounds, (settings.num_envs, pack.spaces.action_size)

    def act(observations: Array, step: int) -> Array:
        if pack.sampler.steps < settings.learning_starts:
            return bounds.stretch(2 * pack.random.uniform(*shape) - 1)
        return bounds.stretch(choose(observations))

    return act


class Critics(PerSeed):
    """Networks that value an action in a state, each with a target that slowly follows it."""

    not_state = ("settings", "_centre", "_scale")

    def __init__(
        self, count: int, learning_rate: float, settings: ControlSettings, pack: Pack
    ) -> None:
        self.settings = settings
        self.pack = pack
        sizes, inputs = [*settings.hidden_sizes, 1], pack.spaces.action_size
        self.online = [
            network_for(settings, pack, sizes, "relu", action_inputs=inputs) for _ in range(count)
        ]
        self.targets = [network.frozen_copy() for network in self.online]
        self.optimiser = Adam([q.weights for q in self.online], pack.telemetry, learning_rate)
        centre, radius = pack.spaces.bounds
        self._centre = pack.tensor(centre)
        # An action whose bounds coincide is a constant.
        self._scale = pack.tensor(1 / np.where(radius > 0, radius, np.inf))

    def values(self, observations: Tensor, actions: Tensor, count: int = 1) -> Tensor:
        """The lowest value among the first `count` critics; gradients reach the actions alone."""
        return _lowest([q.detached() for q in self.online[:count]], observations, actions)

    def target_values(self, observations: Tensor, actions: Tensor) -> Tensor:
        return _lowest(self.targets, observations, actions)

    def shrunk(self, actions: Tensor) -> Tensor:
        """From the env's bounds to between -1 and 1."""
        return (actions - self._centre) * self._scale

    def learn(self, batch: Transitions, next_values: Callable[[Tensor], Tensor]) -> Tensor:
        """One step towards each reward plus the discounted value of the next observation."""

        def squared_errors() -> Tensor:
            with torch.no_grad():
                future = next_values(batch.next_observations).masked_fill(batch.terminated, 0)
                targets = batch.rewards + self.settings.gamma * future
            inputs = torch.cat([batch.observations, self.shrunk(batch.actions)], 2)
            errors = [(q(inputs).squeeze(2) - targets).square().mean(1) for q in self.online]
            return reduce(torch.add, errors)

        return self.optimiser.minimise(squared_errors) / len(self.online)

    def move_targets(self) -> None:
        for target, online in zip(self.targets, self.online, strict=True):
            target.move_towards(online, self.settings.tau)
        self.pack.telemetry.count_target_update()


def _lowest(networks: list[Network], observations: Tensor, actions: Tensor) -> Tensor:
    inputs = torch.cat([observations, actions], 2)
    return reduce(torch.minimum, [network(inputs) for network in networks]).squeeze(2)


class DeterministicActor(PerSeed):
    """Learns to choose the action that the first critic values most."""

    not_state = ("settings",)

    def __init__(self, settings: DDPGSettings, pack: Pack) -> None:
        self.settings = settings
        self.pack = pack
        sizes = [*settings.hidden_sizes, pack.spaces.action_size]
        self.online = network_for(settings, pack, sizes, "relu")
        self.target = self.online.frozen_copy()
        self.optimiser = Adam([self.online.weights], pack.telemetry, settings.learning_rate)

    def noisy_actions(self, observations: Array) -> Array:
        actions = tanh_of(self.online.infer(observations))
        noise = self.settings.exploration_noise * self.pack.random.normal(*actions.shape[1:])
        noisy: Array = (actions + noise).clip(-1, 1)
        return noisy

    def target_actions(self, observations: Tensor) -> Tensor:
        return tanh(self.target(observations))

    def learn(self, observations: Tensor, critics: Critics) -> Tensor:
        """One step up the critic's slope, and one of its target towards it."""
        loss = self.optimiser.minimise(
            lambda: -critics.values(observations, tanh(self.online(observations))).mean(1)
        )
        self.target.move_towards(self.online, self.settings.tau)
        return loss

    def policy(self) -> PackPolicy:
        return PackPolicy(self.online, "tanh", bounds=self.pack.spaces.bounds, distribution="none")
