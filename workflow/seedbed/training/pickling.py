"""Pickling a user's own objects: their lambdas too, and views as views of the same memory."""

import io
import types
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import cloudpickle
import numpy as np
import torch

_given: ContextVar[Mapping[str, Any]] = ContextVar("given")


def dumps(value: Any, outside: Mapping[str, Any] | None = None) -> bytes:
    """The objects in `outside` are saved by their names alone, and given again to `loads`."""
    names = {id(item): name for name, item in (outside or {}).items()}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, obj: Any) -> Any:
            if id(obj) in names:
                return given, (names[id(obj)],)
            if isinstance(obj, torch.device):
                return placed, (str(obj),)
            if type(obj) is np.ndarray and _can_be_view(obj):
                offset = obj.ctypes.data - obj.base.ctypes.data  # type: ignore[union-attr]
                return np.ndarray, (obj.shape, obj.dtype, obj.base, offset, obj.strides)
            return super().reducer_override(obj)

    module, buffer = types.ModuleType("pickle"), io.BytesIO()
    vars(module).update(Pickler=Pickler, dump=cloudpickle.dump)
    torch.save(value, buffer, pickle_module=module, pickle_protocol=cloudpickle.DEFAULT_PROTOCOL)
    return buffer.getvalue()


def loads(content: bytes, outside: Mapping[str, Any] | None = None, to_cpu: bool = False) -> Any:
    token = _given.set({**(outside or {}), "to_cpu": to_cpu})
    try:
        return torch.load(io.BytesIO(content), "cpu" if to_cpu else None, weights_only=False)
    finally:
        _given.reset(token)


def _can_be_view(array: Any) -> bool:
    base = array.base
    return type(base) is np.ndarray and base.flags.c_contiguous and not base.dtype.hasobject


# Stored policies name these two functions, so they must stay where they are.
def given(name: str) -> Any:
    return _given.get()[name]


def placed(device: str) -> torch.device:
    return torch.device("cpu" if given("to_cpu") else device)


def as_policy_file(kind: str, content: bytes) -> bytes:
    """Inside a file that can be opened without running any code, as the built-ins' can."""
    buffer = io.BytesIO()
    torch.save({kind: torch.frombuffer(bytearray(content), dtype=torch.uint8)}, buffer)
    return buffer.getvalue()
