"""Advantage actor-critic: the synchronous form of Mnih et al. (2016)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from seedbed.algorithms.actor_critic import LOSSES, ActorCritic
from seedbed.algorithms.compiled_loss import CompiledLoss
from seedbed.kernels.objectives import standardised, value_error
from seedbed.kernels.optimiser import RMSprop
from seedbed.study.builtin import A2CSettings
from seedbed.training.algorithm import Algorithm, Losses, Pack
from seedbed.training.policy import PackPolicy
from seedbed.training.sampler import Rollout


class A2C(Algorithm[A2CSettings]):
    settings_class = A2CSettings
    built_in = "a2c"

    def __init__(self, settings: A2CSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        self.model = ActorCritic(settings, pack)
        self.optimiser = rmsprop_for(self.model)

    @property
    def steps_per_iteration(self) -> int:
        return self.settings.rollout_size

    def iterate(self) -> Losses:
        telemetry = self.pack.telemetry
        self.model.schedule(self.optimiser)
        rollout = self.model.collect(self.pack)
        with telemetry.timer("learn", self.steps_per_iteration):
            gradients, losses = policy_gradient(self.model, rollout, self.pack)
            self.optimiser.apply(gradients)
            telemetry.count_trained(self.steps_per_iteration)
        return dict(zip(LOSSES, losses, strict=True))

    def policy(self) -> PackPolicy:
        return self.model.policy()


def policy_gradient(
    model: ActorCritic, rollout: Rollout, pack: Pack
) -> tuple[Sequence[Tensor], Tensor]:
    """The gradient of the actor-critic loss, and its terms as `[terms, seeds]`."""
    if CompiledLoss.suits(model):
        # It computes what the plain torch below does, so change both together.
        with pack.telemetry.timer("load"):
            compiled = CompiledLoss(model, model.settings.norm_adv)
            batch = compiled.batch(rollout)
        with pack.telemetry.timer("compute_grads"):
            return compiled(*batch)
    with pack.telemetry.timer("load"):
        observations, actions, advantages, old_values, *context = model.batch(rollout)
    with pack.telemetry.timer("compute_grads"):
        log_probs, entropy, values = model.evaluate_actions(observations, actions, *context)
        weights = standardised(advantages) if model.settings.norm_adv else advantages
        losses = (
            -(weights * log_probs).mean(1),
            value_error(values, old_values, advantages + old_values),
            entropy.mean(1),
        )
        gradients = torch.autograd.grad(model.total_loss(*losses).sum(), model.parameters)
    return gradients, torch.stack(losses).detach()


def rmsprop_for(model: ActorCritic) -> RMSprop:
    rate, limit = model.settings.learning_rate, model.settings.max_grad_norm
    return RMSprop(model.parameters, model.pack.telemetry, rate, eps=1e-5, max_grad_norm=limit)
