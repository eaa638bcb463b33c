"""Soft actor-critic with a tuned temperature (Haarnoja et al., 2018).

`_learn` defines it in torch. With perceptrons on the CPU, `_learn_in_kernels` does the same without
autograd, until you edit this file or override one of its parts in a subclass.
"""

import math
from typing import cast

import numpy as np
import torch
from torch import Tensor

from seedbed.algorithms.networks import network_for
from seedbed.algorithms.off_policy import OffPolicy
from seedbed.algorithms.off_policy_actor_critic import Critics, explorer_of
from seedbed.kernels.elementary import exp_tensor
from seedbed.kernels.networks import MLP, Columns, is_compiled
from seedbed.kernels.optimiser import Adam, takes_plain_gradients
from seedbed.kernels.overrides import is_unchanged
from seedbed.kernels.soft_actor_critic import Update
from seedbed.kernels.squashing import squash, squashed_gaussian
from seedbed.kernels.state import Array
from seedbed.study.builtin import SACSettings
from seedbed.training.algorithm import Losses, Pack
from seedbed.training.batches import Transitions
from seedbed.training.distributions import Act
from seedbed.training.policy import PackPolicy


class SAC(OffPolicy[SACSettings]):
    settings_class = SACSettings

    def __init__(self, settings: SACSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        sizes = [*settings.hidden_sizes, 2 * pack.spaces.action_size]
        self.actor = network_for(settings, pack, sizes, "relu")
        self.critics = Critics(2, settings.q_learning_rate, settings, pack)
        self.log_alpha = torch.full(
            (pack.size, 1), math.log(settings.alpha), device=pack.device, requires_grad=True
        )
        self.optimiser = Adam([self.actor.weights], pack.telemetry, settings.learning_rate)
        self.alpha_optimiser = Adam([self.log_alpha], pack.telemetry, settings.q_learning_rate)

    def explorer(self) -> Act:
        pack = self.pack

        def choose(observations: Array) -> Array:
            if self._samples_in_kernels():
                noise = pack.random.normal(observations.shape[1], pack.spaces.action_size)
                return squash(self.actor.infer(observations), noise)[0]
            with torch.no_grad():
                return self._sample(pack.tensor(observations))[0].cpu().numpy()

        return explorer_of(choose, self.settings, pack)

    def update(self, batch: Transitions) -> Losses:
        alpha = exp_tensor(self.log_alpha)
        learn = self._learn_in_kernels if self._suits_kernels(batch) else self._learn
        q_loss, policy_loss, entropy = learn(batch, alpha)
        if self.settings.autotune:
            # The slope of the temperature's loss in log alpha: the entropy above its target.
            target_entropy = -self.pack.spaces.action_size
            self.alpha_optimiser.apply([(entropy - target_entropy).unsqueeze(1)])
        self.critics.move_targets()
        return {
            "q_loss": q_loss,
            "policy_loss": policy_loss,
            "entropy": entropy,
            "alpha": alpha.squeeze(1),
        }

    def _learn(self, batch: Transitions, alpha: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A step of the critics and one of the actor. Returns their losses and the entropy."""

        def soft_values(observations: Tensor) -> Tensor:
            actions, log_probs = self._sample(observations)
            return self.critics.target_values(observations, actions) - alpha * log_probs

        q_loss = self.critics.learn(batch, soft_values)

        with self.pack.telemetry.timer("compute_grads"):
            actions, log_probs = self._sample(batch.observations)
            values = self.critics.values(batch.observations, actions, count=2)
            policy_loss = (alpha * log_probs - values).mean(1)
            gradients = self.optimiser.gradients(policy_loss)
        self.optimiser.apply(gradients)
        return q_loss, policy_loss, -log_probs.detach().mean(1)

    def _sample(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        noise = self.pack.random.normal(observations.shape[1], self.pack.spaces.action_size)
        return squashed_gaussian(self.actor(observations), self.pack.tensor(noise))

    def policy(self) -> PackPolicy:
        means = Columns(self.actor, 0, self.pack.spaces.action_size)
        bounds = self.pack.spaces.bounds
        return PackPolicy(means, "tanh", bounds=bounds, distribution="squashed_gaussian")

    def _samples_in_kernels(self) -> bool:
        return (
            is_compiled(self.actor)
            and self.actor.sizes[-1] == 2 * self.pack.spaces.action_size
            and is_unchanged(self, SAC, "_sample")
        )

    def _suits_kernels(self, batch: Transitions) -> bool:
        critics = self.critics
        pairs = ((self.optimiser, [self.actor]), (critics.optimiser, critics.online))
        return (
            self._samples_in_kernels()
            and all(map(is_compiled, [*critics.online, *critics.targets]))
            and len(critics.online) == len(critics.targets) == 2
            and is_unchanged(self, SAC, "_learn")
            and is_unchanged(critics, Critics, "learn", "values", "target_values")
            and all(takes_plain_gradients(adam, [x.weights for x in own]) for adam, own in pairs)
            and not any(column.requires_grad for column in batch)
        )

    def _learn_in_kernels(self, batch: Transitions, alpha: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pack, critics, heat = self.pack, self.critics, alpha.numpy()
        actor, shape = cast(MLP, self.actor), batch.actions.shape[1:]
        online, targets = (cast(list[MLP], x) for x in (critics.online, critics.targets))

        with pack.telemetry.timer("compute_grads"):
            columns = (batch.observations, critics.shrunk(batch.actions), *batch[2:])
            update = Update(actor, online, targets, [x.numpy() for x in columns], heat)
            gradients, errors = update.of_critics(
                pack.random.normal(*shape), critics.settings.gamma
            )
        critics.optimiser.apply(list(map(torch.from_numpy, gradients)))

        with pack.telemetry.timer("compute_grads"):
            gradient, log_probs, values = update.of_actor(pack.random.normal(*shape))
        self.optimiser.apply([torch.from_numpy(gradient)])
        return (
            torch.from_numpy(np.add(*(errors * errors).mean(2) / 2)),
            torch.from_numpy((heat * log_probs - values).mean(1)),
            torch.from_numpy(-log_probs.mean(1)),
        )
