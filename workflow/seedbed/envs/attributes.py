"""What an env and its wrappers hold in their attributes, for a resume that cannot pickle them."""

import hashlib
import inspect
import io
import logging
import pickle
import random
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec

from seedbed.envs.making import GymEnv, layers_of

_NOT_STATE = (gymnasium.Env, EnvSpec, type, ModuleType, logging.Logger, logging.Handler)
_IMMUTABLE = (int, float, str, bytes, tuple, frozenset, type(None), np.generic, np.dtype)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_RECORDERS = {
    "gymnasium.wrappers.common.RecordEpisodeStatistics",
    "stable_baselines3.common.monitor.Monitor",
}
"""Wrappers whose counts and clock readings reach neither observations nor rewards."""


class Held(NamedTuple):
    """Of one layer: the env itself, or a wrapper."""

    digests: dict[str, bytes]
    """Of each attribute that holds numbers."""
    own: bytes
    """Those of a wrapper's that can be put back, pickled together to keep their ties."""


def attributes_of(env: GymEnv) -> list[Held] | None:
    """None if one of its objects resists being looked into, which must not cost the run."""
    try:
        return _held_by(layers_of(env))
    except Exception:
        return None


def generator_states(env: GymEnv) -> set[bytes]:
    """Of those that the env and its wrappers hold, apart from their spaces'."""
    held = (x for layer in layers_of(env) for x in vars(layer).values())
    found = (
        x for value in held if not isinstance(value, gymnasium.Space) for x in _reachable(value)
    )
    with suppress(Exception):
        return {_numbers(x) for x in found if isinstance(x, _GENERATORS)}
    return set()


def _held_by(layers: list[GymEnv]) -> list[Held]:
    held = [{name: list(_reachable(x)) for name, x in vars(layer).items()} for layer in layers]
    mutable = [
        {id(x) for found in own.values() for x in found if not isinstance(x, _IMMUTABLE)}
        for own in held
    ]
    saved = []
    for index, layer in enumerate(layers):
        digests = {name: x for name, found in held[index].items() if (x := _digest(found))}
        others = set().union(*mutable[:index], *mutable[index + 1 :])
        values = {name: vars(layer)[name] for name in digests if layer is not layers[-1]}
        own = {name: value for name, value in values.items() if _can_part(value, others)}
        saved.append(Held(digests, pickle.dumps(own)))
    return saved


def put_back(env: GymEnv, saved: list[Held] | None) -> bool:
    """Gives the wrappers what they lack, such as counts from earlier episodes.

    True if all was as saved already, apart from mere records.
    """
    if not (saved and (present := attributes_of(env))):
        return False
    is_alike = True
    for layer, now, then in zip(layers_of(env), present, saved, strict=True):
        if now.digests != then.digests:
            is_alike &= _is_recorder(layer)
            with suppress(Exception):
                vars(layer).update(pickle.loads(then.own))
    return is_alike


def put_back_records(env: GymEnv, saved: list[Held] | None) -> None:
    """Before a replay, in which another wrapper may consult them."""
    for layer, then in zip(layers_of(env), saved or [], strict=False):
        if _is_recorder(layer):
            vars(layer).update(pickle.loads(then.own))


def _is_recorder(layer: GymEnv) -> bool:
    return f"{type(layer).__module__}.{type(layer).__name__}" in _RECORDERS


def _can_part(value: Any, others: set[int]) -> bool:
    """Whether a copy can take its place: it pickles, and shares nothing with another layer."""

    class Checker(pickle.Pickler):
        def persistent_id(self, obj: Any) -> None:
            if isinstance(obj, gymnasium.Env) or id(obj) in others or _is_view(obj, others):
                raise pickle.PicklingError("it is shared")

    try:
        Checker(io.BytesIO()).dump(value)
    except Exception:
        return False
    return True


def _is_view(array: Any, others: set[int]) -> bool:
    """Of another layer's array, or of a simulator's memory."""
    if not isinstance(array, np.ndarray):
        return False
    if isinstance(base := array.base, np.ndarray):
        return id(base) in others or _is_view(base, others)
    return not isinstance(base, bytes | bytearray | memoryview | None)


def _reachable(start: Any) -> Iterator[Any]:
    """`start` and all that it holds, in an order that does not depend on the process."""
    pending, seen = [start], {}
    while pending:
        value = pending.pop()
        if isinstance(value, _NOT_STATE) or inspect.isroutine(value) or id(value) in seen:
            continue
        if not isinstance(value, _IMMUTABLE):
            seen[id(value)] = value
        yield value
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list | tuple | deque):
            pending += value
        elif not isinstance(value, _IMMUTABLE):
            slots = (x for kind in type(value).__mro__ for x in vars(kind).get("__slots__", ()))
            named = {name: getattr(value, name, None) for name in slots if name[:2] != "__"}
            pending += (x for _, x in sorted({**getattr(value, "__dict__", {}), **named}.items()))


def _digest(values: list[Any]) -> bytes:
    """Empty if they hold no number."""
    content = b"".join(map(_numbers, values))
    return content and hashlib.sha256(content).digest()


def _numbers(value: Any) -> bytes:
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().to_dense().double().numpy()
    if isinstance(value, np.ndarray):
        return value.tobytes() if value.dtype.kind in "biuf" else b""
    if isinstance(value, int | float | np.number | np.bool_):
        return repr(value).encode()
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state).encode()
    if isinstance(value, np.random.RandomState | random.Random):
        return pickle.dumps(value)
    return str(len(value)).encode() if isinstance(value, dict | list | set | deque) else b""
