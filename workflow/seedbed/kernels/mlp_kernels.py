"""A perceptron's forward and backward pass on the CPU, one seed after another.

A seed's bits therefore cannot depend on the pack, as they do with `torch.bmm`, and its activations
stay in the cache between layers. A seed's row of weights holds, per layer, the `[in, out]` matrix
and then the bias. `hidden` holds the activations, a layer after another.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
import torch

from seedbed.kernels.elementary import tanh_in_place
from seedbed.kernels.intrinsics import Pointer, at, use_widest_vectors
from seedbed.kernels.jit import kernel, subroutine
from seedbed.kernels.products import NO_FLOOR, Matrix, multiply, transpose
from seedbed.kernels.state import Array
from seedbed.kernels.tiles import LANES

TANH, RELU = 1, 2
f32 = np.float32
Perceptrons = tuple[Array, Array, int]
"""Each seed's weights, the sizes of the layers, and the activation."""
Perceptron = tuple[Pointer, Pointer, int, int]
"""One seed's weights, the sizes, their number, and the activation."""
TURNED, CONSTANTS, BELOW, _, HIDDEN, OUTPUTS, SLOPES, SPARE, MORE_HIDDEN, _ = range(10)
"""The rows of a `workspace`. `backward_pass` uses the first four, and its caller the others."""


def workspace(sizes: Sequence[int], batch: int) -> Array:
    """Rows that each hold any matrix of a pass. All kernels share it, so it keeps nothing."""
    return _fitting(tuple(sizes), batch)


def workspace_for_all(networks: Sequence[Sequence[int]], batch: int) -> Array:
    return max((workspace(sizes, batch) for sizes in networks), key=np.size)


@lru_cache(maxsize=256)
def _fitting(sizes: tuple[int, ...], batch: int) -> Array:
    needed = max(max(batch, 1) * sum(sizes), *(i * o for i, o in pairwise(sizes)))
    return _workspace(needed.bit_length())


@cache
def weight_count(*sizes: int) -> int:
    return sum((i + 1) * o for i, o in pairwise(sizes))


@cache
def _workspace(bits: int) -> Array:
    # Torch aligns it with the cache's lines. The odd length keeps rows off the same ones.
    return torch.empty(
        MORE_HIDDEN + 2, max(2**bits, LANES) + 9 * LANES, dtype=torch.float32
    ).numpy()


@subroutine
def of_seed(networks: Perceptrons, seed: int) -> Perceptron:
    return at(networks[0], seed), at(networks[1], 0), len(networks[1]), networks[2]


@subroutine
def forward_pass(network: Perceptron, x: Matrix, batch: int, hidden: Pointer, out: Pointer) -> None:
    weights, sizes, depth, activation = network
    for layer in range(1, depth):
        fan_in, fan_out, is_hidden = sizes[layer - 1], sizes[layer], layer < depth - 1
        bias, y = at(weights, fan_in * fan_out), (hidden if is_hidden else out, fan_out)
        floor = f32(0) if is_hidden and activation == RELU else NO_FLOOR
        multiply((batch, fan_in, fan_out), (x[0], x[1], 1), (weights, fan_out), (bias, 0), y, floor)
        if is_hidden and activation == TANH:
            tanh_in_place(hidden, batch * fan_out)
        x, weights, hidden = y, at(bias, fan_out), at(hidden, batch * fan_out)


@subroutine
def backward_pass(
    network: Perceptron,
    x: Matrix,
    batch: int,
    hidden: Pointer,
    grad: Pointer,
    weights_grad: Pointer,
    wanted: tuple[bool, bool],
    work: Array,
) -> Pointer:
    """From the outputs' `grad` to that of the weights and of `x`, as far as they are `wanted`.

    The latter is returned, and lies in `work`.
    """
    use_widest_vectors()
    weights, sizes, depth, activation = network
    place = widest = 0
    for layer in range(1, depth):
        place += (sizes[layer - 1] + 1) * sizes[layer]
        widest = max(widest, sizes[layer - 1], sizes[layer])
        hidden = at(hidden, batch * sizes[layer - 1] if layer > 1 else 0)
    zeros, one, turned = (at(work, CONSTANTS), 0), at(at(work, CONSTANTS), widest), at(work, TURNED)
    for i in range(widest + 1):
        zeros[0][i] = i == widest
    for layer in range(depth - 2, -1, -1):
        fan_in, fan_out = sizes[layer], sizes[layer + 1]
        place -= (fan_in + 1) * fan_out
        hidden = at(hidden, -batch * fan_in)
        if wanted[0]:
            inputs, stride = (hidden, fan_in) if layer else x
            of_matrix, above = at(weights_grad, place), (grad, fan_out)
            if fan_out < LANES <= fan_in:
                # Its transpose fills the vectors.
                shape, left = (fan_out, batch, fan_in), (grad, 1, fan_out)
                multiply(shape, left, (inputs, stride), zeros, (turned, fan_in), NO_FLOOR)
                transpose(turned, fan_out, fan_in, of_matrix)
            else:
                shape, left = (fan_in, batch, fan_out), (inputs, 1, stride)
                multiply(shape, left, above, zeros, (of_matrix, fan_out), NO_FLOOR)
            of_bias = (at(of_matrix, fan_in * fan_out), 0)
            multiply((1, batch, fan_out), (one, 0, 0), above, zeros, of_bias, NO_FLOOR)
        if layer or wanted[1]:
            transpose(at(weights, place), fan_in, fan_out, turned)
            below = at(work, BELOW + layer % 2)
            shape, left = (batch, fan_out, fan_in), (grad, fan_out, 1)
            multiply(shape, left, (turned, fan_in), zeros, (below, fan_in), NO_FLOOR)
            grad = below
        if layer and activation == TANH:
            for i in range(batch * fan_in):
                grad[i] *= f32(1) - hidden[i] * hidden[i]
        elif layer:
            for i in range(batch * fan_in):
                grad[i] *= f32(hidden[i] > f32(0))
    return grad


@kernel()
def forward(networks: Perceptrons, x: Array, hidden: Array, is_kept: bool, out: Array) -> None:
    """`hidden` has a row for each seed if it `is_kept`. Otherwise they all use its first."""
    seeds, batch, width = x.shape
    for seed in range(seeds):
        own = at(hidden, seed if is_kept else 0)
        forward_pass(of_seed(networks, seed), (at(x, seed), width), batch, own, at(out, seed))


@kernel()
def forward_later(
    networks: Perceptrons,
    x: Array,
    known: Array,
    outputs: Array,
    shift: int,
    out: Array,
    work: Array,
) -> None:
    """A row of `x` that stands `shift` rows later in `known` takes its result from `outputs`."""
    (seeds, batch, width), size = x.shape, out.shape[2]
    rows, new, found = np.empty(batch, np.int64), at(work, SPARE), at(work, OUTPUTS)
    for seed in range(seeds):
        count, own = 0, at(out, seed)
        for row in range(batch):
            is_known = row + shift < batch
            for i in range(width if is_known else 0):
                is_known &= x[seed, row, i] == known[seed, row + shift, i]
            if is_known:
                copy_floats(at(at(outputs, seed), (row + shift) * size), at(own, row * size), size)
            else:
                copy_floats(at(at(x, seed), row * width), at(new, count * width), width)
                rows[count] = row
                count += 1
        forward_pass(of_seed(networks, seed), (new, width), count, at(work, HIDDEN), found)
        for i in range(count):
            copy_floats(at(found, i * size), at(own, rows[i] * size), size)


@kernel()
def backward(
    networks: Perceptrons,
    x: Array,
    hidden: Array,
    out_grad: Array,
    weights_grad: Array,
    x_grad: Array,
    work: Array,
) -> None:
    """Fills those of `weights_grad` and `x_grad` that have rows."""
    (seeds, batch, width), wanted = x.shape, (len(weights_grad) > 0, len(x_grad) > 0)
    for seed in range(seeds):
        given = (of_seed(networks, seed), (at(x, seed), width), batch, at(hidden, seed))
        grad = backward_pass(*given, at(out_grad, seed), at(weights_grad, seed), wanted, work)
        copy_floats(grad, at(x_grad, seed), batch * width if wanted[1] else 0)


@subroutine
def copy_floats(source: Pointer, target: Pointer, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@kernel()
def blend(target: Array, source: Array, tau: float) -> None:
    use_widest_vectors()
    kept, taken = at(target, 0), at(source, 0)
    for i in range(target.size):
        kept[i] = kept[i] * f32(1 - tau) + taken[i] * f32(tau)
