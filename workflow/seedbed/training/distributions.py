"""How a stochastic actor's outputs become actions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from seedbed.envs.base import Spaces
from seedbed.kernels.elementary import HALF_LOG_2PI, exp_of
from seedbed.kernels.networks import Network
from seedbed.kernels.objectives import categorical
from seedbed.kernels.overrides import is_unchanged
from seedbed.kernels.policy_gradient import IMPOSSIBLE as IMPOSSIBLE
from seedbed.kernels.state import Array, Fixed, PerSeed
from seedbed.kernels.streams import Streams

Act = Callable[[Array, int], Array]


def best_choices(scores: Array, choices: Sequence[int]) -> Array:
    """For each part of an action, the highest of its own stretch of `[seeds, envs, scores]`."""
    return np.stack([part.argmax(2) for part in np.split(scores, np.cumsum(choices)[:-1], 2)], 2)


@dataclass(frozen=True)
class NoisyActor(Fixed):
    """An `Act` that adds noise to a network's outputs. A sampler may run it in a kernel."""

    network: Network
    noise: Array
    """`[steps, seeds, envs, outputs]`."""
    chooses: bool
    """Whether the action is the place of the highest sum, and not the sums themselves."""

    def __call__(self, observations: Array, step: int) -> Array:
        outputs: Array = self.network.infer(observations) + self.noise[step]
        return np.asarray(outputs.argmax(2)) if self.chooses else outputs

    def fits(self, steps: int, shape: tuple[int, int], spaces: Spaces) -> bool:
        sizes = self.network.sizes
        return (
            self.noise.shape == (steps, *shape, sizes[-1])
            and self.noise.dtype == np.float32
            and (sizes[0], sizes[-1]) == (spaces.observation_size, spaces.action_size)
            and (len(self.network.weights), self.chooses) == (shape[0], spaces.discrete)
        )


class Categorical(PerSeed):
    """The outputs are logits."""

    @property
    def parameters(self) -> list[Tensor]:
        return []

    def explorer(self, actor: Network, random: Streams, steps: int, envs: int) -> Act:
        """A function that samples actions for the next `steps` steps."""
        noise = self.noise(random, steps, envs, actor.sizes[-1])
        if is_unchanged(self, Categorical, "action"):
            return NoisyActor(actor, noise, chooses=True)
        return lambda observations, step: self.action(actor.infer(observations) + noise[step])

    def noise(self, random: Streams, steps: int, envs: int, size: int) -> Array:
        """`[steps, seeds, envs, size]`. Added to the outputs, it makes their `action` a sample."""
        gumbel = random.draw(lambda generator: generator.gumbel(size=(steps, envs, size)))
        return np.ascontiguousarray(gumbel.swapaxes(0, 1), np.float32)

    def action(self, logits: Array) -> Array:
        return logits.argmax(2)  # type: ignore[no-any-return]

    def log_prob_and_entropy(self, logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return categorical(logits, actions)


class MultiCategorical(Categorical):
    """An independent choice for each part of an action. Their logits follow one another."""

    not_state = ("choices", "_table")

    def __init__(self, choices: Sequence[int], device: torch.device) -> None:
        self.choices = list(choices)
        counts, places = np.array(choices)[:, None], np.arange(max(choices))
        table = np.where(places < counts, counts.cumsum(0) - counts + places, sum(choices))
        self._table = torch.from_numpy(table).to(device)
        """Where each part's logits lie. Short rows are filled with the position past the last."""

    def action(self, logits: Array) -> Array:
        return best_choices(logits, self.choices)

    def log_prob_and_entropy(self, logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        padded = torch.nn.functional.pad(logits, (0, 1), value=IMPOSSIBLE)
        by_part = padded.index_select(2, self._table.flatten())
        terms = categorical(by_part.view(len(logits), -1, max(self.choices)), actions.flatten(1))
        log_probs, entropy = (term.view(actions.shape).sum(2) for term in terms)
        return log_probs, entropy


class Gaussian(PerSeed):
    """The outputs are means; the deviations are parameters of their own."""

    def __init__(self, pack_size: int, action_size: int, device: torch.device) -> None:
        self.log_std = torch.zeros(pack_size, action_size, device=device, requires_grad=True)

    @property
    def parameters(self) -> list[Tensor]:
        return [self.log_std]

    def explorer(self, actor: Network, random: Streams, steps: int, envs: int) -> Act:
        noise = self.noise(random, steps, envs, actor.sizes[-1])
        return NoisyActor(actor, noise, chooses=False)

    def noise(self, random: Streams, steps: int, envs: int, size: int) -> Array:
        std = exp_of(self.log_std.detach().cpu().numpy())[:, None]
        noise: Array = random.normal(steps, envs, size).swapaxes(0, 1) * std
        return noise

    def action(self, means: Array) -> Array:
        return means

    def log_prob_and_entropy(self, means: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        log_std = self.log_std.unsqueeze(1)
        z = (actions - means) * (-log_std).exp()
        log_scale = (log_std + HALF_LOG_2PI).sum(2)
        return -0.5 * (z * z).sum(2) - log_scale, log_scale + 0.5 * means.shape[2]


def distribution_for(
    spaces: Spaces, pack_size: int, device: torch.device
) -> Categorical | Gaussian:
    if spaces.choices:
        return Categorical() if spaces.discrete else MultiCategorical(spaces.choices, device)
    return Gaussian(pack_size, spaces.action_size, device)
