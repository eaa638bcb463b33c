"""Making an env as a study describes it, and finding out what it looks like before a job starts."""

import copy
import importlib.util
import inspect
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import parse_env_id

from seedbed.errors import SeedbedError, suggest
from seedbed.study.fingerprint import allow_local_imports, fingerprint_module, is_installed
from seedbed.study.model import Wrapper
from seedbed.study.settings import SMALLEST_IMAGE_SIDE, EnvShape, Image

GymEnv = gymnasium.Env[Any, Any]

# Adding an id here changes what `backend: auto` means for it, which would retrain stored runs.
BATCHED = {"CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"}
ATARI = "Atari"
_registered_by: dict[str, str] = {}
"""For the ids that a `module:Id` has brought in so far, that module."""


def load_object(name: str) -> Any:
    """What `module:attribute` names."""
    module_name, _, attribute = name.partition(":")
    allow_local_imports()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise SeedbedError(f"cannot import '{module_name}': {_described(error)}") from error
    if not hasattr(module, attribute):
        public = [name for name in vars(module) if not name.startswith("_")]
        raise SeedbedError(f"'{module_name}' has no '{attribute}'. {suggest(attribute, public)}")
    return getattr(module, attribute)


def _wrapper_path(name: str) -> str:
    if name == ATARI:
        return "seedbed.training.envs.atari:Atari"
    if ":" in name:
        return name
    return ":".join(name.rsplit(".", 1)) if "." in name else f"gymnasium.wrappers:{name}"


def _register(env_id: str) -> str:
    """Import the module that registers the env, and return the id it is registered under."""
    module, _, name = env_id.rpartition(":")
    allow_local_imports()
    if module:
        before = set(gymnasium.registry)
        importlib.import_module(module)
        _registered_by.update(dict.fromkeys(gymnasium.registry.keys() - before, module))
    elif name.startswith("ALE/") or "NoFrameskip" in name:
        importlib.import_module("ale_py")
    elif name in _registered_by:
        # Its job would not import the other entry's module.
        raise SeedbedError(f"write '{_registered_by[name]}:{name}', as that module registers it")
    elif name not in gymnasium.registry and importlib.util.find_spec("ale_py"):
        importlib.import_module("ale_py")  # for its old ids, such as Pong-v4
    return name


class _FreshObservations(gymnasium.ObservationWrapper[Any, Any, Any]):
    """An env may fill the same array at every step, while a wrapper keeps the earlier ones."""

    def observation(self, observation: Any) -> Any:
        return copy.deepcopy(observation)


def make_env(
    env_id: str,
    kwargs: Mapping[str, Any],
    wrappers: Sequence[Wrapper],
    innermost: Callable[[GymEnv], GymEnv] = lambda env: env,
) -> GymEnv:
    """The env with its wrappers; `innermost` goes beneath them."""
    # An env may keep or change its arguments, which must reach neither the spec nor other copies.
    kwargs, wrappers = copy.deepcopy((kwargs, wrappers))
    env = innermost(gymnasium.make(_register(env_id), **{"disable_env_checker": True, **kwargs}))
    if wrappers:
        env = _FreshObservations(env)
    for wrapper in wrappers:
        wrap = load_object(_wrapper_path(wrapper.uses))
        env = wrap(env, **_with_tuples(wrap, wrapper.kwargs))
    return env


def _with_tuples(function: Callable[..., Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """YAML has only lists, and wrappers such as ResizeObservation insist on a tuple."""
    parameters = inspect.signature(function).parameters.values()
    asked = {given.name for given in parameters if "tuple" in str(given.annotation).lower()}
    return {
        name: tuple(value) if name in asked and isinstance(value, list) else value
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


def shape_of(env: GymEnv) -> EnvShape:
    seen, actions = env.observation_space, env.action_space
    size, image = spaces.flatdim(seen), image_of(seen)
    stacked = env.get_wrapper_attr("stack_size") if env.has_wrapper_attr("stack_size") else 1
    if isinstance(actions, spaces.Discrete):
        return EnvShape("discrete", int(actions.n), size, image, stacked=stacked)
    if isinstance(actions, spaces.Box):
        reach = float(np.abs(np.array([actions.low, actions.high], float)).max())
        reach = reach if actions.is_bounded() else math.inf
        return EnvShape("continuous", spaces.flatdim(actions), size, image, reach, stacked)
    return EnvShape(None, 0, size)


def _with_preprocessing(
    name: str, kwargs: Mapping[str, Any], wrappers: Sequence[Wrapper]
) -> tuple[dict[str, Any], list[Wrapper]]:
    """An Atari game's screen gets the `Atari` wrapper, unless the study uses Gymnasium's."""
    registered, named = gymnasium.spec(name), [wrapper.uses for wrapper in wrappers]
    if (
        not str(registered.entry_point).startswith("ale_py")
        or (registered.kwargs | dict(kwargs)).get("obs_type") == "ram"
        or any(uses.endswith("AtariPreprocessing") for uses in named)
    ):
        return dict(kwargs), list(wrappers)
    added = [] if ATARI in named else [Wrapper(uses=ATARI)]
    return {"frameskip": 1, "obs_type": "grayscale", **kwargs}, [*added, *wrappers]


@dataclass(frozen=True)
class EnvFacts:
    shape: EnvShape
    action_space: str
    can_batch: bool
    code: dict[str, str]
    kwargs: dict[str, Any]
    wrappers: list[Wrapper]
    """With `kwargs`, what the env is made with: the study's, and any standard preprocessing."""


def inspect_env(env_id: str, kwargs: Mapping[str, Any], wrappers: Sequence[Wrapper]) -> EnvFacts:
    try:
        with warnings.catch_warnings(action="ignore"):
            name = _register(env_id)
            _refuse_unknown(name)
            kwargs, wrappers = _with_preprocessing(name, kwargs, wrappers)
            with make_env(env_id, kwargs, wrappers) as env:
                shape, layers = shape_of(env), layers_of(env)
    except SeedbedError:
        raise
    except Exception as error:
        raise SeedbedError(_missing_extra(error) or _described(error)) from error
    if any(isinstance(layer, gymnasium.wrappers.NormalizeObservation) for layer in layers):
        raise SeedbedError(
            "NormalizeObservation keeps statistics that evaluation and the saved policy would "
            "lack. Use the parameter `normalize_observations: true` instead."
        )
    modules = {type(layer).__module__ for layer in layers} | _makers(env_id, wrappers)
    own = [name for name in modules if name.partition(".")[0] not in ("", "gymnasium", "seedbed")]
    code = {
        name: fingerprint
        for module in own
        if not is_installed(module)
        for name, fingerprint in fingerprint_module(module).items()
    }
    can_batch = env_id in BATCHED and not (kwargs or wrappers or own)
    return EnvFacts(shape, type(env.action_space).__name__, can_batch, code, kwargs, wrappers)


def _makers(env_id: str, wrappers: Sequence[Wrapper]) -> set[str]:
    """The modules that register, build and wrap the env; a function there leaves no layer."""
    module, _, name = env_id.rpartition(":")
    entry = gymnasium.spec(name).entry_point
    builder = entry if isinstance(entry, str) else getattr(entry, "__module__", "")
    paths = [module, builder, *(_wrapper_path(wrapper.uses) for wrapper in wrappers)]
    return {path.partition(":")[0] for path in paths}


def layers_of(env: GymEnv) -> list[GymEnv]:
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _refuse_unknown(name: str) -> None:
    if name not in gymnasium.registry:
        parse_env_id(name)
        hint = suggest(name, gymnasium.registry)
        if not hint.startswith("Did"):
            hint = "For an env of your own or of another package, write `module:Id`."
        raise SeedbedError(f"unknown env id '{name}'. {hint}")


def _missing_extra(error: Exception) -> str | None:
    if isinstance(error, gymnasium.error.DependencyNotInstalled | ModuleNotFoundError):
        for package, extra in {"mujoco": "mujoco", "box2d": "box2d", "ale_py": "atari"}.items():
            if package in str(error).lower():
                return f"needs the '{extra}' extra. In the checkout: pip install -e '.[{extra}]'"
    return None


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
