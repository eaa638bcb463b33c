"""What an env and its wrappers hold in their attributes, for a resume that cannot pickle them."""

import hashlib
import io
import pickle
import random
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from seedbed.study.envs import GymEnv, layers_of

MAX_DEPTH = 4


class Held(NamedTuple):
    digest: bytes
    pickled: bytes | None
    """For a wrapper's attribute that can be put back."""


Attributes = dict[tuple[int, str], Held]
"""By the layer's index, outermost first, and the attribute's name."""


class _EnvlessPickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, gymnasium.Env):
            raise pickle.PicklingError("it would come back tied to another env")
        return NotImplemented


def attributes_of(env: GymEnv) -> Attributes:
    return {
        (index, name): Held(digest, _pickled(value) if layer is not env.unwrapped else None)
        for index, layer in enumerate(layers_of(env))
        for name, value in vars(layer).items()
        if (digest := _digest(value))
    }


def put_back(env: GymEnv, saved: Attributes) -> bool:
    """Gives the wrappers what they lack, such as counts from earlier episodes.

    True if all was as saved already. What is put back may have lost a tie to another object.
    """
    layers, now = layers_of(env), {key: held.digest for key, held in attributes_of(env).items()}
    for (index, name), held in saved.items():
        if held.pickled and now.get((index, name)) != held.digest:
            with suppress(Exception):
                vars(layers[index])[name] = pickle.loads(held.pickled)
    return now == {key: held.digest for key, held in saved.items()}


def _pickled(value: Any) -> bytes | None:
    buffer = io.BytesIO()
    try:
        _EnvlessPickler(buffer).dump(value)
    except Exception:
        return None
    return buffer.getvalue()


def _digest(value: Any) -> bytes:
    """Empty if it holds no number."""
    content = b"".join(_numbers(value, MAX_DEPTH))
    return content and hashlib.sha256(content).digest()


def _numbers(value: Any, depth: int) -> Iterator[bytes]:
    if isinstance(value, int | float | np.number | np.bool_):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield value.tobytes() if value.dtype.kind in "biuf" else b""
    elif isinstance(value, np.random.Generator):
        yield repr(value.bit_generator.state).encode()
    elif isinstance(value, np.random.RandomState | random.Random):
        yield pickle.dumps(value)
    elif isinstance(value, set):
        yield str(len(value)).encode()
    elif depth:
        for part in _parts(value):
            yield from _numbers(part, depth - 1)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [len(value), *value.values()]
    if isinstance(value, list | tuple | deque):
        return [len(value), *value]
    if isinstance(value, gymnasium.Env | EnvSpec | type | ModuleType):
        return []
    return [part for _, part in sorted(getattr(value, "__dict__", {}).items())]
