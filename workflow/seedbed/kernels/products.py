"""The matrix product of float32 that every dense layer uses.

Each output adds its terms one by one, in order. So its bits depend neither on the width of the
CPU's vectors nor on how the work is cut into tiles, as they do in a BLAS library. A tile of outputs
stays in registers while it is summed. LLVM splits a vector that is too wide for the CPU.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils

from seedbed.kernels.intrinsics import (
    I32,
    I64,
    Pointer,
    at,
    call,
    intrinsic,
    multiply_add,
    on_stack,
    starts_cache_line,
)
from seedbed.kernels.jit import FEATURES, subroutine

Matrix = tuple[Pointer, int]
"""Its first entry, and the distance from one row to the next."""
Strided = tuple[Pointer, int, int]
"""With the distance between its columns too, so it may be a transpose."""
Shape = tuple[int, int, int]
"""A product's rows, depth and columns."""
NO_FLOOR = np.float32(-np.inf)
LANES = 16
# AVX-512 has registers for 32 such vectors, and other CPUs for 8.
VECTORS, NARROW_ROWS = (4, 8) if "avx512f" in FEATURES else (1, 6)
PANEL, DEPTH = VECTORS * LANES, 256
"""The columns and rows of the right factor that are used at a time, to stay in the cache."""
WIDE_PANEL = VECTORS * 3 // 2 * LANES
"""The last panel may have so many columns, since a narrow one after it would be slow."""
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


def _tile(height: int, vectors: int, is_masked: bool = False) -> Callable[..., None]:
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
    def tile(_: Any, shape: Any, a: Any, b: Any, start: Any, out: Any, floor: Any) -> Any:
        return types.void(shape, a, b, start, out, floor), emit

    return tile


_six_rows, _four_rows, _one_row = (_tile(height, VECTORS) for height in (6, 4, 1))
_narrow = _tile(NARROW_ROWS, 1, is_masked=True)
_two_vectors, _wide = _tile(NARROW_ROWS, 2), _tile(4, WIDE_PANEL // LANES)
_panel_room, _four_rows_room = on_stack(DEPTH * WIDE_PANEL), on_stack(4 * PANEL)


@intrinsic
def _copy_vector(_: Any, source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes, (here, there) = _Vectors(builder), ((x, I64(0)) for x in arguments)
        lanes.store(lanes.load(here, I64(0), I64(0)), there, I64(0), I64(0))

    return types.void(source, target), emit


@subroutine
def multiply(
    shape: Shape, a: Strided, b: Matrix, start: Matrix, out: Matrix, floor: np.float32
) -> None:
    """`out = max(start + a @ b, floor)`. With no distance between its rows, `start` is a bias."""
    rows, depth, columns = shape
    panel = _panel_room()
    if columns <= 4 and rows >= PANEL and depth >= LANES and a[2] == 1:
        _multiply_transposed(shape, (a[0], a[1]), b, start, out, floor, panel)
        return
    x, is_tall = 0, rows > 24
    while x < columns:
        width = columns - x if is_tall and columns - x <= WIDE_PANEL else min(PANEL, columns - x)
        for k in range(0, depth, DEPTH):
            part, so_far = (rows, min(DEPTH, depth - k), width), out if k else start
            left, right = (at(a[0], k * a[2]), a[1], a[2]), (at(b[0], k * b[1] + x), b[1])
            first, sums = (at(so_far[0], x), so_far[1]), (at(out[0], x), out[1])
            lowest = floor if k + DEPTH >= depth else NO_FLOOR
            if is_tall and width >= LANES:
                _by_panel(part, left, _packed(right, part[1], width, panel), first, sums, lowest)
            else:
                _in_place(part, left, right, first, sums, lowest)
        x += width


@subroutine
def _packed(b: Matrix, depth: int, width: int, panel: Pointer) -> Pointer:
    """Its vectors on whole cache lines, one after another.

    One across two lines takes two loads, and rows far apart compete for the same few lines.
    """
    if width == b[1] == PANEL and starts_cache_line(b[0]):
        return b[0]
    stride = WIDE_PANEL if width > PANEL else PANEL
    for row in range(depth):
        for x in range(0, stride, LANES):
            _copy_vector(at(b[0], row * b[1] + min(x, width - LANES)), at(panel, row * stride + x))
    return panel


@subroutine
def _by_panel(
    shape: Shape, a: Strided, panel: Pointer, start: Matrix, out: Matrix, floor: np.float32
) -> None:
    (rows, depth, width), b, y = shape, (panel, PANEL, PANEL), 0
    while y < rows:
        part, left = (rows - y, depth, width), (at(a[0], y * a[1]), a[1], a[2])
        first, sums = (at(start[0], y * start[1]), start[1]), (at(out[0], y * out[1]), out[1])
        if width > PANEL:
            _wide(part, left, (panel, WIDE_PANEL, WIDE_PANEL), first, sums, floor)
            y += 4
        elif VECTORS > 2 and width <= 2 * LANES:
            _two_vectors(part, left, b, first, sums, floor)
            y += NARROW_ROWS
        elif rows - y <= 4 or rows - y == 8:
            _four_rows(part, left, b, first, sums, floor)
            y += 4
        else:
            _six_rows(part, left, b, first, sums, floor)
            y += 6


@subroutine
def _in_place(
    shape: Shape, a: Strided, b: Matrix, start: Matrix, out: Matrix, floor: np.float32
) -> None:
    """Where copying `b` would not pay."""
    (rows, depth, width), right, y = shape, (b[0], b[1], shape[2]), 0
    while y < rows:
        part, left = (rows - y, depth, width), (at(a[0], y * a[1]), a[1], a[2])
        first, sums = (at(start[0], y * start[1]), start[1]), (at(out[0], y * out[1]), out[1])
        if width < LANES:
            _narrow(part, left, right, first, sums, floor)
            y += NARROW_ROWS
        elif rows - y == 1:
            _one_row(part, left, right, first, sums, floor)
            y += 1
        else:
            _four_rows(part, left, right, first, sums, floor)
            y += 4


@subroutine
def _multiply_transposed(
    shape: Shape,
    a: Matrix,
    b: Matrix,
    start: Matrix,
    out: Matrix,
    floor: np.float32,
    panel: Pointer,
) -> None:
    """For at most four columns, which would leave the vectors nearly empty. Rows fill them."""
    (rows, depth, columns), sums = shape, (_four_rows_room(), PANEL)
    for top in range(0, rows, PANEL):
        y = min(top, rows - PANEL)
        for x in range(columns):
            for i in range(PANEL):
                sums[0][x * PANEL + i] = start[0][(y + i) * start[1] + x]
        for k in range(0, depth, LANES):
            deep = min(LANES, depth - k)
            for i in range(0, PANEL, LANES):
                block = at(a[0], (y + i) * a[1] + k + deep - LANES)
                _transpose_block((block, a[1]), (at(panel, i), PANEL))
            left, right = (at(b[0], k * b[1]), 1, b[1]), at(panel, (LANES - deep) * PANEL)
            lowest = floor if k + deep == depth else NO_FLOOR
            _four_rows((columns, deep, PANEL), left, (right, PANEL, PANEL), sums, sums, lowest)
        for x in range(columns):
            for i in range(PANEL):
                out[0][(y + i) * out[1] + x] = sums[0][x * PANEL + i]


@intrinsic
def _transpose_block(_: Any, source: Any, target: Any) -> Any:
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


@subroutine
def transpose(source: Pointer, rows: int, columns: int, out: Pointer) -> None:
    if min(rows, columns) < LANES:
        for y in range(rows):
            for x in range(columns):
                out[x * rows + y] = source[y * columns + x]
        return
    for left in range(0, columns, LANES):
        for top in range(0, rows, LANES):
            y, x = min(top, rows - LANES), min(left, columns - LANES)
            _transpose_block((at(source, y * columns + x), columns), (at(out, x * rows + y), rows))
