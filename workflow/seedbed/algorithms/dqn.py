"""Deep Q-learning (Mnih et al., 2015), with Double DQN (van Hasselt et al., 2016) as an option."""

import numpy as np
import torch
from torch import Tensor

from seedbed.algorithms.base import Algorithm, Losses, Pack
from seedbed.study.builtin import DQNSettings
from seedbed.training.batches import ReplayBuffer, Transitions
from seedbed.training.distributions import Act
from seedbed.training.optimiser import Adam
from seedbed.training.policy import PackPolicy
from seedbed.training.state import Array


class DQN(Algorithm[DQNSettings]):
    settings_class = DQNSettings

    def __init__(self, settings: DQNSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        self.q = pack.network(settings.hidden_sizes, pack.spaces.action_size, "relu")
        self.target = self.q.frozen_copy()
        self.optimiser = Adam(
            [self.q.weights],
            pack.telemetry,
            settings.learning_rate,
            max_grad_norm=settings.max_grad_norm,
        )
        self.buffer = ReplayBuffer(min(settings.buffer_size, pack.steps), pack.size, pack.device)

    @property
    def steps_per_iteration(self) -> int:
        return self.settings.num_envs * self.settings.train_frequency

    def iterate(self) -> Losses:
        settings, pack, telemetry = self.settings, self.pack, self.pack.telemetry
        steps_before = pack.sampler.steps
        rollout = pack.sampler.collect(settings.train_frequency, self._epsilon_greedy())
        with telemetry.timer("store"):
            self.buffer.add(rollout)
        if pack.sampler.steps <= settings.learning_starts:
            return {}

        trained = settings.batch_size * settings.gradient_steps
        with telemetry.timer("learn", trained):
            for _ in range(settings.gradient_steps):
                with telemetry.timer("load"):
                    batch = self.buffer.sample(pack.random, settings.batch_size)
                with telemetry.timer("compute_grads"):
                    loss = self._loss(batch)
                    gradients = self.optimiser.gradients(loss)
                self.optimiser.apply(gradients)
            telemetry.count_trained(trained)

            period = settings.target_network_frequency
            if pack.sampler.steps // period > steps_before // period:
                self.target.move_towards(self.q, settings.tau)
                telemetry.count_target_update()
        return {"td_loss": loss.detach()}

    def _epsilon_greedy(self) -> Act:
        settings, pack = self.settings, self.pack
        fraction = settings.exploration_fraction
        decayed = min(pack.progress / fraction, 1) if fraction else 1
        epsilon = settings.start_e + decayed * (settings.end_e - settings.start_e)
        pack.telemetry.gauges["epsilon"] = epsilon
        coins, picks = pack.random.uniform(
            2, settings.train_frequency, settings.num_envs
        ).transpose(1, 2, 0, 3)
        explores, guesses = coins < epsilon, (picks * pack.spaces.action_size).astype(np.int64)

        def act(observations: Array, step: int) -> Array:
            return np.where(explores[step], guesses[step], self.q.infer(observations).argmax(2))

        return act

    def _loss(self, batch: Transitions) -> Tensor:
        with torch.no_grad():
            next_values = self.target(batch.next_observations)
            if self.settings.double_q:
                best = self.q(batch.next_observations).argmax(2, keepdim=True)
                next_values = next_values.gather(2, best)
            future = next_values.amax(2).masked_fill(batch.terminated, 0)
            targets = batch.rewards + self.settings.gamma * future
        values = self.q(batch.observations).gather(2, batch.actions.unsqueeze(2)).squeeze(2)
        return (values - targets).square().mean(1)

    def policy(self) -> PackPolicy:
        return PackPolicy(self.q, "argmax")
