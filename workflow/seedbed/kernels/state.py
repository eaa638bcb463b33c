"""Taking one seed's state out of a pack and putting it into another, for checkpoints."""

import copy
import inspect
import pickle
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]
_PLAIN = (bool, int, float, str, type(None), np.generic)


def array_of(tensor: torch.Tensor) -> Array:
    """Its memory, if it is on the CPU, even if it has gradients."""
    return tensor.detach().numpy() if tensor.requires_grad else tensor.numpy()


class NotCheckpointable(Exception):
    pass


class Fixed:
    """Rebuilt by constructors, or saved by someone else: a checkpoint passes over it."""

    outlasts_training = True
    """Whether a saved policy that holds it should keep it."""


class Views(Fixed):
    """`array_of` for tensors that are asked for again and again, as torch is slow to make one."""

    outlasts_training = False

    def __init__(self) -> None:
        self._addresses: list[int] = []
        self._arrays: list[Array] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty, as copied arrays would no longer be the tensors' memory."""
        return Views, ()

    def of(self, *tensors: torch.Tensor) -> list[Array]:
        # The arrays keep their memory, so no other tensor can come to lie there.
        if (addresses := list(map(torch.Tensor.data_ptr, tensors))) != self._addresses:
            self._addresses, self._arrays = addresses, list(map(array_of, tensors))
        return self._arrays


class PerSeed:
    """An object whose attributes a checkpoint can split by seed.

    Arrays and tensors have a leading seed axis. Numbers and strings are the same for all seeds.
    Lists, tuples and dicts hold more of these, and keep their types.
    `Fixed` objects, functions and the attributes named in `not_state` are passed over.
    """

    not_state: tuple[str, ...] = ()

    def seed_state(self, index: int, pack_size: int) -> Any:
        own = type(self).__name__
        kept = (item for item in vars(self).items() if item[0] not in self.not_state)
        return {name: _take(value, index, pack_size, f"{own}.{name}") for name, value in kept}

    def load_seed_state(self, index: int, state: Any) -> None:
        for name, saved in state.items():
            path = f"{type(self).__name__}.{name}"
            setattr(self, name, _put(getattr(self, name, None), index, saved, path))


class _Nested(NamedTuple):
    state: Any


class _Container(NamedTuple):
    kind: str
    blank: bytes | None
    """An empty one of its type, or a tuple's type, if that can be pickled."""
    items: dict[Any, Any]


def _take(value: Any, index: int, pack_size: int, name: str) -> Any:
    if isinstance(value, PerSeed):
        return _Nested(value.seed_state(index, pack_size))
    if isinstance(value, torch.Tensor | np.ndarray):
        if value.shape[:1] != (pack_size,):
            raise NotCheckpointable(f"{name} has no leading seed axis")
        row = value[index]
        return np.array(row.detach().cpu().numpy() if isinstance(row, torch.Tensor) else row)
    if isinstance(value, dict | list | tuple):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        items = {key: _take(x, index, pack_size, f"{name}[{key!r}]") for key, x in pairs}
        return _Container(type(value).__qualname__, _blank(value), items)
    if isinstance(value, _PLAIN):
        return value
    if _is_fixed(value):
        return Fixed
    raise NotCheckpointable(f"{name} is a {type(value).__name__}, which cannot be split by seed")


def _blank(container: Any) -> bytes | None:
    blank = type(container)
    if not isinstance(container, tuple):
        blank = copy.copy(container)
        blank.clear()
    try:
        return pickle.dumps(blank)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None


def _is_fixed(value: Any) -> bool:
    """Not every callable: an object with `__call__`, such as a noise process, may hold state."""
    is_function = inspect.isroutine(value) or hasattr(value, "__wrapped__")
    return is_function or isinstance(value, Fixed | torch.device | type | partial)


def _put(value: Any, index: int, saved: Any, name: str) -> Any:
    """`value` is what the constructor made, or what the seed before this one left."""
    if isinstance(saved, _PLAIN):
        return saved
    if isinstance(saved, _Container):
        return _refilled(value, index, saved, name)
    if isinstance(saved, _Nested) and isinstance(value, PerSeed):
        value.load_seed_state(index, saved.state)
    elif isinstance(saved, np.ndarray) and isinstance(value, torch.Tensor | np.ndarray):
        array = value.detach() if isinstance(value, torch.Tensor) else value
        row = torch.as_tensor(saved) if isinstance(value, torch.Tensor) else saved
        if (array.shape[1:], array.dtype) != (row.shape, row.dtype):
            raise NotCheckpointable(f"{name} has changed its shape or dtype since the constructor")
        array[index] = row  # type: ignore[assignment, unused-ignore]
    elif not (saved is Fixed and _is_fixed(value)):
        raise NotCheckpointable(f"{name} must be created in the constructor")
    return value


def _refilled(value: Any, index: int, saved: _Container, name: str) -> Any:
    """In place where it can be, since something else may refer to it."""
    now = dict(enumerate(value)) if isinstance(value, list | tuple) else value
    now = now if isinstance(now, dict) else {}
    items = {
        key: _put(now.get(key), index, x, f"{name}[{key!r}]") for key, x in saved.items.items()
    }
    if type(value).__qualname__ == saved.kind:
        blank = type(value) if isinstance(value, tuple) else value
    elif saved.blank:
        blank = pickle.loads(saved.blank)
    else:
        raise NotCheckpointable(f"{name} must be created in the constructor")
    if isinstance(blank, type):
        return getattr(blank, "_make", blank)(items.values())
    blank.clear()
    if isinstance(blank, list):
        blank.extend(items.values())
    else:
        for key, item in items.items():
            blank[key] = item
    return blank


def alone(value: Any, index: int, pack_size: int) -> Any:
    """A copy for a pack of this one seed. It has lost whatever tied it to training."""
    if isinstance(value, PerSeed):
        twin = copy.copy(value)
        for name in vars(value).keys() - set(value.not_state):
            setattr(twin, name, alone(getattr(value, name), index, pack_size))
        return twin
    if isinstance(value, torch.Tensor | np.ndarray) and value.shape[:1] == (pack_size,):
        row = value[index : index + 1]
        return row.detach().cpu().clone() if isinstance(row, torch.Tensor) else row.copy()
    if isinstance(value, tuple):
        return getattr(value, "_make", type(value))(alone(x, index, pack_size) for x in value)
    if isinstance(value, dict | list):
        items = copy.copy(value)
        for key in value if isinstance(value, dict) else range(len(value)):
            items[key] = alone(value[key], index, pack_size)
        return items
    return None if isinstance(value, Fixed) and not value.outlasts_training else value
