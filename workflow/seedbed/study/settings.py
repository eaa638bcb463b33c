"""What planning needs to know of an algorithm, without importing torch: its settings class."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator

from seedbed.study.values import Count, Section, as_list

Actions = Literal["discrete", "continuous"]
LayerSizes = Annotated[list[Count], BeforeValidator(as_list)]


@dataclass(frozen=True)
class EnvShape:
    actions: Actions | None
    """None for an action space that is neither Discrete nor Box."""
    action_size: int
    observation_size: int


class AddedLater:
    """Marks a parameter that a release added: at its default it stays out of a run's identity."""


class Settings(Section):
    """An algorithm's parameters, as fields, and the facts that planning asks about it."""

    action_spaces: ClassVar[tuple[Actions, ...]] = ("discrete", "continuous")
    revision: ClassVar[int] = 1
    """Raised when a built-in's numbers change on purpose."""
    continuous_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults that differ where actions are continuous."""

    num_envs: Count = 1
    """Copies of the env that each seed steps together."""

    def floats_per_seed(self, shape: EnvShape, steps: int) -> int:
        """Roughly how many 32-bit numbers a seed keeps in memory; packs are sized from it."""
        return 0

    def identity(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.model_dump(mode="json").items()
            if AddedLater not in (field := type(self).model_fields[name]).metadata
            or getattr(self, name) != field.default
        }


def network_floats(shape: EnvShape, hidden_sizes: list[int], batch_size: int) -> int:
    """Weights with their gradient, Adam's moments and a copy, and one batch's activations."""
    sizes = [shape.observation_size, *hidden_sizes, shape.action_size]
    weights = sum(fan_in * fan_out for fan_in, fan_out in pairwise(sizes))
    return 5 * weights + 3 * batch_size * sum(sizes)
