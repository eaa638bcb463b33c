"""Making an env as a study describes it."""

import copy
import functools
import importlib.util
import inspect
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from seedbed.envs.families import EXTRAS, complete_imported, family_of
from seedbed.envs.masks import ActionMask
from seedbed.errors import SeedbedError
from seedbed.study.env import ATARI, Wrapper
from seedbed.study.importing import allow_local_imports, load_object
from seedbed.study.settings import SMALLEST_IMAGE_SIDE, Image

GymEnv = gymnasium.Env[Any, Any]

_registered_by: dict[str, str] = {}
"""For the ids that a `module:Id` has brought in so far, that module."""


def wrapper_path(name: str) -> str:
    if name == ATARI:
        return "seedbed.envs.atari:Atari"
    if ":" in name:
        return name
    return ":".join(name.rsplit(".", 1)) if "." in name else f"gymnasium.wrappers:{name}"


def register(env_id: str) -> str:
    """Import the module that registers the env, and return the id it is registered under."""
    module, _, name = env_id.rpartition(":")
    allow_local_imports()
    if module:
        before = set(gymnasium.registry)
        importlib.import_module(module)
        _registered_by.update(dict.fromkeys(gymnasium.registry.keys() - before, module))
    elif (family := family_of(name)) and not _is_users(name):
        # dm_control warns of a missing display, and turns on every library's deprecation warnings.
        with warnings.catch_warnings(action="ignore"):
            for needed in family.modules:
                importlib.import_module(needed)
    elif name in _registered_by:
        # Its job would not import the other entry's module.
        raise SeedbedError(f"write '{_registered_by[name]}:{name}', as that module registers it")
    elif name not in gymnasium.registry and importlib.util.find_spec("ale_py"):
        importlib.import_module("ale_py")  # for its old ids, such as Pong-v4
    complete_imported(name)
    return name


def _is_users(name: str) -> bool:
    """Whether an id that begins like a family's has been registered with other code."""
    if name not in _registered_by:
        return False
    return builder_of(name).partition(".")[0] not in EXTRAS


def builder_of(name: str) -> str:
    """The module of a registered env's class or function."""
    entry = gymnasium.spec(name).entry_point
    while isinstance(entry, functools.partial):
        entry = entry.func
    return entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")


class _FreshObservations(gymnasium.ObservationWrapper[Any, Any, Any]):
    """An env may fill the same array at every step, while a wrapper keeps the earlier ones."""

    def observation(self, observation: Any) -> Any:
        return copy.deepcopy(observation)


def make_env(
    env_id: str,
    kwargs: Mapping[str, Any],
    wrappers: Sequence[Wrapper],
    innermost: Callable[[GymEnv], GymEnv] = lambda env: env,
    action_mask: str | None = None,
) -> GymEnv:
    """The env with its wrappers; `innermost` goes beneath them."""
    # An env may keep or change its arguments, which must reach neither the spec nor other copies.
    kwargs, wrappers = copy.deepcopy((kwargs, wrappers))
    env = innermost(gymnasium.make(register(env_id), **{"disable_env_checker": True, **kwargs}))
    if wrappers:
        env = _FreshObservations(env)
    for wrapper in wrappers:
        wrap = load_object(wrapper_path(wrapper.uses))
        env = wrap(env, **_with_tuples(wrap, wrapper.kwargs))
    return ActionMask(env, action_mask) if action_mask else env


def _with_tuples(function: Callable[..., Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """YAML has only lists, and wrappers such as ResizeObservation insist on a tuple."""
    parameters = inspect.signature(function).parameters.values()
    tuples = {given.name for given in parameters if "tuple" in str(given.annotation).lower()}
    return {
        name: tuple(value) if name in tuples and isinstance(value, list) else value
        for name, value in kwargs.items()
    }


def image_of(space: spaces.Space[Any]) -> Image | None:
    """Bytes from 0 to 255, with two adjacent axes that are long enough for the convolutions."""
    if not (isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.min() == 255):
        return None
    shape = space.shape
    for axis in range(len(shape) - 1):
        if min(shape[axis : axis + 2]) >= SMALLEST_IMAGE_SIDE:
            frames, colours = math.prod(shape[:axis]), math.prod(shape[axis + 2 :])
            return Image(frames, shape[axis], shape[axis + 1], colours)
    return None


def layers_of(env: GymEnv) -> list[GymEnv]:
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def layout_of(space: spaces.Space[Any]) -> Any:
    """Without the bounds of a Box, which a shift may well move."""
    if isinstance(space, spaces.Dict):
        return [(key, layout_of(part)) for key, part in space.items()]
    if isinstance(space, spaces.Tuple):
        return tuple(map(layout_of, space))
    return (space.shape, space.dtype.kind) if isinstance(space, spaces.Box) else space
