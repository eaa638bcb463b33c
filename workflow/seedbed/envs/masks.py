"""Bringing an env's legal actions into one form, wherever it keeps them."""

from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from seedbed.errors import SeedbedError, listed

MASK = "action_mask"
"""The key of `info` under which algorithms find the mask."""


def choices_of(space: spaces.Space[Any]) -> list[int] | None:
    """How many choices each part of an action has; None if it is not made of choices."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return [int(n) for n in space.nvec.ravel()]
    if isinstance(space, spaces.MultiBinary):
        return [2] * int(np.prod(space.shape))
    return None


def is_shifted(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Box):
        return space.dtype.kind != "f"
    return bool(np.any(getattr(space, "start", 0)))


def random_action(space: spaces.Space[Any], mask: NDArray[np.bool_] | None) -> Any:
    """Uniform among the legal ones, from the space's own generator."""
    if mask is None:
        return space.sample()
    parts = np.split(mask, np.cumsum(choices_of(space) or [])[:-1])
    picks = np.array([space.np_random.choice(part.nonzero()[0]) for part in parts], space.dtype)
    return (picks.reshape(space.shape or ()) + getattr(space, "start", 0))[()]


def masks_in(infos: Sequence[dict[str, Any]], size: int) -> NDArray[np.bool_]:
    """As `[copies, size]`. A copy that has crashed or never started may do anything."""
    anything = np.ones(size, np.bool_)
    return np.array([info.get(MASK, anything) for info in infos], np.bool_)


def _flat(given: Any) -> NDArray[Any]:
    """Gymnasium nests a MultiDiscrete's mask in tuples, with an array for each part."""
    is_nested = isinstance(given, list | tuple) and given and not np.isscalar(given[0])
    return np.concatenate([_flat(part) for part in given]) if is_nested else np.ravel(given)


class ActionMask(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Puts a flag for each choice of each part of the action into `info`, one after another."""

    def __init__(self, env: gymnasium.Env[Any, Any], source: str) -> None:
        super().__init__(env)
        if not (choices := choices_of(env.action_space)):
            raise SeedbedError(f"action_mask needs discrete actions, not {env.action_space}")
        self.source, self.size = source, sum(choices)
        self.starts = np.cumsum(choices) - choices

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        return observation, info | {MASK: self._mask(info, has_ended=False)}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        # Nothing follows the end of the task, and an env may have no mask there.
        mask = np.ones(self.size, np.bool_) if terminated else self._mask(info, truncated)
        return observation, reward, terminated, truncated, info | {MASK: mask}

    def _mask(self, info: dict[str, Any], has_ended: bool) -> NDArray[np.bool_]:
        given = info.get(self.source)
        if given is None and self.env.has_wrapper_attr(self.source):
            given = self.env.get_wrapper_attr(self.source)
            given = given() if callable(given) else given
        if given is None and not has_ended:
            raise SeedbedError(
                f"action_mask: no method and no key of info named '{self.source}' gives a mask. "
                f"The info has {f'the keys {listed(info)}' if info else 'no keys'}."
            )
        mask = np.ones(self.size) if given is None else _flat(given)
        if len(mask) != self.size or not ((mask == 0) | (mask == 1)).all():
            raise SeedbedError(
                f"action_mask: expected {self.size} flags of 0 or 1, one for each choice of "
                f"{self.action_space}, but '{self.source}' is {mask.tolist()!r:.80}"
            )
        if np.add.reduceat(mask != 0, self.starts).all():
            return np.array(mask, np.bool_)
        if has_ended:
            return np.ones(self.size, np.bool_)
        raise SeedbedError(
            f"action_mask: '{self.source}' leaves no legal action, though the episode goes on. "
            "End the episode there, or add an action that does nothing."
        )
