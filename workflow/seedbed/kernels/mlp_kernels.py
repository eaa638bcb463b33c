"""A perceptron's forward and backward pass on the CPU, one seed after another.

Every seed goes through the same calls on matrices of the same shape, so its bits cannot depend on
the pack, as they do with `torch.bmm`. Its activations also stay in the cache between layers.
A seed's row of weights holds, per layer, the `[in, out]` matrix and then the bias.
"""

import numpy as np

from seedbed.kernels.jit import kernel
from seedbed.kernels.state import Array

TANH, RELU = 1, 2
f32 = np.float32
_SMALL_BATCH = 4


@kernel("contract")
def tanh_in_place(values: Array) -> None:
    """A rational fit on [-9, 9], good to float32's rounding. Unlike libm's it vectorises."""
    for i in range(len(values)):
        x = values[i]
        x = f32(9) if x > f32(9) else x
        x = f32(-9) if x < f32(-9) else x
        u = x * x
        p = (f32(1.341992782e-08) * u + f32(2.066134478e-05)) * u + f32(3.499001310e-03)
        q = (f32(7.804774447e-07) * u + f32(3.291046768e-04)) * u + f32(2.589022652e-02)
        p = (p * u + f32(1.338398475e-01)) * u + f32(1)
        q = (q * u + f32(4.671730624e-01)) * u + f32(1)
        values[i] = x * p / q


@kernel("contract")
def _affine(x: Array, matrix: Array, bias: Array, floor: np.float32, out: Array) -> None:
    """A `floor` of 0 is ReLU. As a pass of its own that compiles to slow masked stores."""
    (batch, fan_in), fan_out = x.shape, len(bias)
    if batch > _SMALL_BATCH or fan_out < 16:
        np.dot(x, matrix, out)
        for b in range(batch):
            for j in range(fan_out):
                y = out[b, j] + bias[j]
                out[b, j] = floor if y < floor else y
        return
    # BLAS would spend longer repacking the matrix than multiplying by it.
    for b in range(batch):
        row = out[b]
        for j in range(fan_out):
            row[j] = bias[j]
        for i in range(0, fan_in - 3, 4):
            x0, x1, x2, x3 = x[b, i], x[b, i + 1], x[b, i + 2], x[b, i + 3]
            m0, m1, m2, m3 = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
            for j in range(fan_out):
                row[j] = row[j] + x0 * m0[j] + x1 * m1[j] + x2 * m2[j] + x3 * m3[j]
        for i in range(fan_in - fan_in % 4, fan_in):
            x0, m0 = x[b, i], matrix[i]
            for j in range(fan_out):
                row[j] += x0 * m0[j]
        for j in range(fan_out):
            row[j] = floor if row[j] < floor else row[j]


@kernel()
def forward(
    x: Array, weights: Array, sizes: Array, activation: int, hidden: Array, out: Array
) -> None:
    """`hidden` receives the activations: a row per seed, or one row that all seeds overwrite."""
    batch, layers = x.shape[1], len(sizes) - 1
    for seed in range(len(x)):
        inputs, kept, at, filled = x[seed], hidden[seed % len(hidden)], 0, 0
        for layer in range(layers):
            fan_in, fan_out = sizes[layer], sizes[layer + 1]
            matrix = weights[seed, at : at + fan_in * fan_out].reshape(fan_in, fan_out)
            at += (fan_in + 1) * fan_out
            bias = weights[seed, at - fan_out : at]
            if layer == layers - 1:
                _affine(inputs, matrix, bias, f32(-np.inf), out[seed])
                break
            flat = kept[filled : filled + batch * fan_out]
            filled += batch * fan_out
            outputs = flat.reshape(batch, fan_out)
            _affine(inputs, matrix, bias, f32(0 if activation == RELU else -np.inf), outputs)
            if activation == TANH:
                tanh_in_place(flat)
            inputs = outputs


@kernel()
def backward(
    x: Array,
    weights: Array,
    sizes: Array,
    activation: int,
    hidden: Array,
    out_grad: Array,
    weights_grad: Array,
    x_grad: Array,
) -> None:
    """Fills `weights_grad`, and `x_grad` unless that has no rows."""
    batch = x.shape[1]
    scratch = np.empty((2, batch * sizes.max()), np.float32)
    for seed in range(len(x)):
        grad, at, filled = out_grad[seed], weights.shape[1], hidden.shape[1]
        for layer in range(len(sizes) - 2, -1, -1):
            fan_in, fan_out = sizes[layer], sizes[layer + 1]
            at -= (fan_in + 1) * fan_out
            bias_at = at + fan_in * fan_out
            matrix = weights[seed, at:bias_at].reshape(fan_in, fan_out)
            flat = hidden[seed, filled - batch * fan_in : filled] if layer else x[seed].ravel()
            filled -= batch * fan_in
            matrix_grad = weights_grad[seed, at:bias_at].reshape(fan_in, fan_out)
            np.dot(flat.reshape(batch, fan_in).T, grad, matrix_grad)
            bias_grad = weights_grad[seed, bias_at : bias_at + fan_out]
            bias_grad[:] = 0
            for b in range(batch):
                for j in range(fan_out):
                    bias_grad[j] += grad[b, j]
            if layer == 0:
                if len(x_grad):
                    np.dot(grad, matrix.T, x_grad[seed])
                break
            below = scratch[layer % 2, : batch * fan_in]
            np.dot(grad, matrix.T, below.reshape(batch, fan_in))
            _through_activation(below, flat, activation)
            grad = below.reshape(batch, fan_in)


@kernel()
def backward_to_input(
    weights: Array, sizes: Array, activation: int, hidden: Array, out_grad: Array, x_grad: Array
) -> None:
    """Fills `x_grad` alone, and skips rows without a gradient: for each of two critics, half."""
    batch = out_grad.shape[1]
    x_grad[:] = 0
    for seed in range(len(weights)):
        rows = np.flatnonzero((out_grad[seed] != 0).sum(1))
        if not len(rows):
            continue
        grad, at, filled = out_grad[seed][rows], weights.shape[1], hidden.shape[1]
        for layer in range(len(sizes) - 2, -1, -1):
            fan_in, fan_out = sizes[layer], sizes[layer + 1]
            at -= (fan_in + 1) * fan_out
            grad = np.dot(grad, weights[seed, at : at + fan_in * fan_out].reshape(fan_in, -1).T)
            filled -= batch * fan_in
            for place, row in enumerate(rows):
                if layer:
                    outputs = hidden[seed, filled + row * fan_in :]
                    _through_activation(grad[place], outputs, activation)
                else:
                    x_grad[seed, row] = grad[place]


@kernel()
def _through_activation(grad: Array, outputs: Array, activation: int) -> None:
    if activation == TANH:
        for i in range(len(grad)):
            grad[i] *= f32(1) - outputs[i] * outputs[i]
    else:
        for i in range(len(grad)):
            grad[i] = grad[i] if outputs[i] > f32(0) else f32(0)


@kernel()
def blend(target: Array, source: Array, tau: float) -> None:
    for seed in range(len(target)):
        for i in range(target.shape[1]):
            target[seed, i] = target[seed, i] * f32(1 - tau) + source[seed, i] * f32(tau)
