"""The pieces of `products.py` that work in the CPU's registers, as LLVM's vector instructions.

A tile of outputs stays in registers while it is summed. LLVM splits a vector that is too wide for
the CPU.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils

from seedbed.kernels.intrinsics import I32, I64, call, intrinsic, multiply_add

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Vectors:
    """Emits instructions on vectors. If `count` is given, only so many lanes touch memory."""

    def __init__(self, builder: Any, count: Any = None) -> None:
        self.builder, self.mask = builder, None
        if count is not None:
            lanes = ir.VectorType(I32, LANES)(list(range(LANES)))
            self.mask = builder.icmp_signed("<", lanes, self.spread(builder.trunc(count, I32)))

    def spread(self, x: Any) -> Any:
        first = self.builder.insert_element(ir.VectorType(x.type, LANES)(None), x, I32(0))
        return self.shuffle(first, first, [0] * LANES)

    def shuffle(self, a: Any, b: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(I32, LANES)(lanes))

    def _address(self, matrix: Any, row: Any, column: Any) -> Any:
        builder, (start, stride) = self.builder, matrix
        entry = builder.gep(builder.gep(start, [builder.mul(row, stride)]), [column])
        return builder.bitcast(entry, _VECTOR.as_pointer())

    def load(self, *place: Any) -> Any:
        if self.mask is None:
            return self.builder.load(self._address(*place), align=4)
        given = (self._address(*place), I32(4), self.mask, _VECTOR(None))
        return call(self.builder, f"llvm.masked.load.v{LANES}f32.p0", _VECTOR, *given)

    def store(self, vector: Any, *place: Any) -> None:
        if self.mask is None:
            self.builder.store(vector, self._address(*place), align=4)
        else:
            given = (vector, self._address(*place), I32(4), self.mask)
            call(self.builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *given)


def _places(builder: Any, count: int, size: int, end: Any) -> list[Any]:
    """Where `count` pieces of `size` start, if those that would pass `end` are moved back."""
    last = builder.sub(end, I64(size))
    later = (I64(piece * size) for piece in range(1, count))
    return [I64(0), *(call(builder, "llvm.smin.i64", I64, place, last) for place in later)]


def tile(height: int, vectors: int, is_masked: bool = False) -> Callable[..., None]:
    """A `multiply` for at most `height` rows and `vectors` x 16 columns.

    Rows and vectors that would pass the edge are moved back, and so repeat some of the work.
    `b` comes with its own number of columns, as in a panel they have been moved back already.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        shape, (a, a_row, a_column), (*b, b_columns), start, out = (
            cgutils.unpack_tuple(builder, argument) for argument in arguments[:5]
        )
        rows, depth, columns = shape
        lanes = _Vectors(builder, columns if is_masked else None)

        ys = _places(builder, height, 1, rows)
        xs, b_xs = (_places(builder, vectors, LANES, end) for end in (columns, b_columns))
        lefts = [builder.gep(a, [builder.mul(y, a_row)]) for y in ys]
        sums = [
            [cgutils.alloca_once_value(builder, lanes.load(start, y, x)) for x in xs] for y in ys
        ]
        with cgutils.for_range(builder, depth) as loop:
            rights = [lanes.load(b, loop.index, x) for x in b_xs]
            offset = builder.mul(loop.index, a_column)
            for left, row in zip(lefts, sums, strict=True):
                factor = lanes.spread(builder.load(builder.gep(left, [offset])))
                for right, total in zip(rights, row, strict=True):
                    builder.store(multiply_add(builder, factor, right, builder.load(total)), total)
        floor = lanes.spread(arguments[5])
        for y, row in zip(ys, sums, strict=True):
            for x, total in zip(xs, map(builder.load, row), strict=True):
                is_low = builder.fcmp_ordered("<", total, floor)
                lanes.store(builder.select(is_low, floor, total), out, y, x)

    @intrinsic
    def multiply(_: Any, shape: Any, a: Any, b: Any, start: Any, out: Any, floor: Any) -> Any:
        return types.void(shape, a, b, start, out, floor), emit

    return multiply


@intrinsic
def copy_vector(_: Any, source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes, (here, there) = _Vectors(builder), ((x, I64(0)) for x in arguments)
        lanes.store(lanes.load(here, I64(0), I64(0)), there, I64(0), I64(0))

    return types.void(source, target), emit


@intrinsic
def transpose_block(_: Any, source: Any, target: Any) -> Any:
    """Of 16 x 16. Interleaving the upper rows with the lower ones four times transposes them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes, half = _Vectors(builder), LANES // 2
        here, there = (cgutils.unpack_tuple(builder, matrix) for matrix in arguments)
        rows = [lanes.load(here, I64(y), I64(0)) for y in range(LANES)]
        zips = [[x + i // 2 + i % 2 * LANES for i in range(LANES)] for x in (0, half)]
        for _ in range(4):
            rows = [lanes.shuffle(rows[y], rows[y + half], z) for y in range(half) for z in zips]
        for y, row in enumerate(rows):
            lanes.store(row, there, I64(y), I64(0))

    return types.void(source, target), emit
