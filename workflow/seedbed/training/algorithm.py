"""What an algorithm is given, and what it has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor

from seedbed.envs.base import Spaces
from seedbed.kernels import networks
from seedbed.kernels.convolutions import ConvNet
from seedbed.kernels.state import Array, Fixed, PerSeed
from seedbed.kernels.streams import Streams
from seedbed.study.builtin import MASKED
from seedbed.study.settings import Settings
from seedbed.study.spec import Spec
from seedbed.telemetry import Telemetry
from seedbed.training.acting import TrainedPolicy
from seedbed.training.sampler import Sampler

Losses = Mapping[str, Tensor]
"""Each of the shape `[seeds]`. A seed with one that is not finite has diverged."""
SettingsType = TypeVar("SettingsType", bound=Settings)


@dataclass(frozen=True)
class Pack(Fixed):
    """The seeds that train together, and the means to train them."""

    outlasts_training = False

    size: int
    steps: int
    """Where `sampler.steps` is to end: each seed's budget, after any steps of its parents."""
    spaces: Spaces
    sampler: Sampler
    random: Streams
    telemetry: Telemetry
    device: torch.device
    spec: Spec
    is_masked: bool = False
    """Whether the env gives the legal actions, and the algorithm is one that keeps to them."""

    @property
    def progress(self) -> float:
        return (self.sampler.steps - self.spec.first_step) / self.spec.steps

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def network(
        self,
        hidden_sizes: Sequence[int],
        outputs: int,
        activation: networks.Activation,
        initialiser: networks.Initialiser = networks.uniform,
    ) -> networks.Network:
        """A network on the env's observations. Images get convolutions first, and always ReLU."""
        if image := self.spaces.image:
            dense = [*hidden_sizes, outputs]
            return ConvNet.create(image, dense, initialiser, self.random, self.device)
        sizes = [self.spaces.observation_size, *hidden_sizes, outputs]
        return networks.MLP.create(sizes, activation, initialiser, self.random, self.device)


class Algorithm(PerSeed, ABC, Generic[SettingsType]):
    """Create all state in the constructor, as attributes: checkpoints then find it (`PerSeed`)."""

    settings_class: ClassVar[type[Any]]
    not_state = ("settings",)
    is_exact = True
    """Whether a seed always gives the same bits."""
    built_in: ClassVar[str] = ""
    """The name of the built-in that it is, or was derived or copied from."""

    def __init__(self, settings: SettingsType, pack: Pack) -> None:
        self.settings = settings
        self.pack = pack

    @property
    @abstractmethod
    def steps_per_iteration(self) -> int:
        """The env steps per seed that the next call of `iterate` takes."""

    @abstractmethod
    def iterate(self) -> Losses:
        """Sample, then learn."""

    @abstractmethod
    def policy(self) -> TrainedPolicy:
        """What is evaluated and saved."""

    def close(self) -> None:
        """End any processes that the algorithm started."""


def uses_action_masks(algorithm: type[Any], settings: Settings) -> bool:
    return getattr(algorithm, "built_in", "") in MASKED or settings.uses_action_masks
