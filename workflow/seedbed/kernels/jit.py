"""Compiling inner loops with Numba, cached on disk."""

import hashlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding  # type: ignore[import-untyped]

Function = TypeVar("Function", bound=Callable[..., Any])

_CPU = hashlib.sha256(
    (binding.get_host_cpu_name() + binding.get_host_cpu_features().flatten()).encode()
).hexdigest()[:8]


def kernel(*float_flags: str) -> Callable[[Function], Function]:
    """Compile on first use. Call a kernel from Python with one set of types only.

    Numba writes each cache file atomically but numbers a function's variants as it meets them, so
    two jobs could file different code under one number. One signature per function and a name per
    CPU leave one variant to each file, however many jobs and node types start at once.

    `float_flags` are LLVM's: `contract` fuses multiply and add, `reassoc` lets a sum be vectorised.
    Neither makes a seed's result depend on its place in the pack, since each row is its own loop.
    """

    def compiled(function: Function) -> Function:
        function.__qualname__ += f"_{_CPU}"
        jit = numba.njit(cache=True, error_model="numpy", fastmath=set(float_flags))
        return cast(Function, jit(function))

    return compiled
