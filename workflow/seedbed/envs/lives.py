"""Scoring whole games, beneath wrappers that change rewards or end an episode at a lost life."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from seedbed.envs.making import GymEnv, layers_of, make_env
from seedbed.study.env import ATARI, Wrapper


class Game(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Beneath the study's wrappers, where it sees the env's own rewards and episodes."""

    def __init__(self, env: GymEnv) -> None:
        super().__init__(env)
        self.total = 0.0
        self.was_reset = False
        self.is_over = True
        self.is_protected = False
        """Then a wrapper's reset leaves a game that is not over as it stands."""
        self.latest: Any = None

    def reset(self, **options: Any) -> Any:
        if not self.is_protected or self.is_over:
            self.was_reset, self.is_over, self.latest = True, False, None
            return self.env.reset(**options)
        return self.latest

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = observation, reward, terminated, truncated, info = self.env.step(action)
        self.total += scalar(reward)
        self.is_over, self.latest = bool(terminated or truncated), (observation, info)
        return result


def scalar(reward: Any) -> float:
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)


def ends_at_lost_lives(env_id: str, kwargs: Mapping[str, Any], wrappers: Sequence[Wrapper]) -> bool:
    """A wrapper either says so, or shows it by keeping a reset in mid-game from the env."""
    if any(wrapper.kwargs.get("terminal_on_life_loss") for wrapper in wrappers):
        return True
    if not any(wrapper.uses != ATARI and set(":.") & set(wrapper.uses) for wrapper in wrappers):
        return False
    # An env may well refuse a random action.
    with suppress(Exception), make_env(env_id, kwargs, wrappers, Game) as env:
        (game,) = (layer for layer in layers_of(env) if isinstance(layer, Game))
        env.reset(seed=0)
        env.action_space.seed(0)
        env.step(env.action_space.sample())
        game.was_reset = False
        env.reset()
        return not game.was_reset
    return False
