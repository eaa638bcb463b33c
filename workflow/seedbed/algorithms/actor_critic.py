"""The stochastic actor and the critic of states that PPO, A2C and A3C learn."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor

from seedbed.algorithms.networks import network_for
from seedbed.kernels.encoders import whole_numbers
from seedbed.kernels.networks import Activation, Columns, Initialiser, Network, orthogonal
from seedbed.kernels.optimiser import Adam
from seedbed.kernels.state import Array, PerSeed
from seedbed.study.builtin import OnPolicySettings, SynchronousSettings
from seedbed.training.algorithm import Pack
from seedbed.training.batches import estimate_advantages, minibatch_positions
from seedbed.training.distributions import IMPOSSIBLE, Gaussian, distribution_for
from seedbed.training.policy import PackPolicy
from seedbed.training.sampler import MaskedRollout, Rollout

LOSSES = ("policy_loss", "value_loss", "entropy")


class ActorCritic(PerSeed):
    """Two tanh networks; on images, two heads of one convolutional network."""

    not_state = ("settings", "actor", "critic")
    actor: Network
    critic: Network

    context: tuple[Tensor, ...] = ()
    """The masks and memory of the minibatch in hand, for a loss that does not pass them on."""

    def __init__(self, settings: OnPolicySettings, pack: Pack) -> None:
        self.settings = settings
        self.pack = pack
        size = pack.spaces.action_size
        if pack.spaces.image:
            gains = np.array([0.01] * size + [1.0])
            both = self.make_network(size + 1, "relu", orthogonal(gains))
            self.actor, self.critic = Columns(both, 0, size), Columns(both, size, size + 1)
            self.networks = [both]
        else:
            self.actor = self.make_network(size, "tanh", orthogonal(0.01))
            self.critic = self.make_network(1, "tanh", orthogonal(1.0))
            self.networks = [self.actor, self.critic]
        self.distribution = distribution_for(pack.spaces, pack.size, pack.device)
        if pack.is_masked:
            pack.sampler.watch_masks()
        normalises = settings.added("normalize_observations")
        if isinstance(settings, SynchronousSettings):
            normalises = settings.normalize_observations
            if settings.normalize_rewards:
                pack.sampler.normalise_rewards(settings.gamma)
        if normalises:
            # An encoder may look whole numbers up in a table, or scale pixels itself.
            raw = whole_numbers(pack.spaces.observation) if settings.added("encoder") else None
            pack.sampler.normalise_observations(exempt=raw)

    def make_network(
        self, outputs: int, activation: Activation, initialiser: Initialiser
    ) -> Network:
        sizes = [*self.settings.hidden_sizes, outputs]
        return network_for(self.settings, self.pack, sizes, activation, initialiser)

    @property
    def parameters(self) -> list[Tensor]:
        return [*(network.weights for network in self.networks), *self.distribution.parameters]

    def collect(self, pack: Pack) -> Rollout:
        steps, envs = self.settings.num_steps, self.settings.num_envs
        sampler, distribution = pack.sampler, self.distribution
        if sampler.masks is None and not self.actor.memory_size:
            return sampler.collect(
                steps, distribution.explorer(self.actor, pack.random, steps, envs)
            )
        noise = distribution.noise(pack.random, steps, envs, self.actor.sizes[-1])

        def act(observations: Array, step: int) -> Array:
            outputs = self.infer(observations, step) + noise[step]
            if sampler.masks is not None:
                outputs = np.where(sampler.masks, outputs, -np.inf)
            return distribution.action(outputs)

        return sampler.collect(steps, act)

    def infer(self, observations: Array, step: int) -> Array:
        return self.actor.infer(observations)

    def batch(self, rollout: Rollout) -> Sequence[Tensor]:
        """Observations, actions, advantages and values, each `[seeds, steps x envs, ...]`.

        Then the context: what else it takes to evaluate the actions, which is any masks.
        """
        settings, flat = self.settings, rollout.flat()
        estimates = estimate_advantages(rollout, self.critic, settings.gamma, settings.gae_lambda)
        tensors = map(self.pack.tensor, (flat.observations, flat.actions, *estimates))
        return [*tensors, *self.masks_of(rollout)]

    def masks_of(self, rollout: Rollout) -> list[Tensor]:
        return [self.pack.tensor(rollout.masks)] if isinstance(rollout, MaskedRollout) else []

    def draw_minibatches(self, count: int, epochs: int) -> Iterator[Array]:
        """Each one's positions in the batch."""
        return minibatch_positions(self.pack.random, self.settings.rollout_size, count, epochs)

    def batch_log_probs(self, observations: Tensor, actions: Tensor, *context: Tensor) -> Tensor:
        """Of a whole batch."""
        return self._log_prob_and_entropy(self.actor(observations), actions, *context)[0]

    def evaluate_actions(
        self, observations: Tensor, actions: Tensor, *context: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The actions' log-probabilities, the entropies and the values."""
        outputs = [network(observations) for network in self.networks]
        return self.evaluate_outputs(outputs, actions, *(context or self.context))

    def evaluate_outputs(
        self, outputs: list[Tensor], actions: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        if len(outputs) == 1:
            outputs = [outputs[0][..., :-1], outputs[0][..., -1:]]
        return *self._log_prob_and_entropy(outputs[0], actions, masks), outputs[1].squeeze(2)

    def _log_prob_and_entropy(
        self, outputs: Tensor, actions: Tensor, masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if masks is not None:
            outputs = outputs.masked_fill(~masks, IMPOSSIBLE)
        return self.distribution.log_prob_and_entropy(outputs, actions)

    def total_loss(self, policy_loss: Tensor, value_loss: Tensor, entropy: Tensor) -> Tensor:
        return policy_loss + self.settings.vf_coef * value_loss - self.settings.ent_coef * entropy

    def schedule(self, optimiser: Adam) -> None:
        if self.settings.anneal_lr:
            optimiser.learning_rate = self.settings.learning_rate * (1 - self.pack.progress)
        self.pack.telemetry.gauges["learning_rate"] = optimiser.learning_rate

    def policy(self) -> PackPolicy:
        spaces, moments = self.pack.spaces, self.pack.sampler.moments
        if spaces.choices:
            return PackPolicy(
                self.actor,
                "argmax",
                moments,
                distribution="categorical",
                choices=None if spaces.discrete else spaces.choices,
                masked=self.pack.sampler.masks is not None,
            )
        log_std = self.distribution.log_std if isinstance(self.distribution, Gaussian) else None
        return PackPolicy(self.actor, "identity", moments, distribution="gaussian", log_std=log_std)
