"""The matrix product and the elementary functions, against NumPy in double precision."""

import math

import numpy as np
import pytest
import torch

from seedbed.kernels import elementary
from seedbed.kernels.jit import kernel
from seedbed.kernels.networks import MLP, orthogonal, uniform
from seedbed.kernels.streams import Streams

CPU = torch.device("cpu")
EDGES = [1, 2, 15, 16, 17, 31, 32, 33, 64, 65, 84, 129, 257, 520]
"""Around the widths of a vector and of a panel, and the depth of a block."""


@pytest.mark.parametrize("batch", [1, 2, 4, 5, 7, 8, 13, 25, 260])
def test_layers_of_every_awkward_size(batch):
    generator = np.random.default_rng(batch)
    for width in EDGES:
        sizes = [int(generator.choice(EDGES)), width, int(generator.choice(EDGES))]
        network = MLP.create(sizes, "tanh", uniform, Streams([1, 2]), CPU)
        x, pull = (torch.tensor(Streams([3, 4]).normal(batch, n)) for n in sizes[::2])
        inputs = [x.requires_grad_(), network.weights]
        ours = network(x)
        exact = network.with_weights(network.weights.double()).in_torch(x.double()).float()
        found, expected = ([y, *torch.autograd.grad(y, inputs, pull)] for y in (ours, exact))
        for computed, right in zip(found, expected, strict=True):
            # A sum's rounding error goes with the size of its terms, even where they cancel.
            scale = max(1, right.abs().max().item())
            torch.testing.assert_close(computed, right, atol=2e-6 * scale, rtol=0)


@pytest.mark.parametrize("sizes", [[300, 84, 130, 3], [17, 4, 64, 96, 97, 80, 1], [300, 2, 20]])
def test_a_rows_bits_do_not_depend_on_the_batch(sizes):
    network = MLP.create(sizes, "relu", uniform, Streams([1]), CPU)
    x = Streams([2]).normal(140, sizes[0])
    for rows in range(1, 140):
        assert np.array_equal(network.infer(x[:, -rows:]), network.infer(x)[:, -rows:])


@pytest.mark.parametrize("shift", [0, 1, 4, 90])
def test_outputs_taken_from_a_later_row_are_those_of_the_network(shift):
    network = MLP.create([3, 20, 2], "tanh", uniform, Streams([1, 2]), CPU)
    x = Streams([3, 4]).normal(70, 3)
    # Some rows differ from the later ones in a single entry, as after a reset.
    following = np.roll(x, -shift, 1) + (Streams([5, 6]).uniform(70, 3) < 0.1)
    found = network.infer_both(x, following, shift)
    assert np.array_equal(found, [network.infer(x), network.infer(following)])


def test_weights_that_do_not_fit_the_layers_are_refused():
    with pytest.raises(ValueError, match="need 10 float32 weights, not 9"):
        MLP([4, 2], "relu", torch.zeros(1, 9)).infer(np.zeros((1, 1, 4)))


@pytest.mark.parametrize("shape", [(64, 64), (200, 30), (3, 40)])
def test_the_orthogonal_start_is_the_q_of_a_qr_decomposition(shape):
    q, r = np.linalg.qr(np.random.default_rng(0).standard_normal((max(shape), min(shape))))
    q *= np.sign(np.diag(r))
    ours = orthogonal(1.0)(np.random.default_rng(0), *shape, True)[: q.size].reshape(shape)
    np.testing.assert_allclose(ours, q if shape == q.shape else q.T, atol=1e-11)


exp, log, sin_cos = elementary.exp, elementary.log, elementary.sin_cos


@kernel()
def functions(x):
    return exp(x), log(abs(x)), *sin_cos(x)


def test_elementary_functions_have_their_stated_accuracy():
    x = np.concatenate([np.linspace(-699, 699, 20_000), np.geomspace(1e-290, 2, 2000)])
    found = np.array([functions(each) for each in x]).T
    np.testing.assert_allclose(found[:2], [np.exp(x), np.log(abs(x))], rtol=1e-12)
    np.testing.assert_allclose(found[2:], [np.sin(x), np.cos(x)], rtol=0, atol=3e-16)
    assert functions(1e6)[2] == pytest.approx(math.sin(1e6), abs=1e-15)
    assert (functions(-1e9)[0], functions(1e9)[0]) == (0, math.inf)
    assert np.isnan(functions(math.nan)).all()


def test_tanh_and_its_slope_equal_torchs():
    x = torch.cat([torch.linspace(-20, 20, 999), torch.tensor([1e-5, math.inf])]).requires_grad_()
    ours, theirs = ([y, *torch.autograd.grad(y.sum(), x)] for y in (elementary.tanh(x), x.tanh()))
    torch.testing.assert_close(ours, theirs, rtol=2e-7, atol=2e-7)
