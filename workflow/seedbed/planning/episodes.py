"""What wrappers do to an env's episodes, and so to the meaning of its scores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from seedbed.envs.families import built_in_limit
from seedbed.envs.making import GymEnv, layers_of, wrapper_path
from seedbed.envs.masks import MASK, ActionMask, random_action
from seedbed.study.env import Wrapper
from seedbed.study.importing import load_object

LIMIT = "max_episode_steps"
NO_LIMIT = -1
_KEEPING_EPISODES = (
    gymnasium.ObservationWrapper,
    gymnasium.ActionWrapper,
    gymnasium.RewardWrapper,
    gymnasium.wrappers.FrameStackObservation,
    gymnasium.wrappers.NormalizeReward,
    gymnasium.wrappers.RecordEpisodeStatistics,
)


def keeps_episodes(wrapper: Wrapper) -> bool:
    """Whether it is sure to pass on each step once, and to leave the episode's end to the env."""
    kind = load_object(wrapper_path(wrapper.uses))
    return (
        isinstance(kind, type)
        and issubclass(kind, _KEEPING_EPISODES)
        and all(method.__module__.startswith("gymnasium.") for method in (kind.step, kind.reset))
    )


def with_last_limit(
    env_id: str, kwargs: Mapping[str, Any], wrappers: Sequence[Wrapper]
) -> tuple[dict[str, Any], list[Wrapper]]:
    """Without the shorter limits beneath the last `TimeLimit`, which would come first."""
    limits = {
        index: wrapper.kwargs[LIMIT]
        for index, wrapper in enumerate(wrappers)
        if isinstance(wrapper.kwargs.get(LIMIT), int)
        and load_object(wrapper_path(wrapper.uses)) is TimeLimit
    }
    if not limits:
        return dict(kwargs), list(wrappers)
    last = max(limits)
    steps = limits[last]
    kept = [wrapper for index, wrapper in enumerate(wrappers) if limits.get(index, steps) >= steps]
    if not 0 < (kwargs.get(LIMIT) or gymnasium.spec(env_id).max_episode_steps or 0) < steps:
        return dict(kwargs), kept
    # TimeAwareObservation needs a limit beneath it, while a frame skip would use one up too soon.
    between = [wrapper for index, wrapper in enumerate(wrappers[:last]) if index not in limits]
    return {**kwargs, LIMIT: steps if all(map(keeps_episodes, between)) else NO_LIMIT}, kept


def unreached_limit(env: GymEnv) -> str | None:
    """Why episodes end before the outermost time limit, if they do."""
    limits = [layer for layer in layers_of(env) if isinstance(layer, TimeLimit)]
    if not limits:
        return None
    steps = limits[0]._max_episode_steps
    problem = f"its time limit of {steps:,} steps has no effect, as"
    own, remedy = built_in_limit(env.unwrapped)
    if own < steps:
        return f"{problem} the env itself ends an episode after {own:,.0f}. {remedy}"
    paces = _paces(env, limits)
    for inner, pace in zip(limits[1:], paces[1:], strict=True):
        if inner._max_episode_steps * paces[0] < steps * pace:
            return (
                f"{problem} a limit beneath it ends an episode after about "
                f"{inner._max_episode_steps * paces[0] // pace:,}. Remove that one; for the "
                f"env's registered limit, give it `kwargs: {{{LIMIT}: {NO_LIMIT}}}`."
            )
    return None


def _paces(env: GymEnv, limits: list[TimeLimit[Any, Any]]) -> list[int]:
    """How many steps each counts for one step of the env; more than one beneath a frame skip."""
    if len(limits) > 1:
        # An env may well refuse a random action.
        with suppress(Exception):
            _, info = env.reset(seed=0)
            before = [limit._elapsed_steps or 0 for limit in limits]
            env.action_space.seed(0)
            mask = info[MASK] if isinstance(env, ActionMask) else None
            env.step(random_action(env.action_space, mask))
            return [(x._elapsed_steps or 0) - then for x, then in zip(limits, before, strict=True)]
    return [1] * len(limits)
