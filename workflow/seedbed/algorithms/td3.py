"""Twin delayed DDPG (Fujimoto et al., 2018): two critics, a slower actor and smoothed targets."""

import torch
from torch import Tensor

from seedbed.algorithms.off_policy import OffPolicy
from seedbed.algorithms.off_policy_actor_critic import Critics, DeterministicActor, explorer_of
from seedbed.study.builtin import TD3Settings
from seedbed.training.algorithm import Losses, Pack
from seedbed.training.batches import Transitions
from seedbed.training.distributions import Act
from seedbed.training.policy import PackPolicy


class TD3(OffPolicy[TD3Settings]):
    settings_class = TD3Settings

    def __init__(self, settings: TD3Settings, pack: Pack) -> None:
        super().__init__(settings, pack)
        self.actor = DeterministicActor(settings, pack)
        self.critics = Critics(2, settings.learning_rate, settings, pack)
        self.policy_loss = torch.zeros(pack.size, device=pack.device)

    def explorer(self) -> Act:
        return explorer_of(self.actor.noisy_actions, self.settings, self.pack)

    def update(self, batch: Transitions) -> Losses:
        earlier_updates = self.critics.optimiser.updates
        q_loss = self.critics.learn(batch, self._next_values)
        if earlier_updates % self.settings.policy_frequency == 0:
            self.policy_loss = self.actor.learn(batch.observations, self.critics)
            self.critics.move_targets()
        return {"q_loss": q_loss, "policy_loss": self.policy_loss}

    def _next_values(self, observations: Tensor) -> Tensor:
        settings, pack = self.settings, self.pack
        actions = self.actor.target_actions(observations)
        noise = settings.policy_noise * pack.random.normal(*actions.shape[1:])
        actions += pack.tensor(noise.clip(-settings.noise_clip, settings.noise_clip))
        return self.critics.target_values(observations, actions.clamp(-1, 1))

    def policy(self) -> PackPolicy:
        return self.actor.policy()
