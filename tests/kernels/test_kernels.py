"""Hand-written kernels against plain torch, and batched envs against Gymnasium's."""

import math
import pickle
from copy import deepcopy

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from seedbed.envs.classic import ClassicEnvs
from seedbed.kernels.networks import MLP, orthogonal, uniform
from seedbed.kernels.normalisers import RunningMoments
from seedbed.kernels.optimiser import Adam
from seedbed.kernels.state import Views
from seedbed.kernels.streams import Streams
from seedbed.planning.env_facts import BATCHED
from seedbed.telemetry import Telemetry
from seedbed.training.batches import ReplayBuffer
from seedbed.training.sampler import Rollout

CPU = torch.device("cpu")
networks = given(
    sizes=st.lists(st.integers(1, 70), min_size=2, max_size=4),
    batch=st.integers(1, 40),
    activation=st.sampled_from(["tanh", "relu"]),
)


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def with_gradients(function, *inputs):
    outputs = function()
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    loss = sum((out * noise(*out.shape[1:], 1)[..., 0]).sum() for out in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs)]


@networks
def test_the_fused_network_equals_autograd(sizes, batch, activation):
    network = MLP.create(sizes, activation, uniform, Streams([1, 2, 3]), CPU)
    x = noise(3, batch, sizes[0]).requires_grad_()
    fused = with_gradients(lambda: network(x), x, network.weights)
    plain = with_gradients(lambda: network.in_torch(x), x, network.weights)
    assert_close(fused, plain, atol=2e-5, rtol=1e-4)
    assert np.array_equal(network.infer(x.detach().numpy()), fused[0].detach().numpy())


@networks
def test_the_gradient_of_the_input_alone_where_some_rows_have_none(sizes, batch, activation):
    network = MLP.create(sizes, activation, uniform, Streams([1, 2, 3]), CPU).detached()
    x = noise(3, batch, sizes[0]).requires_grad_()
    # None of the first seed's rows count, about half of the second's, and all of the third's.
    counts = noise(3, batch, 1, seed=1) < torch.tensor([-9, 0, 9]).view(3, 1, 1)
    fused = with_gradients(lambda: network(x) * counts, x)
    assert_close(fused, with_gradients(lambda: network.in_torch(x) * counts, x), atol=2e-5, rtol=0)


def test_a_target_moves_the_share_tau_of_the_way():
    target, online = MLP([6, 5], "relu", noise(2, 35)), MLP([6, 5], "relu", noise(2, 35, seed=1))
    expected = target.weights * (1 - 0.005) + online.weights * 0.005
    target.move_towards(online, 0.005)
    assert torch.equal(target.weights, expected)


@networks
def test_a_seeds_bits_do_not_depend_on_its_pack(sizes, batch, activation):
    def last_seed(seeds):
        network = MLP.create(sizes, activation, uniform, Streams(seeds), CPU)
        x = torch.stack([noise(batch, sizes[0], seed=seed) for seed in seeds]).requires_grad_()
        return [part[-1] for part in with_gradients(lambda: network(x), x, network.weights)]

    assert_close(last_seed([7]), last_seed([1, 2, 3, 7]), atol=0, rtol=0)


def test_tanh_is_accurate_everywhere_and_keeps_nan():
    identity = MLP([1, 1, 1], "tanh", torch.tensor([[1.0, 0, 1, 0]]))
    x = np.concatenate([np.linspace(-12, 12, 20_001), np.logspace(-30, 30, 61), [np.nan]])
    x = x.astype(np.float32)
    np.testing.assert_allclose(identity.infer(x[None, :, None]).ravel(), np.tanh(x), rtol=4e-7)


@pytest.mark.parametrize(("fan_in", "fan_out"), [(4, 64), (64, 2)])
def test_orthogonal_layers(fan_in, fan_out):
    row = orthogonal(0.5)(np.random.default_rng(0), fan_in, fan_out, True)
    singular = np.linalg.svd(row[:-fan_out].reshape(fan_in, fan_out), compute_uv=False)
    assert singular == pytest.approx(0.5)
    assert not row[-fan_out:].any()


@pytest.mark.parametrize("path", ["_in_kernels", "_in_torch"])
@pytest.mark.parametrize("limit", [None, 2.0])
def test_adam_equals_torchs_for_each_seed(path, limit, monkeypatch):
    monkeypatch.setattr(Adam, "_in_kernels", getattr(Adam, path))
    ours = [noise(2, 37), noise(2, 3)]
    theirs = [[tensor[seed].clone() for tensor in ours] for seed in range(2)]
    adam = Adam(ours, Telemetry(), 0.01, eps=1e-5, max_grad_norm=limit)
    references = [torch.optim.Adam(tensors, 0.01, eps=1e-5) for tensors in theirs]
    for step in range(20):
        # Only the second seed's gradient is long enough to be clipped.
        gradients = [noise(*t.shape, seed=step) * torch.tensor([[0.1], [3]]) for t in ours]
        adam.apply(gradients)
        for seed, tensors in enumerate(theirs):
            for tensor, gradient in zip(tensors, gradients, strict=True):
                tensor.grad = gradient[seed].clone()
            torch.nn.utils.clip_grad_norm_(tensors, limit or math.inf)
            references[seed].step()
    assert_close(ours, [torch.stack(pair) for pair in zip(*theirs, strict=True)])


def test_adam_refuses_too_few_gradients_before_it_moves_anything():
    weights = [noise(2, 50), noise(2, 50), noise(2, 2)]
    with pytest.raises(ValueError, match="expected 3 gradients, got 2"):
        Adam(weights, Telemetry(), 0.01).apply([noise(2, 50), noise(2, 50)])
    assert_close(weights, [noise(2, 50), noise(2, 50), noise(2, 2)], rtol=0, atol=0)


@pytest.mark.parametrize("copied", [deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_views_shows_the_tensors_own_memory(copied):
    tensor, views = torch.zeros(3), Views()
    views.of(tensor)
    copied(views).of(tensor)[0][:] = 1
    assert tensor.tolist() == [1, 1, 1]


def test_a_buffers_subclass_may_append_tensors_and_skip_the_constructor():
    buffer = ReplayBuffer.__new__(ReplayBuffer)
    vars(buffer).update(capacity=4, pack_size=1, device=CPU, added=0, columns=[])
    buffer._append([torch.full((1, 2), float(column)) for column in range(5)])
    assert [x.tolist() for x in buffer.sample(Streams([1]), 1)] == [[[x]] for x in range(5)]


def test_running_moments_equal_numpys():
    values = 1000 + noise(2, 60, 3).numpy()
    moments = RunningMoments(2, 3)
    for batch in np.split(values, 15, axis=1):
        moments.update(batch)
    exact = values.astype(float)
    expected = (exact - exact.mean(1, keepdims=True)) / exact.std(1, keepdims=True)
    np.testing.assert_allclose(moments.standardise(values), expected, atol=1e-5)


@given(capacity=st.integers(1, 12), lengths=st.lists(st.integers(1, 15), min_size=1, max_size=5))
def test_replay_holds_exactly_the_latest_transitions_of_each_seed(capacity, lengths):
    buffer, added = ReplayBuffer(capacity, 2, CPU), 0
    for length in lengths:
        ids = (added + np.arange(length, dtype=np.float32) + np.float32([[0], [1000]]))[..., None]
        buffer.add(Rollout(ids[..., None], ids, ids, ids[..., None] + 1, ids < 0, ids < 0))
        added += length
    batch = buffer.sample(Streams([1, 2]), 400)
    for seed in range(2):
        latest = set(range(1000 * seed + max(0, added - capacity), 1000 * seed + added))
        assert set(batch.rewards[seed].tolist()) == latest
    assert_close(batch.next_observations[..., 0], batch.rewards + 1)


def pumping(env_id, observation, generator):
    """Random actions mostly in phase with the motion, so that goals and limits are reached."""
    speed = observation[{"Acrobot-v1": 5, "CartPole-v1": 3}.get(env_id, -1)]
    push = np.sign(speed) if generator.random() < 0.85 else generator.uniform(-1, 1)
    if env_id in ("Pendulum-v1", "MountainCarContinuous-v0"):
        return np.array([push * generator.uniform(0, 3)], np.float32).clip(
            *((-2, 2) if env_id == "Pendulum-v1" else (-1, 1))
        )
    return np.array(int(push > 0) if env_id == "CartPole-v1" else round(push) + 1)


@pytest.mark.parametrize("env_id", sorted(BATCHED))
def test_batched_envs_follow_gymnasiums_step_for_step(env_id):
    """The first copy seeks the goal. The second mostly stays put, and so meets the time limit."""
    ours, theirs = ClassicEnvs(env_id, 2), [gymnasium.make(env_id) for _ in range(2)]
    generator, endings = np.random.default_rng(0), set()
    seen = [env.reset(seed=10 + copy)[0] for copy, env in enumerate(theirs)]
    np.testing.assert_allclose([ours.reset(copy, 10 + copy) for copy in range(2)], seen, atol=2e-7)
    for _ in range(2_100):
        calm = np.array(int(seen[1][2] + seen[1][3] > 0)) if env_id == "CartPole-v1" else None
        active = pumping(env_id, seen[0], generator)
        actions = np.array([active, active * 0 + (active.ndim == 0) if calm is None else calm])
        result = ours.step(actions, np.ones(2, bool))
        for copy, env in enumerate(theirs):
            seen[copy], reward, *ending, _ = env.step(actions[copy])
            np.testing.assert_allclose(result.observations[copy], seen[copy], atol=1e-5)
            assert result.rewards[copy] == pytest.approx(reward, abs=1e-5)
            assert [result.terminated[copy], result.truncated[copy]] == ending
            endings.add(tuple(ending))
            # Rounding would otherwise grow in these chaotic systems.
            ours._states[copy, : len(env.unwrapped.state)] = env.unwrapped.state
            if any(ending):
                seen[copy] = env.reset()[0]
                np.testing.assert_allclose(ours.reset(copy), seen[copy], atol=2e-7)
    assert (False, True) in endings
    assert (True, False) in endings or env_id == "Pendulum-v1"
