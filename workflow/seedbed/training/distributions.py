"""How a stochastic actor's outputs become actions."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from seedbed.envs.base import Spaces
from seedbed.kernels.networks import Network
from seedbed.kernels.objectives import categorical
from seedbed.kernels.state import Array, PerSeed
from seedbed.kernels.streams import Streams

Act = Callable[[Array, int], Array]
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Categorical(PerSeed):
    """The outputs are logits."""

    @property
    def parameters(self) -> list[Tensor]:
        return []

    def explorer(self, actor: Network, random: Streams, steps: int, envs: int) -> Act:
        """A function that samples actions for the next `steps` steps."""
        gumbel = random.draw(lambda g: g.gumbel(size=(steps, envs, actor.sizes[-1])))
        noise = np.ascontiguousarray(gumbel.swapaxes(0, 1), np.float32)
        return lambda observations, step: (actor.infer(observations) + noise[step]).argmax(2)

    def log_prob_and_entropy(self, logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return categorical(logits, actions)


class Gaussian(PerSeed):
    """The outputs are means; the deviations are parameters of their own."""

    def __init__(self, pack_size: int, action_size: int, device: torch.device) -> None:
        self.log_std = torch.zeros(pack_size, action_size, device=device, requires_grad=True)

    @property
    def parameters(self) -> list[Tensor]:
        return [self.log_std]

    def explorer(self, actor: Network, random: Streams, steps: int, envs: int) -> Act:
        std = self.log_std.detach().exp().cpu().numpy()[:, None]
        noise = random.normal(steps, envs, actor.sizes[-1]).swapaxes(0, 1) * std
        return lambda observations, step: actor.infer(observations) + noise[step]

    def log_prob_and_entropy(self, means: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        log_std = self.log_std.unsqueeze(1)
        z = (actions - means) * (-log_std).exp()
        log_scale = (log_std + _HALF_LOG_2PI).sum(2)
        return -0.5 * (z * z).sum(2) - log_scale, log_scale + 0.5 * means.shape[2]


def distribution_for(
    spaces: Spaces, pack_size: int, device: torch.device
) -> Categorical | Gaussian:
    return Categorical() if spaces.discrete else Gaussian(pack_size, spaces.action_size, device)
