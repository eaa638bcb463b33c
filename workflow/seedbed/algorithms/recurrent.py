"""PPO's actor and critic with an LSTM in each of their networks."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from seedbed.algorithms.actor_critic import ActorCritic
from seedbed.algorithms.networks import network_for
from seedbed.kernels.lstm import Recurrent
from seedbed.kernels.networks import Activation, Initialiser, orthogonal
from seedbed.kernels.state import Array
from seedbed.study.builtin import PPOSettings
from seedbed.training.algorithm import Pack
from seedbed.training.batches import advantages_from, minibatch_positions
from seedbed.training.sampler import Rollout


class RecurrentActorCritic(ActorCritic):
    """It learns from sequences of successive steps, each from the memory that the rollout had."""

    settings: PPOSettings

    def __init__(self, settings: PPOSettings, pack: Pack) -> None:
        super().__init__(settings, pack)
        shape = (pack.size, settings.num_envs)
        self.memory = np.zeros((*shape, len(self.networks), self.actor.memory_size), np.float32)
        """Each network's, from before the latest rollout until `batch` has been through that."""
        self.starts = np.zeros((pack.size, settings.num_steps, settings.num_envs), np.bool_)
        """Where the latest rollout saw the first observation of an episode."""
        self.acting_memory = self.memory[:, :, 0].copy()

    def make_network(
        self, outputs: int, activation: Activation, initialiser: Initialiser
    ) -> Recurrent:
        settings, pack = self.settings, self.pack
        assert settings.lstm_size
        gates = network_for(settings, pack, [4 * settings.lstm_size], activation, orthogonal(1.0))
        sizes = [settings.lstm_size, *settings.hidden_sizes, outputs]
        return Recurrent.create(gates, sizes, activation, initialiser, pack.random)

    def infer(self, observations: Array, step: int) -> Array:
        starts = self.starts[:, step] = self.pack.sampler.starts
        self.acting_memory[starts] = 0
        outputs, self.acting_memory = self.actor.step(observations, self.acting_memory)
        return outputs

    @torch.no_grad()
    def batch(self, rollout: Rollout) -> Sequence[Tensor]:
        """The context is the memory before each step, the episodes' starts, and any masks."""
        settings, tensor, flat = self.settings, self.pack.tensor, rollout.flat()
        observations, starts = tensor(flat.observations), tensor(self.starts).flatten(1)
        first = tensor(self.memory)
        outputs, memories = self._unroll(observations, first, starts)
        # From the memory before any reset, so that a time limit bootstraps within its episode.
        next_values, _ = self.critic.step(flat.next_observations, memories[-1].cpu().numpy())
        values = outputs[-1][..., -1].cpu().numpy()
        estimates = advantages_from(
            rollout, values, next_values, settings.gamma, settings.gae_lambda
        )
        history = torch.cat([first, torch.stack(memories, 2)], 1)
        before, last = history.split([settings.rollout_size, settings.num_envs], 1)
        self.memory = last.cpu().numpy().copy()
        others = map(tensor, (flat.actions, *estimates))
        return [observations, *others, before.contiguous(), starts, *self.masks_of(rollout)]

    def draw_minibatches(self, count: int, epochs: int) -> Iterator[Array]:
        """Whole sequences side by side: all their first steps, then all their second steps."""
        length, envs = self.settings.sequence_length, self.settings.num_envs
        sequences = self.settings.rollout_size // length
        for chosen in minibatch_positions(self.pack.random, sequences, count, epochs):
            firsts = chosen // envs * length * envs + chosen % envs
            yield (firsts[:, None] + envs * np.arange(length)[:, None]).reshape(len(firsts), -1)

    def batch_log_probs(self, observations: Tensor, actions: Tensor, *context: Tensor) -> Tensor:
        return self._evaluate(self.settings.num_envs, observations, actions, *context)[0]

    def evaluate_actions(
        self, observations: Tensor, actions: Tensor, *context: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        sequences = observations.shape[1] // self.settings.sequence_length
        return self._evaluate(sequences, observations, actions, *(context or self.context))

    def _evaluate(
        self, sequences: int, observations: Tensor, actions: Tensor, *context: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        memory, starts, *masks = context
        outputs, _ = self._unroll(observations, memory[:, :sequences], starts)
        return self.evaluate_outputs(outputs, actions, *masks)

    def _unroll(
        self, observations: Tensor, memory: Tensor, starts: Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each network's outputs, and each one's memories."""
        results = [
            network.unroll(observations, own, starts)
            for network, own in zip(self.networks, memory.unbind(2), strict=True)
            if isinstance(network, Recurrent)
        ]
        return [outputs for outputs, _ in results], [memories for _, memories in results]
