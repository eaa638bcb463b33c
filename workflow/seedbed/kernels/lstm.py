"""A network with an LSTM. On the CPU its recurrence runs in kernels, one seed after another."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from seedbed.kernels import objectives
from seedbed.kernels.elementary import tanh_in_place
from seedbed.kernels.intrinsics import at
from seedbed.kernels.jit import kernel
from seedbed.kernels.networks import (
    MLP,
    Activation,
    Initialiser,
    Network,
    initial_weights,
    orthogonal,
)
from seedbed.kernels.state import Array
from seedbed.kernels.streams import Streams

f32 = np.float32


class Recurrent(Network):
    """An LSTM, then a perceptron. Its memory is the hidden state followed by the cell state.

    `gates` is the network from an observation to its share of the LSTM's four gates. A seed's row
    of weights holds that network's, then the recurrent matrix, then the perceptron's.
    """

    not_state = ("sizes",)

    def __init__(
        self, gates: Network, sizes: Sequence[int], activation: Activation, weights: Tensor
    ) -> None:
        """`sizes` are the perceptron's, from the hidden state to the outputs."""
        self.gates = gates.with_weights(weights.detach()[:, :0])
        self.sizes = list(sizes)
        self.activation = activation
        self.weights = weights
        self.memory_size = 2 * sizes[0]

    @classmethod
    def create(
        cls,
        gates: Network,
        sizes: Sequence[int],
        activation: Activation,
        initialiser: Initialiser,
        random: Streams,
    ) -> Self:
        size, device = sizes[0], gates.weights.device
        matrix = initial_weights([(size, 4 * size)], orthogonal(1.0), random, device)
        dense = initial_weights(pairwise(sizes), initialiser, random, device)
        # The gates have their bias already.
        weights = torch.cat([gates.weights, matrix[:, : 4 * size * size], dense], 1)
        return cls(gates, sizes, activation, weights.detach().requires_grad_())

    def __call__(self, x: Tensor) -> Tensor:
        raise TypeError("a recurrent network needs its memory: call `unroll` or `step`")

    def unroll(self, x: Tensor, memory: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and the memory after each step, both as `[seeds, steps x envs, ...]`.

        So are `x` and `starts`, which is true where an episode starts and all is forgotten.
        `memory` is from before the first step, as `[seeds, envs, memory size]`.
        """
        size, (seeds, envs, _) = self.sizes[0], memory.shape
        lengths = [4 * size * size, sum((i + 1) * o for i, o in pairwise(self.sizes))]
        parts = self.weights.split([self.weights.shape[1] - sum(lengths), *lengths], dim=1)
        of_gates, matrix, dense = (part.contiguous() for part in parts)
        gates = self.gates.with_weights(of_gates)(x).view(seeds, -1, envs, 4 * size)
        hidden, memories = lstm(
            gates, matrix.view(seeds, size, -1), memory, starts.reshape(seeds, -1, envs)
        )
        return MLP(self.sizes, self.activation, dense)(hidden.flatten(1, 2)), memories.flatten(1, 2)

    @torch.no_grad()
    def step(self, x: Array, memory: Array | None) -> tuple[Array, Array]:
        if memory is None:
            memory = np.zeros((*x.shape[:2], self.memory_size), f32)
        given = (x, memory, np.zeros(x.shape[:2], np.bool_))
        outputs, after = self.unroll(*(torch.as_tensor(a).to(self.weights.device) for a in given))
        return outputs.cpu().numpy(), after.cpu().numpy()

    def layout(self) -> dict[str, Any]:
        return {"lstm": self.gates.layout(), "sizes": self.sizes, "activation": self.activation}


def lstm(gates: Tensor, matrix: Tensor, memory: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """The hidden states and, without gradients, the memories, as `[seeds, steps, envs, ...]`.

    The gates are in torch's order: input, forget, cell, output.
    """
    if objectives.fusable(gates):
        return _Fused.apply(gates, matrix, memory, starts)  # type: ignore[no-any-return, no-untyped-call]
    states = []
    for own, is_start in zip(gates.unbind(1), starts.unbind(1), strict=True):
        hidden, cell = memory.masked_fill(is_start.unsqueeze(2), 0).chunk(2, dim=2)
        i, f, g, o = torch.baddbmm(own, hidden, matrix).chunk(4, dim=2)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        memory = torch.cat([o.sigmoid() * cell.tanh(), cell], 2)
        states.append(memory)
    memories = torch.stack(states, 1)
    return memories[..., : matrix.shape[1]], memories.detach()


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        gates, ctx.matrix, memory, ctx.starts = (x.detach().contiguous().numpy() for x in inputs)
        hidden, cells, *ctx.kept = _forward(gates, ctx.matrix, memory, ctx.starts)
        memories = torch.from_numpy(np.concatenate([hidden, cells], 3))
        ctx.mark_non_differentiable(memories)
        return torch.from_numpy(hidden), memories

    @staticmethod
    def backward(ctx: Any, hidden_grad: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None, None]:
        grads = _backward(hidden_grad.contiguous().numpy(), ctx.matrix, ctx.starts, *ctx.kept)
        return torch.from_numpy(grads[0]), torch.from_numpy(grads[1]), None, None


@kernel("contract")
def _forward(gates: Array, matrix: Array, memory: Array, starts: Array) -> tuple[Array, ...]:
    """The hidden and cell states after each step, and then what `_backward` needs."""
    (seeds, steps, envs), n = starts.shape, matrix.shape[1]
    hidden, opened = np.empty((seeds, steps, envs, n), f32), np.empty_like(gates)
    cells, squashed = np.empty_like(hidden), np.empty_like(hidden)
    last_hidden, last_cells = np.zeros_like(hidden), np.zeros_like(hidden)
    # The logistic function is (1 + tanh(x / 2)) / 2, so one pass of tanh serves all four gates.
    scale = np.full(4 * n, 0.5, f32)
    scale[2 * n : 3 * n] = 1
    for seed, t in np.ndindex(seeds, steps):
        h, c, z = last_hidden[seed, t], last_cells[seed, t], opened[seed, t]
        for b in range(envs):
            if not starts[seed, t, b]:
                for j in range(n):
                    h[b, j] = hidden[seed, t - 1, b, j] if t else memory[seed, b, j]
                    c[b, j] = cells[seed, t - 1, b, j] if t else memory[seed, b, n + j]
        np.dot(h, matrix[seed], z)
        for b in range(envs):
            row, given, cell = z[b], gates[seed, t, b], cells[seed, t, b]
            seen, out = squashed[seed, t, b], hidden[seed, t, b]
            for j in range(4 * n):
                row[j] = (row[j] + given[j]) * scale[j]
            tanh_in_place(at(row, 0), 4 * n)
            for j in range(4 * n):
                row[j] = row[j] * scale[j] + (f32(1) - scale[j])
            for j in range(n):
                cell[j] = seen[j] = row[n + j] * c[b, j] + row[j] * row[2 * n + j]
            tanh_in_place(at(seen, 0), n)
            for j in range(n):
                out[j] = row[3 * n + j] * seen[j]
    return hidden, cells, opened, squashed, last_hidden, last_cells


@kernel("contract")
def _backward(
    hidden_grad: Array,
    matrix: Array,
    starts: Array,
    opened: Array,
    squashed: Array,
    last_hidden: Array,
    last_cells: Array,
) -> tuple[Array, Array]:
    (seeds, steps, envs, n), one = hidden_grad.shape, f32(1)
    gates_grad, matrix_grad = np.empty_like(opened), np.empty_like(matrix)
    for seed in range(seeds):
        later_hidden, later_cell = np.zeros((envs, n), f32), np.zeros((envs, n), f32)
        transposed = np.ascontiguousarray(matrix[seed].T)
        for t in range(steps - 1, -1, -1):
            for b in range(envs):
                z, grad = opened[seed, t, b], gates_grad[seed, t, b]
                for j in range(n):
                    i, f, g, o = z[j], z[n + j], z[2 * n + j], z[3 * n + j]
                    seen = squashed[seed, t, b, j]
                    of_hidden = hidden_grad[seed, t, b, j] + later_hidden[b, j]
                    of_cell = later_cell[b, j] + of_hidden * o * (one - seen * seen)
                    grad[j] = of_cell * g * i * (one - i)
                    grad[n + j] = of_cell * last_cells[seed, t, b, j] * f * (one - f)
                    grad[2 * n + j] = of_cell * i * (one - g * g)
                    grad[3 * n + j] = of_hidden * seen * o * (one - o)
                    later_cell[b, j] = of_cell * f
            np.dot(gates_grad[seed, t], transposed, later_hidden)
            for b in range(envs):
                if starts[seed, t, b]:
                    later_hidden[b], later_cell[b] = 0, 0
        inputs = last_hidden[seed].reshape(-1, n)
        np.dot(inputs.T, gates_grad[seed].reshape(-1, 4 * n), matrix_grad[seed])
    return gates_grad, matrix_grad
