"""The matrix product of float32 that every dense layer uses.

Each output adds its terms one by one, in order. So its bits depend neither on the width of the
CPU's vectors nor on how the work is cut into tiles, as they do in a BLAS library.
"""

import numpy as np

from seedbed.kernels.intrinsics import Pointer, at, on_stack, starts_cache_line
from seedbed.kernels.jit import FEATURES, subroutine
from seedbed.kernels.tiles import LANES, copy_vector, tile, transpose_block

Matrix = tuple[Pointer, int]
"""Its first entry, and the distance from one row to the next."""
Strided = tuple[Pointer, int, int]
"""With the distance between its columns too, so it may be a transpose."""
Shape = tuple[int, int, int]
"""A product's rows, depth and columns."""
NO_FLOOR = np.float32(-np.inf)
# AVX-512 has registers for 32 vectors of 16 lanes, and other CPUs for 8.
VECTORS, NARROW_ROWS = (4, 8) if "avx512f" in FEATURES else (1, 6)
PANEL, DEPTH = VECTORS * LANES, 256
"""The columns and rows of the right factor that are used at a time, to stay in the cache."""
WIDE_PANEL = VECTORS * 3 // 2 * LANES
"""The last panel may have so many columns, since a narrow one after it would be slow."""

_six_rows, _four_rows, _one_row = (tile(height, VECTORS) for height in (6, 4, 1))
_narrow = tile(NARROW_ROWS, 1, is_masked=True)
_two_vectors, _wide = tile(NARROW_ROWS, 2), tile(4, WIDE_PANEL // LANES)
_panel_room, _four_rows_room = on_stack(DEPTH * WIDE_PANEL), on_stack(4 * PANEL)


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
            copy_vector(at(b[0], row * b[1] + min(x, width - LANES)), at(panel, row * stride + x))
    return panel


@subroutine
def _from_row(
    y: int, shape: Shape, a: Strided, start: Matrix, out: Matrix
) -> tuple[Shape, Strided, Matrix, Matrix]:
    """The same product without its first `y` rows."""
    part, left = (shape[0] - y, shape[1], shape[2]), (at(a[0], y * a[1]), a[1], a[2])
    return part, left, (at(start[0], y * start[1]), start[1]), (at(out[0], y * out[1]), out[1])


@subroutine
def _by_panel(
    shape: Shape, a: Strided, panel: Pointer, start: Matrix, out: Matrix, floor: np.float32
) -> None:
    (rows, _, width), b, y = shape, (panel, PANEL, PANEL), 0
    while y < rows:
        part, left, first, sums = _from_row(y, shape, a, start, out)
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
    (rows, _, width), right, y = shape, (b[0], b[1], shape[2]), 0
    while y < rows:
        part, left, first, sums = _from_row(y, shape, a, start, out)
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
                transpose_block((block, a[1]), (at(panel, i), PANEL))
            left, right = (at(b[0], k * b[1]), 1, b[1]), at(panel, (LANES - deep) * PANEL)
            lowest = floor if k + deep == depth else NO_FLOOR
            _four_rows((columns, deep, PANEL), left, (right, PANEL, PANEL), sums, sums, lowest)
        for x in range(columns):
            for i in range(PANEL):
                out[0][(y + i) * out[1] + x] = sums[0][x * PANEL + i]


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
            transpose_block((at(source, y * columns + x), columns), (at(out, x * rows + y), rows))
