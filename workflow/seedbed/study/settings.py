"""What planning needs to know of an algorithm, without importing torch: its settings class."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator

from seedbed.study.values import Count, Section, as_list

Actions = Literal["discrete", "continuous", "multi_discrete", "multi_binary"]
LayerSizes = Annotated[list[Count], BeforeValidator(as_list)]

CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
"""The filters, their side and their stride, in each layer of the network for images."""
SMALLEST_IMAGE_SIDE = 36


class Image(NamedTuple):
    """How the bytes of an image observation are laid out."""

    frames: int
    height: int
    width: int
    colours: int

    @property
    def patch_layers(self) -> list[tuple[int, int]]:
        """Each convolution's fan-in and fan-out."""
        channels = [self.frames * self.colours, *(filters for filters, _, _ in CONVOLUTIONS)]
        layers = zip(channels, CONVOLUTIONS, strict=False)
        return [(inputs * side * side, filters) for inputs, (filters, side, _) in layers]

    @property
    def features(self) -> int:
        """How many numbers the convolutions leave."""
        height, width = self.height, self.width
        for _, side, stride in CONVOLUTIONS:
            height, width = (height - side) // stride + 1, (width - side) // stride + 1
        return height * width * CONVOLUTIONS[-1][0]


@dataclass(frozen=True)
class EnvShape:
    actions: Actions | None
    """None for an action space that is none of Discrete, Box, MultiDiscrete and MultiBinary."""
    action_size: int
    observation_size: int
    image: Image | None = None
    reach: float = 1
    """How far from 0 a continuous action can lie."""
    stacked: int = 1
    """Of how many successive frames an observation is made."""

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.reach)


class AddedLater:
    """Marks a parameter that a release added: at its default it stays out of a run's identity."""


class YieldsName:
    """Marks a later parameter of a built-in, whose name a study may already use for another."""


class Settings(Section):
    """An algorithm's parameters, as fields, and the facts that planning asks about it."""

    action_spaces: ClassVar[tuple[Actions, ...]] = ("discrete", "continuous")
    uses_action_masks: ClassVar[bool] = False
    """Whether it keeps to the legal actions of an env with `action_mask`."""
    uses_batched_envs: ClassVar[bool] = False
    """Whether an agent takes the batched classic envs, as built-ins do. They have no `call`."""
    revision: ClassVar[int] = 1
    """Raised when a built-in's numbers change on purpose."""
    continuous_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults that differ where actions are continuous."""
    image_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults that differ where observations are images; they override the continuous ones."""
    devices: ClassVar[tuple[str, ...]] = ("cpu", "cuda")

    num_envs: Count = 1
    """Copies of the env that each seed steps together."""

    @property
    def worker_processes(self) -> int:
        """How many processes the algorithm starts; each steps `num_envs` envs per seed."""
        return 0

    def unmet_need(self, shape: EnvShape) -> str | None:
        """What the algorithm needs and the env lacks, apart from the kind of its actions."""
        return None

    def caveat(self, steps: int) -> str | None:
        """What a reader should know about a run of this length."""
        return None

    def learning_warning(self, shape: EnvShape) -> str | None:
        """Why it may do worse on this env than it could."""
        return None

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        """Roughly how many 32-bit numbers a seed keeps in memory; packs are sized from it."""
        return 0

    @classmethod
    def yielding_names(cls) -> set[str]:
        return {name for name, field in cls.model_fields.items() if YieldsName in field.metadata}

    def added(self, name: str) -> Any:
        """A `YieldsName` parameter; None if it is absent, or is a plug-in's own of that name."""
        return getattr(self, name) if name in self.yielding_names() else None

    def identity(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.model_dump(mode="json").items()
            if AddedLater not in (field := type(self).model_fields[name]).metadata
            or getattr(self, name) != field.default
        }


class BaselineSettings(Settings):
    """Of an agent whose networks take flat observations, and which has no use for action masks.

    It knows of a replay buffer by the parameters `buffer_size` and `learning_starts`.
    """

    uses_batched_envs: ClassVar[bool] = True
    takes_images: ClassVar[bool] = False
    needs_bounded_actions: ClassVar[bool] = False

    def unmet_need(self, shape: EnvShape) -> str | None:
        if self.needs_bounded_actions and not shape.bounded:
            return "actions with finite bounds"
        if shape.image and not self.takes_images:
            return "observations that are not images, or networks for them and `takes_images`"
        return None if shape.observation_size else "observations of a fixed size"

    def caveat(self, steps: int) -> str | None:
        return learns_nothing(steps, getattr(self, "learning_starts", 0))

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        rows = min(getattr(self, "buffer_size", 0), steps)
        # A checkpoint and a resume each hold further copies of the buffer.
        return 4 * rows * (2 * shape.observation_size + shape.action_size + 2)


def learns_nothing(steps: int, learning_starts: int) -> str | None:
    if steps > learning_starts:
        return None
    return f"learns nothing in {steps:,} steps, as learning_starts is {learning_starts:,}"


def network_floats(shape: EnvShape, hidden_sizes: list[int], batch_size: int) -> int:
    """Weights with their gradient, Adam's moments and a copy, and one batch's activations."""
    inputs = shape.image.features if shape.image else shape.observation_size
    sizes = [inputs, *hidden_sizes, shape.action_size]
    weights = sum(fan_in * fan_out for fan_in, fan_out in pairwise(sizes))
    activations = sum(sizes) + (shape.observation_size if shape.image else 0)
    return (8 if shape.image else 5) * weights + 3 * batch_size * activations
