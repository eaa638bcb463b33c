"""Handing an actor-critic's rollouts to the kernel that computes its gradients."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from seedbed.algorithms.actor_critic import LOSSES, ActorCritic
from seedbed.kernels import policy_gradient
from seedbed.kernels.mlp_kernels import workspace_for_all
from seedbed.kernels.networks import MLP, is_compiled
from seedbed.kernels.overrides import is_unchanged
from seedbed.kernels.state import array_of
from seedbed.training.distributions import Categorical, Gaussian, MultiCategorical
from seedbed.training.sampler import Rollout

f32 = np.float32
DEFINITION = (
    "batch_log_probs",
    "evaluate_actions",
    "evaluate_outputs",
    "_log_prob_and_entropy",
    "total_loss",
)
"""The methods of `ActorCritic` that the kernel stands in for."""


class CompiledLoss:
    """For one iteration. Without a `clip` it is the plain policy gradient."""

    @staticmethod
    def suits(model: ActorCritic) -> bool:
        actor, critic, spaces = model.actor, model.critic, model.pack.spaces
        kind = (
            Gaussian if not spaces.choices else Categorical if spaces.discrete else MultiCategorical
        )
        return (
            is_unchanged(model, ActorCritic, *DEFINITION, "batch", "masks_of")
            and type(model).parameters is ActorCritic.parameters
            and model.networks == [actor, critic]
            and (is_compiled(actor) and is_compiled(critic))
            and actor.sizes[0] == critic.sizes[0] == spaces.observation_size
            and (actor.sizes[-1], critic.sizes[-1]) == (spaces.action_size, 1)
            and type(model.distribution) is kind
            and is_unchanged(model.distribution, kind, "log_prob_and_entropy")
        )

    def __init__(
        self, model: ActorCritic, norm_adv: bool, clip: float = 0, value_clip: float = math.inf
    ) -> None:
        self.model = model
        self.sizes = [network.sizes for network in model.networks]
        numbers = map(float, (clip, value_clip, model.settings.vf_coef, model.settings.ent_coef))
        self.coefficients = policy_gradient.Coefficients._make([*numbers, bool(norm_adv)])
        self.actions = policy_gradient.Actions(
            np.array(model.pack.spaces.choices or [], np.int64),
            is_masked=False,
            log_std=np.empty((0, 0), f32),
        )
        self._addresses: list[int] = []
        self._find_weights()

    def _find_weights(self) -> None:
        """A plug-in's optimiser may put new memory in their place at any step."""
        model = self.model
        if (addresses := list(map(Tensor.data_ptr, model.parameters))) != self._addresses:
            self._addresses = addresses
            self.networks = [cast(MLP, network).for_kernels() for network in model.networks]
            for log_std in model.distribution.parameters:
                self.actions = self.actions._replace(log_std=array_of(log_std))

    def batch(self, rollout: Rollout) -> list[Tensor]:
        """Its one tensor is the table that the kernel reads."""
        seen, taken, advantages, values, *masks = (x.numpy() for x in self.model.batch(rollout))
        self.actions = self.actions._replace(is_masked=bool(masks))
        columns = (seen, taken, *masks, np.zeros_like(values), advantages, values)
        table = np.concatenate([x.reshape(*values.shape, -1) for x in columns], 2, dtype=f32)
        if self.coefficients.clip:
            outputs = self.model.actor.infer(seen)
            policy_gradient.fill_log_probs(table, seen.shape[2], outputs, self.actions)
        return [torch.from_numpy(table)]

    def __call__(self, *batch: Tensor) -> tuple[Sequence[Tensor], Tensor]:
        """The gradients of the model's parameters, and the loss's terms as `[terms, seeds]`."""
        self._find_weights()
        table, (actors, critics), log_std = batch[0].numpy(), self.networks, self.actions.log_std
        grads = np.empty_like(actors[0]), np.empty_like(critics[0]), np.zeros(log_std.shape, f32)
        losses = np.empty((len(LOSSES), len(table)), f32)
        work = workspace_for_all(self.sizes, table.shape[1])
        policy_gradient.gradients(
            table, actors, critics, self.actions, self.coefficients, grads, losses, work
        )
        return [torch.from_numpy(grad) for grad in grads if grad.size], torch.from_numpy(losses)
