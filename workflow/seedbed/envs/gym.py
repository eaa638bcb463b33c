"""Any Gymnasium env, one object per copy."""

import inspect
import io
import pickle
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from seedbed.envs.attributes import attributes_of, generator_states, put_back, put_back_records
from seedbed.envs.base import Envs, NativeSpaces, Outcome, Spaces
from seedbed.envs.lives import Game, scalar
from seedbed.envs.making import GymEnv, make_env
from seedbed.kernels.state import Array
from seedbed.study.spec import Spec

MAX_REPLAYED_STEPS = 200_000
_use_global_stream = np.random.set_bit_generator  # type: ignore[attr-defined]


@contextmanager
def _keeping_global_stream() -> Iterator[None]:
    """Each copy swaps in a stream of its own, which the algorithm must not go on drawing from."""
    outer = np.random.get_bit_generator()  # type: ignore[attr-defined]
    try:
        yield
    finally:
        _use_global_stream(outer)


def content_of(value: Any) -> bytes:
    """Equal for equal observations, whatever their space."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.tobytes()
    if isinstance(value, list | tuple | np.ndarray):
        return b"".join(map(content_of, value))
    return repr(value).encode()


def _state_of(generator: Any) -> Any:
    """dm_control's `np_random` is of NumPy's older kind."""
    if isinstance(generator, np.random.RandomState):
        return generator.get_state()
    return generator.bit_generator.state


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


class _WholeStatePickler(pickle.Pickler):
    """Refuses envs that pickle only their constructor's arguments, wherever they are nested."""

    def reducer_override(self, obj: Any) -> Any:
        hooks = ("__getstate__", "__reduce__", "__reduce_ex__")
        if isinstance(obj, EzPickle) or (
            isinstance(obj, gymnasium.Env)
            and any(getattr(type(obj), hook) is not getattr(object, hook) for hook in hooks)
        ):
            raise pickle.PicklingError("it leaves its state out")
        return NotImplemented


def _own_spaces(env: GymEnv) -> list[gymnasium.Space[Any]]:
    """An env may draw from its spaces. Those of its class would be shared by all copies."""
    names = ("action_space", "observation_space")
    for name in names:
        if isinstance(shared := inspect.getattr_static(type(env), name, None), gymnasium.Space):
            vars(env).setdefault(name, deepcopy(shared))
    return [getattr(env, name) for name in names]


class _Copy:
    """One env, with what it takes to play its current episode again."""

    def __init__(self, spec: Spec) -> None:
        # Many custom envs draw from NumPy's global stream; each copy gets a stream of its own.
        self.global_stream = np.random.MT19937(0)
        _use_global_stream(self.global_stream)
        self.env = make_env(spec.env, spec.kwargs, spec.wrappers, self._tap, spec.action_mask)
        self.spaces = (NativeSpaces if spec.native_spaces else Spaces)(
            self.env.observation_space, self.env.action_space
        )
        flag = "learns_from_reward_signs"
        self.clips = self.env.has_wrapper_attr(flag) and self.env.get_wrapper_attr(flag)
        self.seed: int | None = None
        self.start: Any = None
        self.actions: list[Any] = []
        self.score = 0.0
        self.keeps_world = False
        self.has_lives = "lives" in spec.mended
        self.next_life: Any = None
        """After a lost life, its first observation and info."""
        self.observation = np.empty(0, np.float32)
        self.info: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"info": {}}

    def _tap(self, env: GymEnv) -> GymEnv:
        self.own_spaces = _own_spaces(env.unwrapped)
        self.game = Game(env)
        return self.game

    def reset(self, seed: int | None) -> Array:
        next_life, self.next_life = self.next_life, None
        if next_life and seed is None:
            observation, self.info = next_life
            return self._seen(observation)
        if seed is not None:
            self.seed, self.start = seed, None
            self.global_stream = np.random.MT19937(seed)
            for offset, space in enumerate(self.own_spaces):
                space.seed(seed + offset)
            self.env.action_space.seed(seed)
        else:
            self.start = _state_of(self.env.np_random), self.global_stream.state
        _use_global_stream(self.global_stream)
        self.actions, self.score = [], 0.0
        world, self.game.was_reset = self._box2d_world(), False
        observation, self.info = self.env.reset(seed=seed)
        if self.has_lives and not self.game.was_reset:
            # The last game was cut off, which the wrapper takes for a lost life.
            self.game.reset(seed=seed)
            observation, self.info = self.env.reset(seed=seed)
        # The order of a world's contacts depends on every body that it ever held.
        self.keeps_world = world is not None and world is self._box2d_world()
        return self._seen(observation)

    def _box2d_world(self) -> Any:
        world = vars(self.env.unwrapped).get("world")
        return world if type(world).__name__ == "b2World" else None

    @property
    def reached(self) -> tuple[bytes, str]:
        return content_of(self.observation), self.score.hex()

    def step(self, action: Any) -> tuple[Array, float, float, bool, bool]:
        if len(self.actions) < MAX_REPLAYED_STEPS:
            self.actions.append(action.copy())
        _use_global_stream(self.global_stream)
        result = self.env.step(self.spaces.to_env(action))
        observation, reward, terminated, truncated, self.info = result
        observation = self._seen(observation)
        if self.has_lives and terminated and not (truncated or self.game.is_over):
            self._begin_next_life()
        score, self.game.total, self.game.latest = self.game.total, 0.0, None
        self.score += score
        reward = np.sign(scalar(reward)) if self.clips else scalar(reward)
        return observation, reward, score, terminated, truncated

    def _begin_next_life(self) -> None:
        """At once, since the game may end in the steps that a wrapper's reset takes."""
        self.game.was_reset, self.game.is_protected = False, True
        first, self.game.is_protected = self.env.reset(), False
        self.next_life = None if self.game.was_reset else first

    def _seen(self, observation: Any) -> Array:
        self.observation = np.array(self.spaces.flatten(observation), self.spaces.observation_type)
        return self.observation

    def replay(self, seed: int, start: Any, actions: list[Any]) -> None:
        self.reset(seed)
        if start is not None:
            _set_state(self.env.np_random, start[0])
            self.global_stream.state = start[1]
            self.reset(None)
        for action in actions:
            has_ended = any(self.step(action)[3:])
            if self.next_life:
                self.reset(None)
            elif has_ended:
                break


class GymEnvs(Envs):
    @_keeping_global_stream()
    def __init__(self, spec: Spec, copies: int) -> None:
        super().__init__()
        self._copies = [_Copy(spec) for _ in range(copies)]
        self.spaces = self._copies[0].spaces
        self.has_lives = self._copies[0].has_lives
        self._width = self.spaces.observation_size
        env_spec = self._copies[0].env.spec
        self.time_limit = env_spec.max_episode_steps if env_spec else None

    @_keeping_global_stream()
    def reset(self, copy: int, seed: int | None = None) -> Array:
        try:
            return self._copies[copy].reset(seed)
        except Exception:
            self.errors[copy] = traceback.format_exc()
            return np.zeros(self._width, self.spaces.observation_type)

    @_keeping_global_stream()
    def step(self, actions: Array, running: Array) -> Outcome:
        outcome = Outcome.blank(len(self._copies), self._width, self.spaces.observation_type)
        observations, rewards, scores, terminated, truncated = outcome
        for i in running.nonzero()[0].tolist():
            try:
                result = self._copies[i].step(actions[i])
                observations[i], rewards[i], scores[i], terminated[i], truncated[i] = result
            except Exception:
                self.errors[i] = traceback.format_exc()
        return outcome

    def generator_states(self, copy: int) -> frozenset[bytes]:
        own = self._copies[copy]
        return frozenset({*generator_states(own.env), pickle.dumps(own.global_stream.state)})

    def goes_on(self, copy: int) -> bool:
        return self._copies[copy].next_life is not None

    def infos(self) -> list[dict[str, Any]]:
        return [own.info for own in self._copies]

    @_keeping_global_stream()
    def call(self, copy: int, name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        _use_global_stream(self._copies[copy].global_stream)
        found = self._copies[copy].env.get_wrapper_attr(name)
        return found(*arguments, **options) if callable(found) else found

    def save(self, copy: int) -> Any:
        own, buffer = self._copies[copy], io.BytesIO()
        try:
            _WholeStatePickler(buffer).dump(own)
            # A wrapper that forwards `__getattr__` can be pickled, but not unpickled.
            pickle.loads(buffer.getvalue())
        except Exception:
            return (own.seed, own.start, list(own.actions)), own.reached, attributes_of(own.env)
        return buffer.getvalue()

    @_keeping_global_stream()
    def restore(self, copy: int, state: Any) -> bool:
        own = self._copies[copy]
        if isinstance(state, bytes):
            own.env.close()
            self._copies[copy] = pickle.loads(state)
            return True
        episode, reached, attributes = state
        put_back_records(own.env, attributes)
        own.replay(*episode)
        is_whole = len(own.actions) == len(episode[2]) < MAX_REPLAYED_STEPS
        # A replay lacks whatever earlier episodes left behind.
        is_alike = put_back(own.env, attributes) and own.reached == reached
        return is_whole and is_alike and not own.keeps_world

    def close(self) -> None:
        for own in self._copies:
            own.env.close()
