"""Proximal policy optimisation (Schulman et al., 2017)."""

import math

import torch
from torch import Tensor

from seedbed.algorithms.base import Algorithm, Losses, Pack
from seedbed.study.builtin import PPOSettings
from seedbed.training.batches import estimate_advantages, gather, minibatch_positions
from seedbed.training.distributions import distribution_for
from seedbed.training.networks import orthogonal
from seedbed.training.objectives import clipped_surrogate, standardised, value_error
from seedbed.training.optimiser import Adam
from seedbed.training.policy import PackPolicy
from seedbed.training.sampler import Rollout

LOSSES = ("policy_loss", "value_loss", "entropy")


class PPO(Algorithm[PPOSettings]):
    settings_class = PPOSettings

    def __init__(self, settings: PPOSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        hidden = settings.hidden_sizes
        self.actor = pack.network(hidden, pack.spaces.action_size, "tanh", orthogonal(0.01))
        self.critic = pack.network(hidden, 1, "tanh", orthogonal(1.0))
        self.distribution = distribution_for(pack.spaces, pack.size, pack.device)
        self.optimiser = Adam(
            [self.actor.weights, self.critic.weights, *self.distribution.parameters],
            pack.telemetry,
            settings.learning_rate,
            eps=1e-5,
            max_grad_norm=settings.max_grad_norm,
        )
        if settings.normalize_observations:
            pack.sampler.normalise_observations()
        if settings.normalize_rewards:
            pack.sampler.normalise_rewards(settings.gamma)

    @property
    def steps_per_iteration(self) -> int:
        return self.settings.num_envs * self.settings.num_steps

    def iterate(self) -> Losses:
        settings, pack, telemetry = self.settings, self.pack, self.pack.telemetry
        if settings.anneal_lr:
            self.optimiser.learning_rate = settings.learning_rate * (1 - pack.progress)
        telemetry.gauges["learning_rate"] = self.optimiser.learning_rate

        steps, size = settings.num_steps, self.steps_per_iteration
        act = self.distribution.explorer(self.actor, pack.random, steps, settings.num_envs)
        rollout = pack.sampler.collect(steps, act)

        with telemetry.timer("learn", size):
            with telemetry.timer("load"):
                batch = self._batch(rollout)
            history = []
            for positions in minibatch_positions(
                pack.random, size, settings.num_minibatches, settings.update_epochs
            ):
                with telemetry.timer("load"):
                    minibatch = gather(batch, positions)
                with telemetry.timer("compute_grads"):
                    policy_loss, value_loss, entropy = losses = self._losses(*minibatch)
                    gradients = self.optimiser.gradients(
                        policy_loss + settings.vf_coef * value_loss - settings.ent_coef * entropy
                    )
                self.optimiser.apply(gradients)
                history.append(torch.stack(losses).detach())
            telemetry.count_trained(size)
        return dict(zip(LOSSES, torch.stack(history, 2).mean(2), strict=True))

    @torch.no_grad()
    def _batch(self, rollout: Rollout) -> list[Tensor]:
        settings, flat = self.settings, rollout.flat()
        estimates = estimate_advantages(rollout, self.critic, settings.gamma, settings.gae_lambda)
        observations, actions, advantages, values = map(
            self.pack.tensor, (flat.observations, flat.actions, *estimates)
        )
        log_probs, _ = self.distribution.log_prob_and_entropy(self.actor(observations), actions)
        return [observations, actions, log_probs, advantages, values]

    def _losses(
        self,
        observations: Tensor,
        actions: Tensor,
        old_log_probs: Tensor,
        advantages: Tensor,
        old_values: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        clip, targets = self.settings.clip_coef, advantages + old_values
        value_clip = clip if self.settings.clip_vloss else math.inf
        if self.settings.norm_adv:
            advantages = standardised(advantages)
        outputs, values = self.actor(observations), self.critic(observations).squeeze(2)
        log_probs, entropy = self.distribution.log_prob_and_entropy(outputs, actions)
        return (
            clipped_surrogate(log_probs, old_log_probs, advantages, clip),
            value_error(values, old_values, targets, value_clip),
            entropy.mean(1),
        )

    def policy(self) -> PackPolicy:
        discrete = self.pack.spaces.discrete
        return PackPolicy(
            self.actor, "argmax" if discrete else "identity", self.pack.sampler.moments
        )
