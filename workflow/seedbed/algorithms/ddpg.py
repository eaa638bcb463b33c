"""Deep deterministic policy gradient (Lillicrap et al., 2016), with Gaussian exploration."""

from torch import Tensor

from seedbed.algorithms.off_policy import OffPolicy
from seedbed.algorithms.off_policy_actor_critic import Critics, DeterministicActor, explorer_of
from seedbed.study.builtin import DDPGSettings
from seedbed.training.algorithm import Losses, Pack
from seedbed.training.batches import Transitions
from seedbed.training.distributions import Act
from seedbed.training.policy import PackPolicy


class DDPG(OffPolicy[DDPGSettings]):
    settings_class = DDPGSettings

    def __init__(self, settings: DDPGSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        self.actor = DeterministicActor(settings, pack)
        self.critics = Critics(1, settings.learning_rate, settings, pack)

    def explorer(self) -> Act:
        return explorer_of(self.actor.noisy_actions, self.settings, self.pack)

    def update(self, batch: Transitions) -> Losses:
        q_loss = self.critics.learn(batch, self._next_values)
        policy_loss = self.actor.learn(batch.observations, self.critics)
        self.critics.move_targets()
        return {"q_loss": q_loss, "policy_loss": policy_loss}

    def _next_values(self, observations: Tensor) -> Tensor:
        return self.critics.target_values(observations, self.actor.target_actions(observations))

    def policy(self) -> PackPolicy:
        return self.actor.policy()
