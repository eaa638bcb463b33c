"""Elementary functions that give the same bits on any CPU with FMA.

Those of NumPy, torch and the C library choose their method by the CPU. These use only operations
whose rounding IEEE 754 fixes. NaN stays NaN.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seedbed.kernels.intrinsics import Pointer, bits_of, from_bits, polynomial, use_widest_vectors
from seedbed.kernels.jit import kernel, subroutine
from seedbed.kernels.state import Array

f32 = np.float32
LOG_2 = 0.6931471805599453
HALF_LOG_2PI = 0.9189385332046728
_ROUNDER = 1.5 * 2**52
"""Adding it rounds a number to a whole one, which then stands in the sum's lowest bits."""
# The first part is so short that its multiples are exact. The second holds the rest.
_QUARTER_TURN = (1.5707963267341256, 6.077100506506192e-11)
_EXP = tuple(1 / math.factorial(n) for n in range(11))
_ATANH = tuple(1 / n for n in range(1, 17, 2))
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(9))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(9))
_TANH_ABOVE = (1.0, 1.338398475e-01, 3.499001310e-03, 2.066134478e-05, 1.341992782e-08)
_TANH_BELOW = (1.0, 4.671730624e-01, 2.589022652e-02, 3.291046768e-04, 7.804774447e-07)


@subroutine
def exp(x: float) -> float:
    """Good to 12 digits, for results that end as float32."""
    if abs(x) > 700:
        return math.inf if x > 0 else 0.0
    rounded = x * (1 / LOG_2) + _ROUNDER
    rest = x - (rounded - _ROUNDER) * LOG_2
    return float(polynomial(rest, _EXP) * from_bits((bits_of(rounded) + 1023) << 52))


@subroutine
def log(x: float) -> float:
    """Of a finite number above 1e-300. Good to 12 digits."""
    exponent = (bits_of(x * math.sqrt(2)) >> 52) - 1023
    fraction = x * from_bits((1023 - exponent) << 52)
    s = (fraction - 1) / (fraction + 1)
    return float(exponent * LOG_2 + 2 * s * polynomial(s * s, _ATANH))


@subroutine
def sin_cos(x: float) -> tuple[float, float]:
    """Good to float64's rounding for angles up to a million."""
    rounded = x * (2 / math.pi) + _ROUNDER
    quarters = rounded - _ROUNDER
    rest = x - quarters * _QUARTER_TURN[0] - quarters * _QUARTER_TURN[1]
    sin, cos = rest * polynomial(rest * rest, _SIN), polynomial(rest * rest, _COS)
    if bits_of(rounded) & 1:
        sin, cos = cos, -sin
    return (-sin, -cos) if bits_of(rounded) & 2 else (sin, cos)


@subroutine
def tanh_in_place(values: Pointer, count: int) -> None:
    """A rational fit on [-9, 9], good to float32's rounding. It vectorises."""
    use_widest_vectors()
    for i in range(count):
        x = values[i]
        x = f32(9) if x > f32(9) else x
        x = f32(-9) if x < f32(-9) else x
        values[i] = x * polynomial(x * x, _TANH_ABOVE) / polynomial(x * x, _TANH_BELOW)


@kernel()
def _each(values: Array, is_tanh: bool, out: Array) -> None:
    for i in range(len(values)):
        x = np.float64(values[i])
        power = exp(-2 * abs(x) if is_tanh else x)
        out[i] = math.copysign((1 - power) / (1 + power), x) if is_tanh else power


def _mapped(values: Array, is_tanh: bool) -> Array:
    out = np.empty(values.shape, f32)
    _each(np.asarray(values, f32).flatten(), is_tanh, out.reshape(-1))
    return out


def exp_of(values: Array) -> Array:
    return _mapped(values, is_tanh=False)


def tanh_of(values: Array) -> Array:
    return _mapped(values, is_tanh=True)


def exp_tensor(x: Tensor) -> Tensor:
    """Without gradients."""
    return torch.from_numpy(exp_of(x.detach().numpy())) if x.is_cpu else x.detach().exp()


def tanh(x: Tensor) -> Tensor:
    return _Tanh.apply(x) if x.is_cpu else x.tanh()  # type: ignore[no-untyped-call]


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = tanh_of(x.detach().numpy())
        ctx.slope = 1 - y * y
        return torch.from_numpy(y)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad * torch.from_numpy(ctx.slope)
