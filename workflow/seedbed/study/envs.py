"""Making an env as a study describes it, and finding out what it looks like before any job starts."""

import importlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import parse_env_id

from seedbed.errors import SeedbedError, suggest
from seedbed.study.fingerprint import allow_local_imports, fingerprint_module, is_installed
from seedbed.study.model import Wrapper
from seedbed.study.settings import EnvShape

GymEnv = gymnasium.Env[Any, Any]

# Adding an id here changes what `backend: auto` means for it, which would retrain stored runs.
BATCHED = {"CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"}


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


def _wrapper_class(name: str) -> Any:
    if ":" in name:
        return load_object(name)
    if "." in name:
        return load_object(":".join(name.rsplit(".", 1)))
    return load_object(f"gymnasium.wrappers:{name}")


def _register(env_id: str) -> str:
    """Import the module that registers the env, and return the id it is registered under."""
    module, _, name = env_id.rpartition(":")
    allow_local_imports()
    if module or name.startswith("ALE/") or "NoFrameskip" in name:
        importlib.import_module(module or "ale_py")
    return name


def make_env(
    env_id: str,
    kwargs: Mapping[str, Any],
    wrappers: Sequence[Wrapper],
    innermost: Callable[[GymEnv], GymEnv] = lambda env: env,
) -> GymEnv:
    """The env with its wrappers; `innermost` goes beneath them."""
    env = innermost(gymnasium.make(_register(env_id), **{"disable_env_checker": True, **kwargs}))
    for wrapper in wrappers:
        env = _wrapper_class(wrapper.uses)(env, **wrapper.kwargs)
    return env


def shape_of(env: GymEnv) -> EnvShape:
    observation_size = spaces.flatdim(env.observation_space)
    if isinstance(env.action_space, spaces.Discrete):
        return EnvShape("discrete", int(env.action_space.n), observation_size)
    if isinstance(env.action_space, spaces.Box):
        return EnvShape("continuous", spaces.flatdim(env.action_space), observation_size)
    return EnvShape(None, 0, observation_size)


@dataclass(frozen=True)
class EnvFacts:
    shape: EnvShape
    action_space: str
    can_batch: bool
    code: dict[str, str]


def inspect_env(env_id: str, kwargs: Mapping[str, Any], wrappers: Sequence[Wrapper]) -> EnvFacts:
    try:
        with warnings.catch_warnings(action="ignore"):
            _refuse_unknown(_register(env_id))
            with make_env(env_id, kwargs, wrappers) as env:
                shape, layers = shape_of(env), _layers(env)
    except SeedbedError:
        raise
    except Exception as error:
        raise SeedbedError(_missing_extra(error) or _described(error)) from error
    if any(isinstance(layer, gymnasium.wrappers.NormalizeObservation) for layer in layers):
        raise SeedbedError(
            "NormalizeObservation keeps statistics that evaluation and the saved policy would "
            "lack. Use the parameter `normalize_observations: true` instead."
        )
    modules = {type(layer).__module__ for layer in layers} | {env_id.rpartition(":")[0]}
    modules |= {wrapper.uses.partition(":")[0] for wrapper in wrappers if ":" in wrapper.uses}
    own = [name for name in modules if name and not name.startswith("gymnasium")]
    code = {
        name: fingerprint
        for module in own
        if not is_installed(module)
        for name, fingerprint in fingerprint_module(module).items()
    }
    can_batch = env_id in BATCHED and not (kwargs or wrappers or own)
    return EnvFacts(shape, type(env.action_space).__name__, can_batch, code)


def _layers(env: GymEnv) -> list[GymEnv]:
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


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
                return f"needs the '{extra}' extra. In Seedbed's checkout: pip install '.[{extra}]'"
    return None


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
