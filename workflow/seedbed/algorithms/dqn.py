"""Deep Q-learning (Mnih et al., 2015), with Double DQN (van Hasselt et al., 2016) as an option.

`_loss` defines it in plain torch. With a perceptron on the CPU, `td_gradient` computes the same
gradient, until you edit this file or override `_loss` in a subclass.
"""

import numpy as np
import torch
from torch import Tensor

from seedbed.algorithms.networks import network_for
from seedbed.algorithms.off_policy import OffPolicy
from seedbed.kernels.networks import is_compiled
from seedbed.kernels.optimiser import Adam, takes_plain_gradients
from seedbed.kernels.overrides import is_unchanged
from seedbed.kernels.q_learning import td_gradient
from seedbed.kernels.state import Array
from seedbed.study.builtin import DQNSettings
from seedbed.training.algorithm import Losses, Pack
from seedbed.training.batches import MaskedTransitions, Transitions
from seedbed.training.distributions import Act, NoisyActor
from seedbed.training.policy import PackPolicy


class DQN(OffPolicy[DQNSettings]):
    settings_class = DQNSettings
    built_in = "dqn"

    def __init__(self, settings: DQNSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        if pack.is_masked:
            pack.sampler.watch_masks()
        sizes = [*settings.hidden_sizes, pack.spaces.action_size]
        self.q = network_for(settings, pack, sizes, "relu")
        self.target = self.q.frozen_copy()
        self.optimiser = Adam(
            [self.q.weights],
            pack.telemetry,
            settings.learning_rate,
            max_grad_norm=settings.max_grad_norm,
        )

    def explorer(self) -> Act:
        settings, pack = self.settings, self.pack
        fraction = settings.exploration_fraction
        decayed = min(pack.progress / fraction, 1) if fraction else 1
        epsilon = settings.start_e + decayed * (settings.end_e - settings.start_e)
        pack.telemetry.gauges["epsilon"] = epsilon
        coins, picks = pack.random.uniform(
            2, settings.train_frequency, settings.num_envs
        ).transpose(1, 2, 0, 3)
        explores, count = coins < epsilon, pack.spaces.action_size
        if pack.sampler.masks is None:
            # An infinite bonus makes the guess the best action.
            guesses = np.where(explores, (picks * count).astype(np.int64), -1)[..., None]
            bonus = np.where(guesses == np.arange(count), np.float32(np.inf), np.float32(0))
            return NoisyActor(self.q, bonus, chooses=True)

        def act(observations: Array, step: int) -> Array:
            legal = np.asarray(pack.sampler.masks)
            best = np.where(legal, self.q.infer(observations), -np.inf).argmax(2)
            return np.where(explores[step], _among(legal, picks[step]), best)

        return act

    def update(self, batch: Transitions) -> Losses:
        q, target, optimiser = self.q, self.target, self.optimiser
        if not (
            is_compiled(q)
            and is_compiled(target)
            and is_unchanged(self, DQN, "_loss")
            and takes_plain_gradients(optimiser, [q.weights])
            and not any(column.requires_grad for column in batch)
        ):
            return {"td_loss": optimiser.minimise(lambda: self._loss(batch))}
        with self.pack.telemetry.timer("compute_grads"):
            legal = batch.next_masks if isinstance(batch, MaskedTransitions) else None
            rule = (self.settings.gamma, self.settings.double_q)
            gradient, loss = td_gradient(q, target, batch, legal, *rule)
        optimiser.apply([gradient])
        return {"td_loss": loss}

    def finish_round(self) -> None:
        steps, period = self.pack.sampler.steps, self.settings.target_network_frequency
        if steps // period > (steps - self.steps_per_iteration) // period:
            self.target.move_towards(self.q, self.settings.tau)
            self.pack.telemetry.count_target_update()

    def _loss(self, batch: Transitions) -> Tensor:
        with torch.no_grad():
            next_values = _legal_next(self.target(batch.next_observations), batch)
            if self.settings.double_q:
                best = _legal_next(self.q(batch.next_observations), batch).argmax(2, keepdim=True)
                next_values = next_values.gather(2, best)
            future = next_values.amax(2).masked_fill(batch.terminated, 0)
            targets = batch.rewards + self.settings.gamma * future
        values = self.q(batch.observations).gather(2, batch.actions.unsqueeze(2)).squeeze(2)
        return (values - targets).square().mean(1)

    def policy(self) -> PackPolicy:
        masked = self.pack.sampler.masks is not None
        return PackPolicy(self.q, "argmax", distribution="none", masked=masked)


def _among(legal: Array, picks: Array) -> Array:
    """From uniform numbers between 0 and 1 to uniform choices among the legal actions."""
    counts = legal.cumsum(2)
    return np.asarray((counts > picks[..., None] * counts[..., -1:]).argmax(2))


def _legal_next(values: Tensor, batch: Transitions) -> Tensor:
    if isinstance(batch, MaskedTransitions):
        return values.masked_fill(~batch.next_masks, -np.inf)
    return values
