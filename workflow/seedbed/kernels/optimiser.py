"""Adam and RMSprop, with a gradient clip for each seed."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from seedbed.kernels.intrinsics import at, on_stack, use_widest_vectors
from seedbed.kernels.jit import kernel
from seedbed.kernels.overrides import is_unchanged
from seedbed.kernels.state import Array, PerSeed, Views
from seedbed.telemetry import Telemetry

f32 = np.float32
PARTIAL_SUMS = 64
_partial_sums = on_stack(PARTIAL_SUMS)


class Adam(PerSeed):
    """Optimises contiguous `[seeds, n]` tensors."""

    not_state = ("parameters", "telemetry")
    decays: ClassVar[tuple[float, float]] = (0.9, 0.999)
    """Of the running means of the gradient and of its square."""
    _views = Views()  # for a subclass that does not call the constructor

    def __init__(
        self,
        parameters: Sequence[Tensor],
        telemetry: Telemetry,
        learning_rate: float,
        eps: float = 1e-8,
        max_grad_norm: float | None = None,
    ) -> None:
        self.parameters = list(parameters)
        self.telemetry = telemetry
        self.learning_rate = learning_rate
        self.eps = eps
        self.max_grad_norm = max_grad_norm
        self.updates = 0
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self._views = Views()

    def gradients(self, losses: Tensor) -> Sequence[Tensor]:
        """Of `losses`, one per seed. Seeds share no parameter, so each gets its own gradient."""
        return torch.autograd.grad(losses.sum(), self.parameters)

    def minimise(self, losses: Callable[[], Tensor]) -> Tensor:
        """One step down what `losses` computes, which is returned."""
        with self.telemetry.timer("compute_grads"):
            computed = losses()
            gradients = self.gradients(computed)
        self.apply(gradients)
        return computed.detach()

    def apply(self, gradients: Sequence[Tensor]) -> None:
        with self.telemetry.timer("apply_grad"):
            self.updates += 1
            mean_bias, square_bias = self._biases()
            step, debias = self.learning_rate / mean_bias, 1 / math.sqrt(square_bias)
            update = self._in_kernels if gradients[0].is_cpu else self._in_torch
            update(gradients, step, debias)

    def _biases(self) -> tuple[float, float]:
        """By how much the running means fall short, for having started at zero."""
        return 1 - self.decays[0] ** self.updates, 1 - self.decays[1] ** self.updates

    def _in_kernels(self, gradients: Sequence[Tensor], step: float, debias: float) -> None:
        if not (count := len(gradients)) == len(self.parameters) == len(self.means):
            raise ValueError(f"expected {len(self.means)} gradients, got {count}")
        arrays = [np.ascontiguousarray(gradient.numpy()) for gradient in gradients]
        squared_norms = np.zeros(len(arrays[0]), f32)
        if self.max_grad_norm is not None:
            for array in arrays:
                _add_squares(array, squared_norms)
        numbers = (float(self.max_grad_norm or math.inf), step, debias, float(self.eps))
        views = self._views.of(*self.parameters, *self.means, *self.squares)
        for array, weights, mean, square in zip(
            arrays, views[:count], views[count:-count], views[-count:], strict=True
        ):
            if array.shape != weights.shape:
                raise ValueError(f"expected a gradient of {weights.shape}, got {array.shape}")
            _adam(weights, array, mean, square, squared_norms, *numbers, self.decays)

    @torch.no_grad()
    def _in_torch(self, gradients: Sequence[Tensor], step: float, debias: float) -> None:
        if self.max_grad_norm is not None:
            norm = torch.cat(list(gradients), dim=1).norm(dim=1, keepdim=True)
            scale = (self.max_grad_norm / (norm + 1e-6)).clamp(max=1)
            gradients = [gradient * scale for gradient in gradients]
        for gradient, weights, mean, square in zip(
            gradients, self.parameters, self.means, self.squares, strict=True
        ):
            mean.lerp_(gradient, 1 - self.decays[0])
            square.lerp_(gradient * gradient, 1 - self.decays[1])
            weights.addcdiv_(mean, square.sqrt() * debias + self.eps, value=-step)


class RMSprop(Adam):
    """As `torch.optim.RMSprop`: Adam without momentum, and without correcting its start."""

    decays: ClassVar[tuple[float, float]] = (0.0, 0.99)

    def _biases(self) -> tuple[float, float]:
        return 1.0, 1.0


def takes_plain_gradients(optimiser: Adam, parameters: Sequence[Tensor]) -> bool:
    """Whether a kernel may compute the gradients of just these, and pass them to `apply`."""
    return (
        isinstance(optimiser, Adam)
        and is_unchanged(optimiser, Adam, "minimise", "gradients")
        and list(map(id, optimiser.parameters)) == list(map(id, parameters))
    )


@kernel()
def _add_squares(gradient: Array, totals: Array) -> None:
    """Partial sums of a fixed number vectorise, and round alike on any CPU."""
    length, sums = gradient.shape[1], _partial_sums()
    for seed in range(len(gradient)):
        for i in range(PARTIAL_SUMS):
            sums[i] = 0
        row, whole = at(gradient, seed), length - length % PARTIAL_SUMS
        for start in range(0, whole, PARTIAL_SUMS):
            for i in range(PARTIAL_SUMS):
                sums[i] += row[start + i] * row[start + i]
        for i in range(length - whole):
            sums[i] += row[whole + i] * row[whole + i]
        for i in range(PARTIAL_SUMS):
            totals[seed] += sums[i]


@kernel()
def _adam(
    weights: Array,
    gradient: Array,
    mean: Array,
    square: Array,
    squared_norms: Array,
    max_norm: float,
    step: float,
    debias: float,
    eps: float,
    decays: tuple[float, float],
) -> None:
    use_widest_vectors()
    beta1, beta2 = decays
    for seed in range(len(weights)):
        scale = f32(min(max_norm / (math.sqrt(squared_norms[seed]) + 1e-6), 1.0))
        for i in range(weights.shape[1]):
            g = gradient[seed, i] * scale
            m = f32(beta1) * mean[seed, i] + f32(1 - beta1) * g
            v = f32(beta2) * square[seed, i] + f32(1 - beta2) * g * g
            # A dead unit's moments decay into subnormal numbers, on which CPUs are very slow.
            m = f32(0) if abs(m) < f32(1e-30) else m
            v = f32(0) if v < f32(1e-34) else v
            mean[seed, i], square[seed, i] = m, v
            weights[seed, i] -= f32(step) * m / (np.sqrt(v) * f32(debias) + f32(eps))
