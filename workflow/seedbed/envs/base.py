"""What every way of running envs offers: a flat row of copies that never reset by themselves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from seedbed.envs.making import image_of
from seedbed.envs.masks import choices_of
from seedbed.kernels.state import Array, Fixed
from seedbed.study.settings import Image


class Bounds(NamedTuple):
    """Of continuous actions."""

    centre: Array
    radius: Array

    def stretch(self, actions: Array) -> Array:
        """From between -1 and 1 to the env's range."""
        stretched: Array = self.centre + self.radius * actions
        return stretched


@dataclass(frozen=True)
class Spaces(Fixed):
    """An env's spaces. Algorithms see flat observations, and actions from 0 or as flat vectors."""

    observation: spaces.Space[Any]
    action: spaces.Space[Any]

    @property
    def discrete(self) -> bool:
        return isinstance(self.action, spaces.Discrete)

    @cached_property
    def choices(self) -> list[int] | None:
        """How many each part of an action has; None for continuous actions."""
        return choices_of(self.action)

    @cached_property
    def observation_size(self) -> int:
        return spaces.flatdim(self.observation)

    @cached_property
    def action_size(self) -> int:
        """The number of discrete actions, summed over their parts, or a continuous one's length."""
        return sum(self.choices) if self.choices else spaces.flatdim(self.action)

    @cached_property
    def image(self) -> Image | None:
        return image_of(self.observation)

    @cached_property
    def observation_type(self) -> type:
        """Images stay bytes all the way to the network."""
        return np.uint8 if self.image else np.float32

    @cached_property
    def bounds(self) -> Bounds:
        space: Any = self.action
        low, high = (edge.astype(np.float32).ravel() / 2 for edge in (space.low, space.high))
        return Bounds(high + low, high - low)

    def flatten(self, observation: Any) -> Any:
        if type(observation) is np.ndarray and isinstance(self.observation, spaces.Box):
            return observation.ravel()
        return spaces.flatten(self.observation, observation)

    def to_env(self, action: Any) -> Any:
        space: Any = self.action
        if isinstance(space, spaces.Discrete):
            return int(action) + int(space.start)
        if self.choices:
            return np.asarray(action.reshape(space.shape) + getattr(space, "start", 0), space.dtype)
        clipped = np.minimum(np.maximum(action.reshape(space.shape), space.low), space.high)
        return np.asarray(clipped if space.dtype.kind == "f" else clipped.round(), space.dtype)


class NativeSpaces(Spaces):
    """Each observation and action is left as the env has it, as the one item of an array."""

    observation_type = object

    @cached_property
    def observation_size(self) -> int:
        return 1

    def flatten(self, observation: Any) -> Any:
        return boxed([_own_copy(observation)])

    def to_env(self, action: Any) -> Any:
        return _own_copy(action[0])


def _own_copy(value: Any) -> Any:
    is_plain = isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject
    return value.copy() if is_plain else deepcopy(value)


def boxed(items: Sequence[Any]) -> Array:
    """An array of objects, which NumPy does not look into."""
    return np.fromiter(items, object, len(items))


class Outcome(NamedTuple):
    """Of one step of all copies. Rows of copies that were not stepped are zero."""

    observations: Array
    rewards: Array
    scores: Array
    """The env's own rewards, from beneath any wrappers."""
    terminated: Array
    truncated: Array

    @classmethod
    def blank(cls, copies: int, observation_size: int, dtype: type = np.float32) -> "Outcome":
        observations: Array = np.zeros((copies, observation_size), dtype)
        flags = np.zeros(copies, np.bool_), np.zeros(copies, np.bool_)
        return cls(observations, np.zeros(copies), np.zeros(copies), *flags)


class Envs(ABC):
    spaces: Spaces
    time_limit: int | None
    has_lives = False
    """Whether a wrapper may end an episode for the learner, while the game goes on."""

    def __init__(self) -> None:
        self.errors: dict[int, str] = {}
        """Tracebacks of copies that raised, for the caller to take."""

    @abstractmethod
    def reset(self, copy: int, seed: int | None = None) -> Array: ...

    @abstractmethod
    def step(self, actions: Array, running: Array) -> Outcome: ...

    def goes_on(self, copy: int) -> bool:
        """Whether the copy has just lost a life, so that a reset continues its game."""
        return False

    @abstractmethod
    def infos(self) -> list[dict[str, Any]]:
        """Each copy's, from its latest step or reset. A restore does not bring them back."""

    @abstractmethod
    def call(self, copy: int, name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        """The env's attribute or, if that is a method, its result."""

    @abstractmethod
    def save(self, copy: int) -> Any: ...

    @abstractmethod
    def restore(self, copy: int, state: Any) -> bool:
        """False if the episode could not be brought back; the copy then needs a reset."""

    @abstractmethod
    def close(self) -> None: ...
