"""The public parts that the baselines are built from."""

import copy
import pickle

import numpy as np
import psutil
import pytest
import torch
from gymnasium import spaces
from torch import nn

import seedbed
from seedbed.errors import SeedbedError
from seedbed.training import pickling
from seedbed.training.agents.envs import AgentEnvs


@pytest.mark.parametrize(
    ("theirs", "rectified", "decay", "limit"),
    [
        (torch.optim.Adam, False, None, None),
        (torch.optim.Adam, False, None, 0.1),
        (torch.optim.AdamW, False, 0.3, None),
        (torch.optim.RAdam, True, None, 10),
    ],
)
def test_adam_takes_the_steps_of_torchs_optimisers(theirs, rectified, decay, limit):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1)).double()
    twin = copy.deepcopy(network)
    ours = seedbed.Adam(network.parameters(), eps=1e-3, rectified=rectified)
    other = theirs(twin.parameters(), 0.05, eps=1e-3, weight_decay=decay or 0)
    for batch in torch.randn(12, 8, 3).double():
        ours.minimise((network(batch) - 3).square().mean(), 0.05, limit, decay)
        other.zero_grad()
        (twin(batch) - 3).square().mean().backward()
        nn.utils.clip_grad_norm_(twin.parameters(), limit or np.inf)
        other.step()
    torch.testing.assert_close(network.state_dict(), twin.state_dict(), rtol=1e-9, atol=1e-9)


def test_adam_leaves_frozen_weights_alone():
    network = nn.Sequential(nn.Linear(1, 1).requires_grad_(False), nn.Linear(1, 1))
    before = [x.clone() for x in network.parameters()]
    seedbed.Adam(network.parameters()).minimise(network(torch.ones(1)).sum(), 0.1, None, 0.5)
    assert list(map(torch.equal, before, network.parameters())) == [True, True, False, False]


def test_a_buffer_keeps_the_newest_rows_whole_and_goes_on_after_a_checkpoint():
    buffer = seedbed.ReplayBuffer(5)
    for first in range(0, 12, 3):
        numbers = np.arange(first, first + 3)
        buffer.add(numbers, np.stack([numbers, -numbers], 1) / 2, numbers % 2 == 0)
        buffer = pickling.loads(pickling.dumps(buffer))
        assert len(buffer) == min(first + 3, 5)
    numbers, halves, is_even = buffer.sample(200)
    assert set(numbers.tolist()) == {7, 8, 9, 10, 11}
    assert torch.equal(halves, torch.stack([numbers, -numbers], 1) / 2)
    assert torch.equal(is_even, numbers % 2 == 0)


def test_a_buffer_that_gets_more_than_its_capacity_at_once_keeps_the_last_rows():
    buffer = seedbed.ReplayBuffer(2)
    buffer.add(np.arange(5))
    assert set(buffer.sample(50)[0].tolist()) == {3, 4}


def test_a_buffer_costs_only_what_it_has_filled():
    before, buffer = psutil.Process().memory_info().rss, seedbed.ReplayBuffer(1_000_000)
    buffer.add(np.ones((100, 250)))
    content = pickling.dumps(buffer)
    restored = pickling.loads(content)
    assert len(content) < 110_000 and len(pickle.dumps(buffer)) < 110_000
    assert psutil.Process().memory_info().rss - before < 50e6, "full, each would take 1 GB"
    assert restored.sample(300)[0].eq(1).all()


def test_a_buffer_refuses_what_it_would_store_wrongly():
    buffer = seedbed.ReplayBuffer(9)
    with pytest.raises(SeedbedError, match="before anything was added"):
        buffer.sample(1)
    buffer.add(np.zeros((2, 3)), np.array([1, 2]))
    with pytest.raises(SeedbedError, match="float64 after int64"):
        buffer.add(np.zeros((2, 3)), np.array([0.5, 0.5]))
    for shape in [(2, 1), (3,)]:
        with pytest.raises(SeedbedError, match="shape"):
            buffer.add(np.zeros(shape), np.array([1, 2]))
    with pytest.raises(SeedbedError, match="shape"):
        buffer.add(np.zeros((2, 3)), np.array([1]))


def test_running_statistics_are_those_of_all_rows_even_far_from_zero():
    rows = 1000 + np.random.default_rng(0).normal(size=(40, 2)) * [1, 0.01]
    statistics = seedbed.RunningStatistics(2)
    for part in np.split(rows, [1, 2, 9, 10]):
        statistics.update(part)
    expected = (rows - rows.mean(0)) / rows.std(0)
    np.testing.assert_allclose(statistics.standardise(rows), expected, rtol=1e-3)
    assert statistics.count == 40
    with pytest.raises(ValueError, match="shape"):
        statistics.update(rows[0])


def test_flat_spaces_of_nested_observations_and_shifted_choices():
    seen = spaces.Dict(a=spaces.Discrete(2, start=5), b=spaces.Box(0, 9, (1,)))
    flat = seedbed.FlatSpaces(AgentEnvs(seen, spaces.Discrete(3, start=-1), 2))
    batch = {"a": np.array([5, 6]), "b": np.float32([[7], [8]])}
    infos = {"final_obs": [None, {"a": 5, "b": np.float32([3])}], "_final_obs": [False, True]}
    assert flat.observations(batch).tolist() == [[1, 0, 7], [0, 1, 8]]
    assert flat.reached(batch, infos).tolist() == [[1, 0, 7], [1, 0, 3]]
    assert flat.actions(np.array([0, 2])).tolist() == [-1, 1]


def test_flat_spaces_clip_and_stretch_to_the_bounds():
    actions = spaces.Box(np.float32([[0], [-4]]), np.float32([[2], [4]]))
    flat = seedbed.FlatSpaces(AgentEnvs(spaces.Discrete(2), actions, 1))
    assert flat.actions(np.array([[-1, 3]])).tolist() == [[[0], [3]]]
    assert flat.stretched(np.array([[-1, 0.5]])).tolist() == [[[0], [2]]]
