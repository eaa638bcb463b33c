"""An env's spaces as Stable-Baselines3 can take them. Those that it takes anyway are kept."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space

from seedbed.envs.base import Spaces
from seedbed.envs.making import image_of
from seedbed.envs.masks import choices_of, is_shifted

Space = spaces.Space[Any]
Keys = tuple[Any, ...]


def _leaves(space: Space, keys: Keys = ()) -> Iterator[tuple[Keys, Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*keys, key))
    else:
        yield keys, space


def _from_zero(space: Space) -> Space:
    """Choices in one row, each counted from 0."""
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec.ravel())
    return space


class Translation:
    def __init__(self, observation: Space, action: Space, has_usual_network: bool) -> None:
        """The usual network for images needs the shape `[channels, height, width]`, and room."""
        self._has_usual_network = has_usual_network
        self._leaves, self._env = dict(_leaves(observation)), Spaces(observation, action)
        parts = {"/".join(map(str, x)): self._seen_as(own, x) for x, own in self._leaves.items()}
        self.observation_space = parts[""] if () in self._leaves else spaces.Dict(parts)
        self._parts = parts
        self.action_space = action
        if choices_of(action) and (is_shifted(action) or len(action.shape or ()) > 1):
            self.action_space = _from_zero(action)
            if isinstance(action, spaces.MultiBinary):
                self.action_space = spaces.MultiBinary(self._env.action_size // 2)
        elif isinstance(action, spaces.Box) and is_shifted(action):
            self.action_space = spaces.Box(action.low, action.high, dtype=np.float32)
        self._keeps_actions = self.action_space is action

    def _seen_as(self, space: Space, keys: Keys) -> Space:
        if not (isinstance(space, spaces.Box) and self._has_usual_network):
            return _from_zero(space)
        if (image := image_of(space)) and len(space.shape) != 3:
            shape = (image.frames * image.colours, image.height, image.width)
            return spaces.Box(0, 255, shape, np.uint8)
        if keys and is_image_space(space) and not image:
            return spaces.Box(0, 1, space.shape, np.float32)
        return space

    def observations(self, batch: Any) -> Any:
        found = {}
        for (keys, space), (name, seen_as) in zip(
            self._leaves.items(), self._parts.items(), strict=True
        ):
            values = batch
            for key in keys:
                values = values[key]
            found[name] = (
                values if seen_as is space else _converted(np.asarray(values), space, seen_as)
            )
        return found[""] if () in self._leaves else found

    def actions(self, batch: Any) -> Any:
        return batch if self._keeps_actions else np.array([self._env.to_env(x) for x in batch])


def _converted(values: Any, space: Space, seen_as: Any) -> Any:
    if not isinstance(space, spaces.Box):
        return (values - getattr(space, "start", 0)).reshape(len(values), *seen_as.shape)
    if not (image := image_of(space)):
        return values.astype(np.float32) / 255
    return values.reshape(-1, *image).transpose(0, 1, 4, 2, 3).reshape(-1, *seen_as.shape)
