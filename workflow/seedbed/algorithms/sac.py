"""Soft actor-critic with a tuned temperature (Haarnoja et al., 2018)."""

import math

import torch
from torch import Tensor

from seedbed.algorithms.networks import network_for
from seedbed.algorithms.off_policy import OffPolicy
from seedbed.algorithms.off_policy_actor_critic import Critics, explorer_of
from seedbed.kernels.elementary import exp_tensor
from seedbed.kernels.networks import Columns
from seedbed.kernels.optimiser import Adam
from seedbed.kernels.squashing import squashed_gaussian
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
        @torch.no_grad()
        def choose(observations: Array) -> Array:
            return self._sample(self.pack.tensor(observations))[0].cpu().numpy()

        return explorer_of(choose, self.settings, self.pack)

    def update(self, batch: Transitions) -> Losses:
        alpha = exp_tensor(self.log_alpha)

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

        entropy = -log_probs.detach().mean(1)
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

    def _sample(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        noise = self.pack.random.normal(observations.shape[1], self.pack.spaces.action_size)
        return squashed_gaussian(self.actor(observations), self.pack.tensor(noise))

    def policy(self) -> PackPolicy:
        means = Columns(self.actor, 0, self.pack.spaces.action_size)
        bounds = self.pack.spaces.bounds
        return PackPolicy(means, "tanh", bounds=bounds, distribution="squashed_gaussian")
