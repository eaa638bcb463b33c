"""Networks with a leading seed axis: `[seeds, batch, in]` to `[seeds, batch, out]`."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, Literal, Self, TypeGuard

import numpy as np
import torch
from torch import Tensor

from seedbed.errors import check_name
from seedbed.kernels import mlp_kernels
from seedbed.kernels.intrinsics import at
from seedbed.kernels.jit import kernel
from seedbed.kernels.overrides import is_unchanged
from seedbed.kernels.state import Array, PerSeed, array_of
from seedbed.kernels.streams import Streams

Activation = Literal["tanh", "relu"]
Initialiser = Callable[[np.random.Generator, int, int, bool], Array]
"""From a generator, fan-in, fan-out and whether it is the last layer, to weights and then bias."""

_CODES = {"tanh": mlp_kernels.TANH, "relu": mlp_kernels.RELU}


def orthogonal(output_gain: float | Array) -> Initialiser:
    """`output_gain` scales the last layer: one number, or one for each output."""

    def layer(generator: np.random.Generator, fan_in: int, fan_out: int, is_last: bool) -> Array:
        drawn = generator.standard_normal((max(fan_in, fan_out), min(fan_in, fan_out)))
        q = np.ascontiguousarray(drawn.T)
        _orthonormalise(q)
        matrix = (q.T if fan_in >= fan_out else q) * (output_gain if is_last else math.sqrt(2))
        return np.concatenate([matrix.ravel(), np.zeros(fan_out)])

    return layer


@kernel()
def _orthonormalise(rows: Array) -> None:
    """Gram-Schmidt. LAPACK's QR gives the same but for its rounding, which depends on the CPU."""
    for i in range(len(rows)):
        row = at(rows, i)
        for earlier in range(i + 1):
            other, product = at(rows, earlier), 0.0
            for j in range(rows.shape[1]):
                product += row[j] * other[j]
            # Taking away this share of itself leaves it with the length 1.
            share = product if earlier < i else 1 - 1 / math.sqrt(product)
            for j in range(rows.shape[1]):
                row[j] -= share * other[j]


def uniform(generator: np.random.Generator, fan_in: int, fan_out: int, is_last: bool) -> Array:
    """As `torch.nn.Linear` starts."""
    return generator.uniform(-1, 1, (fan_in + 1) * fan_out) / math.sqrt(fan_in)


def initial_weights(
    layers: Iterable[tuple[int, int]],
    initialiser: Initialiser,
    random: Streams,
    device: torch.device,
) -> Tensor:
    """`layers` gives each one's fan-in and fan-out."""
    numbered = list(enumerate(layers, start=1))

    def row(generator: np.random.Generator) -> Array:
        parts = [initialiser(generator, *io, n == len(numbered)) for n, io in numbered]
        return np.concatenate(parts)

    return torch.tensor(random.draw(row), dtype=torch.float32, device=device).requires_grad_()


class Network(PerSeed, ABC):
    """A network per seed, all held in one `[seeds, parameters]` tensor."""

    weights: Tensor
    sizes: list[int]
    """Of the dense layers; the last is the number of outputs."""
    memory_size = 0
    """How many numbers it carries from one step of an episode to the next."""

    @abstractmethod
    def __call__(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def layout(self) -> dict[str, Any]:
        """What it takes, beside the weights, to build the network again."""

    def infer(self, x: Array) -> Array:
        """From NumPy to NumPy, without gradients: the quick way to act."""
        with torch.no_grad():
            return self(torch.as_tensor(x, device=self.weights.device)).cpu().numpy()

    def step(self, x: Array, memory: Array | None) -> tuple[Array, Array]:
        """`infer` for a network with a memory, which is None when the episodes start."""
        raise NotImplementedError

    def with_weights(self, weights: Tensor) -> Self:
        twin = copy.copy(self)
        twin.weights = weights
        return twin

    def detached(self) -> Self:
        """With the same weights, as constants: only the input gets a gradient."""
        return self.with_weights(self.weights.detach())

    def frozen_copy(self) -> Self:
        return self.with_weights(self.weights.detach().clone())

    def move_towards(self, other: "Network", tau: float) -> None:
        """A target network's update."""
        source = other.weights.detach()
        if tau == 1:
            self.weights.copy_(source)
        elif source.is_cpu and source.shape == self.weights.shape:
            # Not `lerp_`, whose vector body and scalar tail round differently.
            mlp_kernels.blend(self.weights.numpy(), source.numpy(), float(tau))
        else:
            self.weights.lerp_(source, tau)


class Columns(Network):
    """Some of another network's outputs, to act or to estimate with."""

    def __init__(self, whole: Network, start: int, stop: int) -> None:
        self.whole, self.start, self.stop = whole, start, stop
        self.weights = whole.weights
        self.sizes = [*whole.sizes[:-1], stop - start]
        self.memory_size = whole.memory_size

    def __call__(self, x: Tensor) -> Tensor:
        return self.whole(x)[..., self.start : self.stop].contiguous()

    def step(self, x: Array, memory: Array | None) -> tuple[Array, Array]:
        outputs, after = self.whole.step(x, memory)
        return outputs[..., self.start : self.stop], after

    def with_weights(self, weights: Tensor) -> Self:
        return type(self)(self.whole.with_weights(weights), self.start, self.stop)

    def layout(self) -> dict[str, Any]:
        return self.whole.layout() | {"columns": [self.start, self.stop]}


class MLP(Network):
    """A perceptron."""

    not_state = ("sizes", "_sizes")

    def __init__(self, sizes: Sequence[int], activation: Activation, weights: Tensor) -> None:
        check_name("activation", activation, _CODES)
        self.sizes = list(sizes)
        self.activation = activation
        self.weights = weights
        self._sizes = np.array(sizes, dtype=np.int64)

    @classmethod
    def create(
        cls,
        sizes: Sequence[int],
        activation: Activation,
        initialiser: Initialiser,
        random: Streams,
        device: torch.device,
    ) -> Self:
        return cls(sizes, activation, initial_weights(pairwise(sizes), initialiser, random, device))

    def __call__(self, x: Tensor) -> Tensor:
        if not self.weights.is_cpu:
            return self.in_torch(x)
        if torch.is_grad_enabled() and (self.weights.requires_grad or x.requires_grad):
            return _Fused.apply(x.contiguous(), self.weights, self)  # type: ignore[no-any-return, no-untyped-call]
        return torch.from_numpy(self._infer_in_kernels(x.detach().numpy()))

    def infer(self, x: Array) -> Array:
        kind = type(self)
        # A subclass that changes only `__call__` must act as it learns.
        if kind.infer is MLP.infer and kind.__call__ is not MLP.__call__:
            return super().infer(x)
        if self.weights.is_cpu:
            return self._infer_in_kernels(x)
        with torch.no_grad():
            return self.in_torch(torch.as_tensor(x, device=self.weights.device)).cpu().numpy()

    def _infer_in_kernels(self, x: Array) -> Array:
        return self._forward(np.ascontiguousarray(x, np.float32), is_kept=False)[0]

    def infer_both(self, x: Array, following: Array, shift: int) -> tuple[Array, Array]:
        """`infer` of each, on the CPU. A row that comes `shift` rows later in `x` costs little."""
        x, following = (np.ascontiguousarray(rows, np.float32) for rows in (x, following))
        if x.shape != following.shape or shift < 0:
            raise ValueError(f"rows of {following.shape} cannot follow {x.shape} by {shift}")
        outputs, work = self.infer(x), mlp_kernels.workspace(self.sizes, x.shape[1])
        later = np.empty_like(outputs)
        mlp_kernels.forward_later(self.for_kernels(), following, x, outputs, shift, later, work)
        return outputs, later

    def in_torch(self, x: Tensor) -> Tensor:
        """The same function in plain torch: what a GPU runs, and what the kernels are tested on."""
        lengths = [n for i, o in pairwise(self.sizes) for n in (i * o, o)]
        parts = self.weights.split(lengths, dim=1)
        for layer, (matrix, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            if layer:
                x = x.tanh() if self.activation == "tanh" else x.relu()
            x = torch.baddbmm(bias.unsqueeze(1), x, matrix.unflatten(1, (self.sizes[layer], -1)))
        return x

    def layout(self) -> dict[str, Any]:
        return {"sizes": self.sizes, "activation": self.activation}

    def for_kernels(self) -> mlp_kernels.Perceptrons:
        weights, length = array_of(self.weights), mlp_kernels.weight_count(*self.sizes)
        if weights.dtype != np.float32 or weights.shape[1] != length:
            found = f"{weights.shape[1]} of {weights.dtype}"
            raise ValueError(f"layers of {self.sizes} need {length} float32 weights, not {found}")
        return np.ascontiguousarray(weights), self._sizes, _CODES[self.activation]

    def _forward(self, x: Array, is_kept: bool) -> tuple[Array, Array]:
        networks, (seeds, batch, width) = self.for_kernels(), x.shape
        if (seeds, width) != (len(networks[0]), self.sizes[0]):
            expected = f"[{len(networks[0])}, batch, {self.sizes[0]}]"
            raise ValueError(f"expected {expected}, got {x.shape}")
        if is_kept:
            hidden = torch.empty(seeds, batch * sum(self.sizes[1:-1]), dtype=torch.float32).numpy()
        else:
            hidden = mlp_kernels.workspace(self.sizes, batch)
        out = np.empty((seeds, batch, self.sizes[-1]), np.float32)
        mlp_kernels.forward(networks, x, hidden, is_kept, out)
        return out, hidden


def is_compiled(network: Network) -> TypeGuard[MLP]:
    """Whether a kernel may run it without going through its methods."""
    return type(network) is MLP and network.weights.is_cpu and is_unchanged(network, MLP)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, network: MLP) -> Tensor:
        ctx.networks, ctx.x = network.for_kernels(), np.ascontiguousarray(array_of(x), np.float32)
        outputs, ctx.hidden = network._forward(ctx.x, is_kept=True)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (wants_x, wants_weights, _), (weights, sizes, _) = ctx.needs_input_grad, ctx.networks
        weights_grad = np.empty_like(weights if wants_weights else weights[:0])
        x_grad = np.empty_like(ctx.x if wants_x else ctx.x[:0])
        given = np.ascontiguousarray(out_grad.numpy(), np.float32)
        work = mlp_kernels.workspace(sizes.tolist(), ctx.x.shape[1])
        mlp_kernels.backward(ctx.networks, ctx.x, ctx.hidden, given, weights_grad, x_grad, work)
        return (
            torch.from_numpy(x_grad) if wants_x else None,
            torch.from_numpy(weights_grad) if wants_weights else None,
            None,
        )
