"""What kernels need and Numba's Python cannot say, written as LLVM instructions.

Kernels reach into matrices by pointer, since slices of arrays compile slowly and hinder the
vectoriser. No bounds are checked, so the Python that calls a kernel checks the shapes.
"""

import platform
import time
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils

from seedbed.kernels.jit import FEATURES

Pointer = Any
"""Indexed as in C."""
HAS_FMA = "fma" in FEATURES or platform.machine() in ("aarch64", "arm64")
"""Whether a multiplication and an addition can be rounded once, as one instruction."""
I32, I64, F64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    if not HAS_FMA:
        return builder.fadd(builder.fmul(a, b), c)
    is_vector = isinstance(a.type, ir.VectorType)
    suffix = f"v{a.type.count}f32" if is_vector else a.type.intrinsic_name
    return call(builder, f"llvm.fma.{suffix}", a.type, a, b, c)


@intrinsic
def at(_: Any, values: Any, index: Any) -> Any:
    """A pointer to `values[index]`, of a pointer or of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, offset = arguments
        if isinstance(values, types.Array):
            array = context.make_array(values)(context, builder, start)
            start = array.data
            for length in cgutils.unpack_tuple(builder, array.shape)[1:]:
                offset = builder.mul(offset, length)
        return builder.gep(start, [offset])

    if getattr(values, "layout", "C") != "C":
        return None
    return types.CPointer(values.dtype)(values, types.int64), emit


@intrinsic
def starts_cache_line(_: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        offset = builder.urem(builder.ptrtoint(arguments[0], I64), I64(64))
        return builder.icmp_unsigned("==", offset, I64(0))

    return types.boolean(pointer), emit


@intrinsic
def use_widest_vectors(_: Any) -> Any:
    """In the calling function's loops. On Intel's CPUs LLVM would use half of AVX-512's width."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # llvmlite's own `add` accepts only attributes without a value.
        builder.function.attributes.update({'"prefer-vector-width"="512"'})

    return types.void(), emit


def on_stack(count: int) -> Callable[[], Pointer]:
    """A function that gives room for so many float32, until its caller returns."""

    @intrinsic
    def allocate(_: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            room = cgutils.alloca_once(builder, ir.FloatType(), size=count)
            room.align = 64
            return room

        return types.CPointer(types.float32)(), emit

    return allocate


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """By Horner's rule in the precision of `x`. The constant term comes first."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = cgutils.unpack_tuple(builder, arguments[1])
        *lower, total = (context.cast(builder, c, coefficients.dtype, x) for c in given)
        for term in reversed(lower):
            total = multiply_add(builder, total, arguments[0], term)
        return total

    return x(x, coefficients), emit


@intrinsic
def bits_of(_: Any, x: Any) -> Any:
    return types.int64(types.float64), lambda _, builder, __, given: builder.bitcast(*given, I64)


@intrinsic
def from_bits(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _, builder, __, given: builder.bitcast(*given, F64)


@intrinsic
def nanoseconds(_: Any) -> Any:
    """The monotonic clock."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        now = cgutils.alloca_once(builder, I64, size=2)
        call(builder, "clock_gettime", I32, I32(time.CLOCK_MONOTONIC), now)
        seconds, rest = (builder.load(builder.gep(now, [I32(part)])) for part in range(2))
        return builder.add(builder.mul(seconds, I64(10**9)), rest)

    return types.int64(), emit


@intrinsic
def next_double(_: Any, function: Any, state: Any) -> Any:
    """Draws from a NumPy bit generator, given the addresses in its `ctypes` interface."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        draw = builder.inttoptr(arguments[0], ir.FunctionType(F64, [I64]).as_pointer())
        return builder.call(draw, arguments[1:])

    return types.float64(types.int64, types.int64), emit
