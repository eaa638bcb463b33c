"""A user's own module as the first part of a built-in's networks."""

import sys
from contextlib import closing

import numpy as np
import pytest
import torch
from gymnasium import spaces

import seedbed
from harder_runs import CONTINUOUS, FAST, PIXELS, REPLAY, ROOM, score, start, store
from seedbed.errors import SeedbedError
from seedbed.kernels.encoders import unflatten
from seedbed.training.trainer import Trainer
from small_tasks import finish, grid_for, trainer_for


@pytest.mark.parametrize(
    ("algorithm", "on_env"), [("dqn", {}), pytest.param("ddpg", CONTINUOUS, marks=pytest.mark.slow)]
)
def test_an_encoder_learns(algorithm, on_env):
    params = FAST | ROOM | REPLAY | {"gamma": 0.5, "batch_size": 32, "train_frequency": 4}
    assert score(algorithm, "Room", 400, params, on_env) > 0.9


def test_an_encoder_gets_observations_as_their_space_has_them():
    inner = spaces.Tuple([spaces.MultiBinary([2, 2]), spaces.Box(0, 255, (2, 3), np.uint8)])
    several = spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, -1], [0, 7]])
    space = spaces.Dict(z=spaces.Discrete(3, start=5), inner=inner, several=several, seed=0)
    samples = [space.sample() for _ in range(4)]
    batch = unflatten(space, torch.tensor(np.array([spaces.flatten(space, x) for x in samples])))
    for row, sample in enumerate(samples):
        found = {key: batch[key][row].numpy() for key in ("z", "several")}
        np.testing.assert_equal(
            found | {"inner": tuple(x[row].numpy() for x in batch["inner"])}, sample
        )
    assert (batch["z"].dtype, batch["inner"][1].dtype) == (torch.int64, torch.float32)


def test_an_encoder_is_trained_and_copied_to_the_target_but_for_its_frozen_layers():
    trainer = start("dqn-encoder", [1], tau=1, target_network_frequency=3)
    finish(trainer)
    q, (encoder,) = trainer.algorithm.q, trainer.algorithm.q.encoders
    assert "view.weight" in encoder.constants()
    assert (q.weights[0, : q.encoder_length] != encoder.initial_weights()).float().mean() > 0.9
    assert torch.equal(q.weights, trainer.algorithm.target.weights)


def test_an_encoder_lets_sac_learn_from_images():
    params = REPLAY | PIXELS | {"hidden_sizes": [7]}
    on_env = {"wrappers": ["harder_tasks:as_pixels"]}
    trainer = trainer_for("sac", "Pendulum-v1", [1], steps=60, params=params, on_env=on_env)
    assert finish(trainer)[0].train.losses


NETS = """
import numpy as np
import torch
from torch import nn

class Encoder(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.layers = nn.Sequential({layers})

    def forward(self, x):
        x = self.layers(x)
        return {result}
"""


@pytest.fixture
def own_encoder(project, monkeypatch):
    monkeypatch.syspath_prepend(project.folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def grid(layers="nn.Linear(4, 3)", result="x", name="nets:Encoder"):
        sys.modules.pop("nets", None)
        (project.folder / "nets.py").write_text(NETS.format(layers=layers, result=result))
        return grid_for("a2c", "CartPole-v1", params={"encoder": name}, steps=40)

    yield grid
    sys.modules.pop("nets", None)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"name": "nets.Encoder"}, "expected module:Class"),
        ({"name": "nets:Encodr"}, "Did you mean 'Encoder'"),
        ({"name": "builtins:str"}, "expected an nn.Module, not str"),
        ({"name": "torch.nn:Linear"}, r"TypeError.*Encoder\(observation_space\)"),
        ({"layers": "nn.Linear(5, 3)"}, "cannot be multiplied.*batch of Box"),
        ({"result": "x[:, None]"}, r"returned \[3, 1, 3\]"),
        ({"result": "x, x"}, "returned tuple"),
        ({"result": "x.squeeze()"}, "a batch of 1"),
        ({"result": "nn.functional.dropout(x)"}, "different features for the same"),
        ({"result": "x - x.mean(0)"}, "the rest of its batch"),
        ({"layers": "nn.BatchNorm1d(4, track_running_stats=False)"}, "the rest of its batch"),
        ({"layers": "nn.Threshold(1e9, np.random.default_rng().random())"}, "starts differently"),
    ],
)
def test_a_bad_encoder_is_refused_before_any_job(own_encoder, fault, message):
    with pytest.raises(SeedbedError, match=f"(?s)algorithms.a2c.params.*{message}"):
        own_encoder(**fault)


def test_dropout_and_batch_norm_are_idle_and_a_notice_says_so(own_encoder):
    grid = own_encoder("nn.Linear(4, 3), nn.Dropout(), nn.BatchNorm1d(3)")
    assert "in eval mode, in training too, so its BatchNorm1d, Dropout" in grid.notices[0]
    trainer = Trainer(grid.cells[0].spec, [1])
    assert finish(trainer)[0].exact
    assert trainer.algorithm.model.actor.encoders[0].module.layers[2].num_batches_tracked == 0


def test_an_edited_encoder_makes_new_runs_and_no_longer_fits_the_old(own_encoder, tmp_path):
    spec = own_encoder().cells[0].spec
    with closing(Trainer(spec, [1])) as trainer:
        store(trainer, 0, tmp_path)
    assert own_encoder(result="x  # a comment").cells[0].spec.digest == spec.digest
    assert own_encoder("nn.Linear(4, 3, bias=False)").cells[0].spec.digest != spec.digest
    with pytest.raises(SeedbedError, match="no longer has the layers"):
        seedbed.load_policy(tmp_path)
