"""The stochastic actor and the critic of states that PPO, A2C and A3C learn."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from seedbed.kernels.networks import Columns, Network, orthogonal
from seedbed.kernels.optimiser import Adam
from seedbed.kernels.state import PerSeed
from seedbed.study.builtin import OnPolicySettings, SynchronousSettings
from seedbed.study.renaming import share_override
from seedbed.training.algorithm import Pack
from seedbed.training.batches import estimate_advantages
from seedbed.training.distributions import Gaussian, distribution_for
from seedbed.training.policy import PackPolicy
from seedbed.training.sampler import Rollout

LOSSES = ("policy_loss", "value_loss", "entropy")


class ActorCritic(PerSeed):
    """Two tanh networks; on images, two heads of one convolutional network."""

    not_state = ("settings", "actor", "critic")
    actor: Network
    critic: Network

    def __init__(self, settings: OnPolicySettings, pack: Pack) -> None:
        self.settings = settings
        self.pack = pack
        hidden, size = settings.hidden_sizes, pack.spaces.action_size
        if pack.spaces.image:
            gains = np.array([0.01] * size + [1.0])
            both = pack.network(hidden, size + 1, "relu", orthogonal(gains))
            self.actor, self.critic = Columns(both, 0, size), Columns(both, size, size + 1)
            self.networks = [both]
        else:
            self.actor = pack.network(hidden, size, "tanh", orthogonal(0.01))
            self.critic = pack.network(hidden, 1, "tanh", orthogonal(1.0))
            self.networks = [self.actor, self.critic]
        self.distribution = distribution_for(pack.spaces, pack.size, pack.device)
        if isinstance(settings, SynchronousSettings):
            if settings.normalize_observations:
                pack.sampler.normalise_observations()
            if settings.normalize_rewards:
                pack.sampler.normalise_rewards(settings.gamma)

    @property
    def parameters(self) -> list[Tensor]:
        return [*(network.weights for network in self.networks), *self.distribution.parameters]

    def collect(self, pack: Pack) -> Rollout:
        steps, envs = self.settings.num_steps, self.settings.num_envs
        act = self.distribution.explorer(self.actor, pack.random, steps, envs)
        return pack.sampler.collect(steps, act)

    def batch(self, rollout: Rollout) -> Sequence[Tensor]:
        """Observations, actions, advantages and values, each `[seeds, steps x envs, ...]`."""
        settings, flat = self.settings, rollout.flat()
        estimates = estimate_advantages(rollout, self.critic, settings.gamma, settings.gae_lambda)
        return [self.pack.tensor(x) for x in (flat.observations, flat.actions, *estimates)]

    def evaluate_actions(
        self, observations: Tensor, actions: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The actions' log-probabilities, the entropies and the values."""
        outputs = [network(observations) for network in self.networks]
        if len(outputs) == 1:
            outputs = [outputs[0][..., :-1], outputs[0][..., -1:]]
        return *self.distribution.log_prob_and_entropy(outputs[0], actions), outputs[1].squeeze(2)

    judge = evaluate_actions  # its former name

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        share_override(cls, "evaluate_actions", "judge")

    def total_loss(self, policy_loss: Tensor, value_loss: Tensor, entropy: Tensor) -> Tensor:
        return policy_loss + self.settings.vf_coef * value_loss - self.settings.ent_coef * entropy

    def schedule(self, optimiser: Adam) -> None:
        if self.settings.anneal_lr:
            optimiser.learning_rate = self.settings.learning_rate * (1 - self.pack.progress)
        self.pack.telemetry.gauges["learning_rate"] = optimiser.learning_rate

    def policy(self) -> PackPolicy:
        moments = self.pack.sampler.moments
        if self.pack.spaces.discrete:
            return PackPolicy(self.actor, "argmax", moments, distribution="categorical")
        log_std = self.distribution.log_std if isinstance(self.distribution, Gaussian) else None
        return PackPolicy(self.actor, "identity", moments, distribution="gaussian", log_std=log_std)
