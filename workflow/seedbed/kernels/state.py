"""Taking one seed's state out of a pack and putting it into another, for checkpoints."""

import inspect
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]
_PLAIN = (bool, int, float, str, type(None), np.generic)


class NotCheckpointable(Exception):
    pass


class Fixed:
    """Rebuilt by constructors, or saved by someone else: a checkpoint passes over it."""


class PerSeed:
    """An object whose attributes a checkpoint can split by seed.

    Arrays and tensors have a leading seed axis. Numbers and strings are the same for all seeds.
    Lists, tuples and dicts hold more of these. `Fixed` objects, functions and the attributes named
    in `not_state` are passed over.
    """

    not_state: tuple[str, ...] = ()

    def seed_state(self, index: int, pack_size: int) -> Any:
        kept = {name: value for name, value in vars(self).items() if name not in self.not_state}
        return _take(kept, index, pack_size, type(self).__name__)

    def load_seed_state(self, index: int, state: Any) -> None:
        for name, value in state.items():
            setattr(self, name, _put(getattr(self, name), index, value))


def _take(value: Any, index: int, pack_size: int, name: str) -> Any:
    if isinstance(value, PerSeed):
        return value.seed_state(index, pack_size)
    if isinstance(value, torch.Tensor | np.ndarray):
        if value.shape[:1] != (pack_size,):
            raise NotCheckpointable(f"{name} has no leading seed axis")
        row = value[index]
        return np.array(row.detach().cpu().numpy() if isinstance(row, torch.Tensor) else row)
    if isinstance(value, dict):
        return {key: _take(item, index, pack_size, f"{name}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_take(item, index, pack_size, name) for item in value]
    if isinstance(value, _PLAIN):
        return value
    if _is_fixed(value):
        return None
    raise NotCheckpointable(f"{name} is a {type(value).__name__}, which cannot be split by seed")


def _is_fixed(value: Any) -> bool:
    """Not every callable: an object with `__call__`, such as a noise process, may hold state."""
    is_function = inspect.isroutine(value) or hasattr(value, "__wrapped__")
    return is_function or isinstance(value, Fixed | torch.device | type | partial)


def _put(value: Any, index: int, state: Any) -> Any:
    if isinstance(value, PerSeed):
        value.load_seed_state(index, state)
    elif isinstance(value, torch.Tensor):
        value.detach()[index] = torch.as_tensor(state)
    elif isinstance(value, np.ndarray):
        value[index] = state
    elif isinstance(value, dict):
        return {key: _put(value.get(key), index, item) for key, item in state.items()}
    elif isinstance(value, list | tuple):
        # A list of numbers may have grown or shrunk since the constructor.
        now = [*value, *[None] * len(state)]
        items = [_put(item, index, saved) for item, saved in zip(now, state, strict=False)]
        return items if isinstance(value, list) else tuple(items)
    elif not _is_fixed(value):
        if not isinstance(state, _PLAIN):
            raise NotCheckpointable("arrays must be created in the constructor")
        return state
    return value
