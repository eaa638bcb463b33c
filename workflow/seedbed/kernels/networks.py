"""Networks with a leading seed axis: `[seeds, batch, in]` to `[seeds, batch, out]`."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor

from seedbed.errors import check_name
from seedbed.kernels import mlp_kernels
from seedbed.kernels.state import Array, PerSeed
from seedbed.kernels.streams import Streams

Activation = Literal["tanh", "relu"]
Initialiser = Callable[[np.random.Generator, int, int, bool], Array]
"""From a generator, fan-in, fan-out and whether it is the last layer, to weights and then bias."""

_CODES = {"tanh": mlp_kernels.TANH, "relu": mlp_kernels.RELU}


def orthogonal(output_gain: float | Array) -> Initialiser:
    """`output_gain` scales the last layer: one number, or one for each output."""

    def layer(generator: np.random.Generator, fan_in: int, fan_out: int, is_last: bool) -> Array:
        q, r = np.linalg.qr(generator.standard_normal((max(fan_in, fan_out), min(fan_in, fan_out))))
        q = q * np.sign(np.diag(r))
        matrix = (q if fan_in >= fan_out else q.T) * (output_gain if is_last else math.sqrt(2))
        return np.concatenate([matrix.ravel(), np.zeros(fan_out)])

    return layer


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
        elif source.is_cpu:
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
        return self._forward(np.ascontiguousarray(x, np.float32), rows_kept=1)[0]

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

    def _forward(self, x: Array, rows_kept: int) -> tuple[Array, Array]:
        seeds, batch, width = x.shape
        weights = self.weights.detach().numpy()
        if (seeds, width) != (len(weights), self.sizes[0]):
            raise ValueError(f"expected [{len(weights)}, batch, {self.sizes[0]}], got {x.shape}")
        hidden = np.empty((rows_kept, batch * sum(self.sizes[1:-1])), np.float32)
        out = np.empty((seeds, batch, self.sizes[-1]), np.float32)
        mlp_kernels.forward(x, weights, self._sizes, _CODES[self.activation], hidden, out)
        return out, hidden


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, network: MLP) -> Tensor:
        ctx.x, ctx.weights, ctx.network = x.detach().numpy(), weights.detach().numpy(), network
        out, ctx.hidden = network._forward(ctx.x, rows_kept=len(x))
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        wants_x, wants_weights, _ = ctx.needs_input_grad
        x_grad = np.empty_like(ctx.x if wants_x else ctx.x[:0])
        layout = (ctx.network._sizes, _CODES[ctx.network.activation])
        given = (ctx.weights, *layout, ctx.hidden, out_grad.contiguous().numpy())
        if not wants_weights:
            mlp_kernels.backward_to_input(*given, x_grad)
            return torch.from_numpy(x_grad), None, None
        weights_grad = np.empty_like(ctx.weights)
        mlp_kernels.backward(ctx.x, *given, weights_grad, x_grad)
        return torch.from_numpy(x_grad) if wants_x else None, torch.from_numpy(weights_grad), None
