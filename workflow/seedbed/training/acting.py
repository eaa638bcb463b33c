"""What evaluation and `load_policy` need of a trained policy, whatever made it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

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


class _LikePackPolicy(TrainedPolicy):
    def __init__(self, policy: Any) -> None:
        self._policy = policy

    def decide(self, situation: Situation) -> Decision:
        outputs = self._policy.outputs(situation.observations)
        return Decision(
            self._policy.actions(outputs), None, np.asarray(np.isfinite(outputs).all(2))
        )

    def digest(self, index: int) -> str:
        return str(self._policy.digest(index))

    def serialise(self, index: int) -> bytes:
        return bytes(self._policy.serialise(index))


def as_trained_policy(policy: Any) -> TrainedPolicy:
    """A plug-in may return any object that has `outputs` and `actions`, as a `PackPolicy` does."""
    return policy if isinstance(policy, TrainedPolicy) else _LikePackPolicy(policy)
