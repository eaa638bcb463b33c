"""Seedbed's matrix product beside torch's, and as a share of what the core can do at most.

python benchmarks/products.py
"""

import timeit
from functools import partial

import torch
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils

from seedbed.kernels.intrinsics import at, intrinsic, multiply_add
from seedbed.kernels.products import NO_FLOOR, VECTORS, multiply
from seedbed.kernels.tiles import LANES

SHAPES = {"PPO": (128, 64, 64), "DQN": (128, 120, 84), "SAC": (256, 256, 256)}
CHAINS = 16 if VECTORS > 1 else 6
"""Of dependent multiply-adds: enough to keep the core busy, and few enough for its registers."""
OPERATIONS = 2e8


@intrinsic
def chains(_, data, count):
    def emit(context, builder, signature, arguments):
        start = builder.bitcast(arguments[0], ir.VectorType(ir.FloatType(), LANES).as_pointer())
        places = [builder.gep(start, [cgutils.intp_t(i)]) for i in range(CHAINS + 1)]
        factor = builder.load(places.pop())
        sums = [cgutils.alloca_once_value(builder, builder.load(place)) for place in places]
        with cgutils.for_range(builder, arguments[1]):
            for total in sums:
                builder.store(multiply_add(builder, builder.load(total), factor, factor), total)
        for total, place in zip(sums, places, strict=True):
            builder.store(builder.load(total), place)

    return types.void(data, count), emit


@njit
def multiply_adds(data, count):
    chains(at(data, 0), count)


@njit
def ours(a, b, bias, out, count):
    (rows, depth), columns = a.shape, len(bias)
    for _ in range(count):
        left, right, start = (at(a, 0), depth, 1), (at(b, 0), columns), (at(bias, 0), 0)
        multiply((rows, depth, columns), left, right, start, (at(out, 0), columns), NO_FLOOR)


def torchs(a, b, bias, out, count):
    for _ in range(count):
        torch.addmm(bias, a, b, out=out)


def gigaflops(function, operations):
    """The best of 100 timings."""
    count = round(OPERATIONS / operations)
    return (
        count
        * operations
        / min(timeit.repeat(partial(function, count), number=1, repeat=100))
        / 1e9
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    data = torch.zeros(CHAINS + 1, LANES).numpy()
    peak = gigaflops(partial(multiply_adds, data), 2 * CHAINS * LANES)
    print(f"Multiply-adds alone: {peak:.0f} GFLOP/s\n")
    print("| Layer of | Rows x inputs x outputs | GFLOP/s | Share of the peak | torch |")
    print("|---|---|--:|--:|--:|")
    for name, (rows, depth, columns) in SHAPES.items():
        shapes = [(rows, depth), (depth, columns), (columns,), (rows, columns)]
        tensors, operations = [torch.randn(x) for x in shapes], 2 * rows * depth * columns
        own = gigaflops(partial(ours, *(tensor.numpy() for tensor in tensors)), operations)
        other = gigaflops(partial(torchs, *tensors), operations)
        shape = f"{rows} x {depth} x {columns}"
        print(f"| {name} | {shape} | {own:.0f} | {own / peak:.0%} | {other:.0f} |")
