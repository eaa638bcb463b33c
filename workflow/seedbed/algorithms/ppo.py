"""Proximal policy optimisation (Schulman et al., 2017).

`_batch` and `_losses` define it in plain torch. With perceptrons on the CPU, `CompiledLoss`
computes the same gradients, until you edit this file or override either in a subclass.
"""

import math
from collections.abc import Sequence
from inspect import getfullargspec

import torch
from torch import Tensor

from seedbed.algorithms.actor_critic import LOSSES, ActorCritic
from seedbed.algorithms.compiled_loss import CompiledLoss
from seedbed.algorithms.recurrent import RecurrentActorCritic
from seedbed.kernels.objectives import clipped_surrogate, standardised, value_error
from seedbed.kernels.optimiser import Adam, takes_plain_gradients
from seedbed.kernels.overrides import is_unchanged
from seedbed.study.builtin import PPOSettings
from seedbed.training.algorithm import Algorithm, Losses, Pack
from seedbed.training.batches import gather
from seedbed.training.policy import PackPolicy
from seedbed.training.sampler import Rollout


class PPO(Algorithm[PPOSettings]):
    settings_class = PPOSettings
    built_in = "ppo"

    def __init__(self, settings: PPOSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        model = RecurrentActorCritic if settings.added("lstm_size") else ActorCritic
        self.model = model(settings, pack)
        self.optimiser = Adam(
            self.model.parameters,
            pack.telemetry,
            settings.learning_rate,
            eps=1e-5,
            max_grad_norm=settings.max_grad_norm,
        )

    @property
    def steps_per_iteration(self) -> int:
        return self.settings.rollout_size

    def iterate(self) -> Losses:
        settings, pack, telemetry = self.settings, self.pack, self.pack.telemetry
        self.model.schedule(self.optimiser)
        rollout, size = self.model.collect(pack), settings.rollout_size

        with telemetry.timer("learn", size):
            with telemetry.timer("load"):
                compiled = self._compiled_loss()
                batch = compiled.batch(rollout) if compiled else self._batch(rollout)
            history = []
            for positions in self.model.draw_minibatches(
                settings.num_minibatches, settings.update_epochs
            ):
                with telemetry.timer("load"):
                    minibatch = gather(batch, positions)
                with telemetry.timer("compute_grads"):
                    gradients, losses = (compiled or self._gradients)(*minibatch)
                self.optimiser.apply(gradients)
                history.append(losses)
            telemetry.count_trained(size)
        return dict(zip(LOSSES, torch.stack(history, 2).mean(2), strict=True))

    def _compiled_loss(self) -> CompiledLoss | None:
        if not (
            CompiledLoss.suits(self.model)
            and is_unchanged(self, PPO, "_batch", "_losses")
            and takes_plain_gradients(self.optimiser, self.model.parameters)
        ):
            return None
        clip = self.settings.clip_coef
        value_clip = clip if self.settings.clip_vloss else math.inf
        return CompiledLoss(self.model, self.settings.norm_adv, clip, value_clip)

    def _gradients(self, *minibatch: Tensor) -> tuple[Sequence[Tensor], Tensor]:
        if getfullargspec(self._losses).varargs:
            losses = self._losses(*minibatch)
        else:
            # A subclass need not know of masks or memory to keep them.
            self.model.context = minibatch[5:]
            losses, self.model.context = self._losses(*minibatch[:5]), ()
        gradients = self.optimiser.gradients(self.model.total_loss(*losses))
        return gradients, torch.stack(losses).detach()

    @torch.no_grad()
    def _batch(self, rollout: Rollout) -> list[Tensor]:
        observations, actions, advantages, values, *context = self.model.batch(rollout)
        log_probs = self.model.batch_log_probs(observations, actions, *context)
        return [observations, actions, log_probs, advantages, values, *context]

    def _losses(
        self,
        observations: Tensor,
        actions: Tensor,
        old_log_probs: Tensor,
        advantages: Tensor,
        old_values: Tensor,
        *context: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        clip, targets = self.settings.clip_coef, advantages + old_values
        value_clip = clip if self.settings.clip_vloss else math.inf
        if self.settings.norm_adv:
            advantages = standardised(advantages)
        log_probs, entropy, values = self.model.evaluate_actions(observations, actions, *context)
        return (
            clipped_surrogate(log_probs, old_log_probs, advantages, clip),
            value_error(values, old_values, targets, value_clip),
            entropy.mean(1),
        )

    def policy(self) -> PackPolicy:
        return self.model.policy()
