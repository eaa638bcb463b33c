"""Finding out what an env looks like before a job starts."""

import contextlib
import json
import math
import shlex
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import parse_env_id

from seedbed.envs.families import EXTRAS
from seedbed.envs.lives import ends_at_lost_lives
from seedbed.envs.making import (
    GymEnv,
    builder_of,
    image_of,
    layers_of,
    make_env,
    register,
    wrapper_path,
)
from seedbed.envs.masks import choices_of, is_shifted
from seedbed.errors import SeedbedError, described, listed, suggest
from seedbed.planning.episodes import unreached_limit, with_last_limit
from seedbed.study.env import ATARI, REPEAT, Wrapper
from seedbed.study.fingerprint import fingerprint_module, fingerprint_settings, is_installed
from seedbed.study.frames import USUAL_SKIP
from seedbed.study.settings import Actions, EnvShape

# Adding an id here changes what `backend: auto` means for it, which would retrain stored runs.
BATCHED = {"CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"}
NO_REAL_BOUND = 1e9


def _is_flat(space: spaces.Space[Any]) -> bool:
    try:
        spaces.flatdim(space)
    except (NotImplementedError, ValueError):
        return False
    return True


def _why_not_flat(space: spaces.Space[Any]) -> str | None:
    if _is_flat(space):
        return None
    parts = space.spaces if isinstance(space, spaces.Dict) else {}
    kept = [key for key, part in parts.items() if _is_flat(part)]
    if not kept:
        return (
            f"its observations, {space}, cannot be made into a vector of fixed length. "
            "Add a wrapper that does so, or use a seedbed.Agent, which takes any space."
        )
    problem = (
        f"{listed(repr(key) for key in parts if key not in kept)} in its observations cannot be "
        "made into a vector of fixed length. Add to `wrappers`"
    )
    if "image" in kept and type(parts.get("mission")).__module__.startswith("minigrid"):
        return (
            f'{problem} "minigrid.wrappers:ImgObsWrapper" for the view alone, or '
            '"minigrid.wrappers:FlatObsWrapper" if the task depends on the mission\'s text.'
        )
    wrapper = f"{{uses: FilterObservation, kwargs: {{filter_keys: {json.dumps(kept)}}}}}"
    return f"{problem} {wrapper} to leave that out."


def _has_stand_in_bounds(space: spaces.Space[Any]) -> bool:
    """Finite numbers that mean "no bound", such as float32's maximum or MuJoCo's 1e10."""
    if not isinstance(space, spaces.Box):
        return False
    sizes = np.abs(np.array([space.low, space.high], float))
    largest = float(np.finfo(space.dtype).max) if space.dtype.kind == "f" else math.inf
    return bool((np.isfinite(sizes) & (sizes >= min(largest, NO_REAL_BOUND))).any())


def shape_of(env: GymEnv) -> EnvShape:
    seen, actions = env.observation_space, env.action_space
    size, image = spaces.flatdim(seen) if _is_flat(seen) else 0, image_of(seen)
    stacked = env.get_wrapper_attr("stack_size") if env.has_wrapper_attr("stack_size") else 1
    if isinstance(actions, spaces.Discrete):
        return EnvShape("discrete", int(actions.n), size, image, stacked=stacked)
    if isinstance(actions, spaces.Box):
        reach = float(np.abs(np.array([actions.low, actions.high], float)).max())
        reach = reach if actions.is_bounded() and not _has_stand_in_bounds(actions) else math.inf
        return EnvShape("continuous", spaces.flatdim(actions), size, image, reach, stacked)
    if choices := choices_of(actions):
        kind: Actions = (
            "multi_binary" if isinstance(actions, spaces.MultiBinary) else "multi_discrete"
        )
        return EnvShape(kind, sum(choices), size, image, stacked=stacked)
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
        return dict(kwargs), [x for x in wrappers if _repeats(x) != 1]
    times = _repeats(wrappers[0]) if wrappers else None
    added = [] if ATARI in named else [Wrapper(uses=ATARI)]
    kept = [*added, *wrappers[bool(times) :]]
    if times:
        kept = [_with_frame_skip(x, times) if x.uses == ATARI else x for x in kept]
    return {"frameskip": 1, "obs_type": "grayscale", **kwargs}, kept


def _repeats(wrapper: Wrapper) -> int | None:
    return wrapper.kwargs.get("num_repeats") if wrapper.uses == REPEAT else None


def _with_frame_skip(atari: Wrapper, times: int) -> Wrapper:
    """It holds the action itself, as it needs the last two frames."""
    if (own := atari.kwargs.get("frame_skip", times)) != times:
        raise SeedbedError(f"action_repeat is {times}, but frame_skip is {own}. Set only the first")
    skip = {} if times == USUAL_SKIP else {"frame_skip": times}
    return Wrapper(uses=ATARI, kwargs=atari.kwargs | skip)


@dataclass(frozen=True)
class EnvFacts:
    shape: EnvShape
    action_space: spaces.Space[Any]
    can_batch: bool
    code: dict[str, str]
    kwargs: dict[str, Any]
    wrappers: list[Wrapper]
    """With `kwargs`, what the env is made with: the study's, and any standard preprocessing."""
    observation_space: spaces.Space[Any]
    not_flat: str | None
    """Why an algorithm that needs flat observations cannot run on it, and the remedy."""
    need: str | None
    """What any algorithm would need, and the env lacks."""
    has_stand_in_bounds: bool
    """Earlier releases took them for real."""
    with_shorter_limits: dict[str, Any] | None
    """The `kwargs` and `wrappers` of earlier releases, if their last `TimeLimit` had no effect."""
    notice: str | None
    has_lives: bool
    """Whether a wrapper ends an episode at a lost life, while the game goes on."""
    mask_method: str | None
    """sb3-contrib's `action_masks`, if the env has it."""
    has_shifted_actions: bool
    """Whether they are whole numbers, but not choices that are counted from 0."""


def inspect_env(
    env_id: str,
    kwargs: Mapping[str, Any],
    wrappers: Sequence[Wrapper],
    action_mask: str | None = None,
) -> EnvFacts:
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.chdir(Path.cwd()):
            name = register(env_id)
            _refuse_unknown(name)
            written = _with_preprocessing(name, kwargs, wrappers)
            kwargs, wrappers = with_last_limit(name, *written)
            with make_env(env_id, kwargs, wrappers, action_mask=action_mask) as env:
                if action_mask:
                    env.reset(seed=0)
                shape, layers, notice = shape_of(env), layers_of(env), unreached_limit(env)
            has_lives = ends_at_lost_lives(env_id, kwargs, wrappers)
    except SeedbedError:
        raise
    except Exception as error:
        raise SeedbedError(_missing_extra(error) or described(error)) from error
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
    code |= fingerprint_settings([kwargs, *(wrapper.kwargs for wrapper in wrappers)])
    can_batch = env_id in BATCHED and not (kwargs or wrappers or own or action_mask)
    rescaled = (x.env for x in layers if isinstance(x, gymnasium.wrappers.RescaleAction))
    rescales_stand_ins = any(_has_stand_in_bounds(inner.action_space) for inner in rescaled)
    former = {"kwargs": written[0], "wrappers": written[1]}
    return EnvFacts(
        shape,
        env.action_space,
        can_batch,
        code,
        kwargs,
        wrappers,
        env.observation_space,
        not_flat=_why_not_flat(env.observation_space),
        need="real action bounds beneath RescaleAction" if rescales_stand_ins else None,
        has_stand_in_bounds=rescales_stand_ins or _has_stand_in_bounds(env.action_space),
        with_shorter_limits=None if written == (kwargs, wrappers) else former,
        notice=notice,
        has_lives=has_lives,
        mask_method="action_masks" if env.has_wrapper_attr("action_masks") else None,
        has_shifted_actions=is_shifted(env.action_space),
    )


def _makers(env_id: str, wrappers: Sequence[Wrapper]) -> set[str]:
    """The modules that register, build and wrap the env; a function there leaves no layer."""
    module, _, name = env_id.rpartition(":")
    paths = [module, builder_of(name), *(wrapper_path(wrapper.uses) for wrapper in wrappers)]
    return {path.partition(":")[0] for path in paths}


def _refuse_unknown(name: str) -> None:
    if name not in gymnasium.registry:
        parse_env_id(name)
        hint = suggest(name, gymnasium.registry)
        if not hint.startswith("Did"):
            hint = "For an env of your own or of another package, write `module:Id`."
        raise SeedbedError(f"unknown env id '{name}'. {hint}")


def _missing_extra(error: Exception) -> str | None:
    if isinstance(error, gymnasium.error.DependencyNotInstalled | ModuleNotFoundError):
        for package, extra in EXTRAS.items():
            if package in str(error).lower():
                return f"needs the '{extra}' extra. Install it with: {_install_command(extra)}"
    return None


def _install_command(extra: str) -> str:
    """Of the extra's own packages, which is right wherever Seedbed itself came from."""
    marked = (line.partition(";") for line in metadata.requires("seedbed") or [])
    needed = [
        name.strip() for name, _, marker in marked if f"'{extra}'" in marker.replace('"', "'")
    ]
    return shlex.join([sys.executable, "-m", "pip", "install", *needed])
