"""Pickling a user's own objects: their lambdas too, and views as views of the same memory.

Stored policies name the functions that rebuild them, so those must stay where they are.
"""

import io
import types
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import cloudpickle
import numpy as np
import torch

from seedbed.parts import torch_compiled

PICKLED = "pickled"
"""The only key in the policy.pt of a policy with classes of its own."""
_BLOCK = 2**20
_given: ContextVar[Mapping[str, Any]] = ContextVar("given")


def dumps(value: Any, outside: Mapping[str, Any] | None = None, to_train: bool = False) -> bytes:
    """The objects in `outside` are saved by their names alone, and given again to `loads`.

    `to_train` keeps what only further training needs: gradients, and `torch.compile`.
    """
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
            if type(obj) is np.ndarray and (end := _filled_bytes(obj)) < obj.nbytes:
                return _padded, (obj.shape, obj.dtype, _as_bytes(obj)[:end].tobytes())
            # Left to itself, torch drops an optimiser's own attributes and a parameter's gradient.
            if getattr(type(obj), "__getstate__", None) is torch.optim.Optimizer.__getstate__:
                state = {name: value for name, value in vars(obj).items() if name != "step"}
                return object.__new__, (type(obj),), state
            if to_train and isinstance(obj, torch.nn.Parameter) and obj.grad is not None:
                return _with_gradient, (*obj.__reduce_ex__(cloudpickle.DEFAULT_PROTOCOL), obj.grad)
            if _forwards_attributes(type(obj)):
                return object.__new__, (type(obj),), vars(obj), None, None, filled
            return torch_compiled.reduced(obj, to_train) or super().reducer_override(obj)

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


def _with_gradient(rebuild: Any, arguments: tuple[Any, ...], gradient: torch.Tensor) -> Any:
    parameter = rebuild(*arguments)
    parameter.grad = gradient
    return parameter


def _as_bytes(array: Any) -> Any:
    return array.reshape(-1).view(np.uint8)


def _filled_bytes(array: Any) -> int:
    """Up to the zeros at its end. A replay buffer's unused rows take no memory until copied."""
    end: int = array.nbytes
    if end > _BLOCK and array.flags.c_contiguous and array.dtype.kind in "biuf":
        while end and not _as_bytes(array)[max(0, end - _BLOCK) : end].any():
            end = max(0, end - _BLOCK)
    return end


def _padded(shape: tuple[int, ...], dtype: Any, beginning: bytes) -> Any:
    array = np.zeros(shape, dtype)
    _as_bytes(array)[: len(beginning)] = np.frombuffer(beginning, np.uint8)
    return array


def _can_be_view(array: Any) -> bool:
    base = array.base
    return type(base) is np.ndarray and base.flags.c_contiguous and not base.dtype.hasobject


def _forwards_attributes(kind: Any) -> bool:
    """Pickle's own way asks such a wrapper for `__setstate__` while it is empty, which recurses."""
    is_ordinary = kind.__new__ is object.__new__ and kind.__reduce_ex__ is object.__reduce_ex__
    return hasattr(kind, "__getattr__") and is_ordinary and not hasattr(kind, "__setstate__")


def given(name: str) -> Any:
    return _given.get()[name]


def filled(value: Any, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)


def placed(device: str) -> torch.device:
    return torch.device("cpu" if given("to_cpu") else device)


def as_policy_file(content: bytes) -> bytes:
    """Inside a file that can be opened without running any code, as the built-ins' can."""
    buffer = io.BytesIO()
    torch.save({PICKLED: torch.frombuffer(bytearray(content), dtype=torch.uint8)}, buffer)
    return buffer.getvalue()
