"""All numbers, arrays and tensors that a learner holds, each by the way that leads to it."""

from collections.abc import Iterator
from enum import Enum
from functools import partial
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

from seedbed.errors import SeedbedError
from seedbed.kernels.state import Fixed
from seedbed.parts.compiling import Compiled
from seedbed.study.settings import Settings
from seedbed.telemetry import Telemetry
from seedbed.training.agents.envs import AgentEnvs

Path = tuple[str | int, ...]
_PLAIN = (bool, int, float, str, type(None), np.generic, Enum, Settings)
_OUTSIDE = (Fixed, Telemetry, AgentEnvs, type, ModuleType)


class Leaf(NamedTuple):
    owner: Any
    value: Any

    @property
    def is_array(self) -> bool:
        return isinstance(self.value, np.ndarray | torch.Tensor)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(item, _PLAIN) for item in value)
    return isinstance(value, _PLAIN)


def _parts(value: Any) -> dict[Any, Any]:
    match value:
        case dict():
            return value
        case list() | tuple():
            return dict(enumerate(value))
        case FunctionType():
            return dict(enumerate(value.__closure__ or ()))
        case partial():
            return {"args": value.args, "keywords": value.keywords}
        case CellType():
            return {} if value == CellType() else {"cell_contents": value.cell_contents}
    return {} if isinstance(value, _OUTSIDE) else getattr(value, "__dict__", {})


def _walk(owner: Any, path: Path, seen: dict[int, Any]) -> Iterator[tuple[Path, Leaf, bool]]:
    """Everything in it, and whether that was met before."""
    for key, value in _parts(owner).items():
        if isinstance(key, str | int):
            leaf, is_known = Leaf(owner, value), id(value) in seen
            yield (*path, key), leaf, is_known
            if not (is_known or _is_plain(value)):
                seen[id(value)] = value
                if not leaf.is_array:
                    yield from _walk(value, (*path, key), seen)


def leaves(root: Any) -> dict[Path, Leaf]:
    """An array that is held in several places appears at the first."""
    found = ((path, leaf) for path, leaf, is_known in _walk(root, (), {}) if not is_known)
    return {path: leaf for path, leaf in found if leaf.is_array or _is_plain(leaf.value)}


def differing_kinds(ours: Any, theirs: Any) -> Iterator[tuple[Path, str, str]]:
    """Where they hold another class of object or another function, or only one has a layer."""
    a, b = ({path: leaf.value for path, leaf, _ in _walk(x, (), {})} for x in (ours, theirs))
    for path, value in (a | b).items():
        if (path in a and path in b) or isinstance(value, torch.nn.Module):
            first, second = _kind(a.get(path)), _kind(b.get(path))
            if first != second:
                yield path, first, second


def _kind(value: Any) -> str:
    if _is_plain(value) or isinstance(value, dict | list | tuple):
        return "a plain value"
    if isinstance(value, FunctionType) and value.__name__ == "<lambda>":
        return f"the lambda of line {value.__code__.co_firstlineno}"
    if isinstance(value, Compiled):
        return f"{_kind(value.function)} (compiled)"
    return str(getattr(value, "__name__", type(value).__name__))


def find(root: Any, path: Path) -> Any:
    """None where training has removed it."""
    for key in path:
        root = _parts(root).get(key)
    return root


def put(root: Any, path: Path, value: Any) -> None:
    owner, key = find(root, path[:-1]), path[-1]
    if isinstance(owner, tuple):
        raise SeedbedError(f"{name_of(path)} cannot be changed. Use `carry: networks`.")
    if isinstance(owner, CellType):
        owner.cell_contents = value
    elif key in _parts(owner):
        (owner if isinstance(owner, list) else _parts(owner))[key] = value  # type: ignore[index]


def name_of(path: Path) -> str:
    hidden = ("_modules", "_parameters", "_buffers", "cell_contents")
    return ".".join(str(key) for key in path[1:] if key not in hidden) or str(path[0])
