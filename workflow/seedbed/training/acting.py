"""What evaluation and `load_policy` need of a trained policy, whatever made it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from seedbed.kernels.state import Array
from seedbed.kernels.streams import Streams


class Situation(NamedTuple):
    """Of a batch of episodes that started together. The batch keeps its size to the end."""

    observations: Array
    """`[seeds, envs, size]`."""
    infos: Callable[[], list[dict[str, Any]]]
    """Fetches them, seed after seed. An env with `action_mask` has the mask in each."""
    memory: Any
    """From the decision before; None when the episodes start."""
    random: Streams
    """The same at each step of these episodes, and apart from training's."""
    deterministic: bool = True


class Decision(NamedTuple):
    actions: Array
    memory: Any
    is_finite: Array
    """`[seeds, envs]`. A seed with a running episode that is not has diverged."""


class TrainedPolicy(ABC):
    @abstractmethod
    def decide(self, situation: Situation) -> Decision: ...

    @abstractmethod
    def digest(self, index: int) -> str:
        """Of one seed's weights."""

    @abstractmethod
    def serialise(self, index: int) -> bytes:
        """The content of one seed's policy.pt, which `loading.read_policy` reads."""
