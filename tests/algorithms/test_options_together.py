"""Masks, actions of several parts, an LSTM and an encoder keep a seed's bits, in any mix."""

import numpy as np
import pytest

import seedbed
from harder_runs import CASES, LSTM, NORMALISED, PARAMS, alone, checkpoint, masked, start, store
from seedbed.algorithms.ppo import PPO
from seedbed.kernels.streams import evaluation_env_seed
from seedbed.planning.resolving import resolve
from seedbed.study.builtin import PPOSettings
from seedbed.study.loading import load_study
from seedbed.training.loading import read_policy
from seedbed.training.trainer import Trainer
from small_tasks import finish, grid_for, outcome, trainer_for


@pytest.mark.parametrize("case", CASES)
def test_a_seed_is_the_same_alone_packed_resumed_and_loaded(case, tmp_path):
    """Menu raises at an illegal action, so this also shows that none is taken anywhere."""
    packed = start(case, [3, 2, 1])
    states = [checkpoint(packed, index) for index in (2, 0)]
    metrics = store(packed, 2, tmp_path)
    assert outcome(metrics) == alone(case)
    assert packed.algorithm.policy().digest(0) != metrics.weights_digest

    resumed = start(case, [1, 3])
    resumed.restore(states)
    assert outcome(finish(resumed)[0]) == alone(case)

    assert read_policy(tmp_path / "policy.pt", metrics.spec).digest(0) == metrics.weights_digest
    policy = seedbed.load_policy(tmp_path)
    for episode, expected in enumerate(metrics.eval[-1].returns):
        env, total, ended = policy.make_env(), 0.0, False
        observation, info = env.reset(seed=evaluation_env_seed(1, 120, episode))
        policy.reset()
        while not ended:
            observation, reward, terminated, truncated, info = env.step(policy(observation, info))
            total, ended = total + reward, terminated or truncated
        assert total == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("case", ["lstm-multi", "sac-encoder"])
def test_a_diverging_seed_harms_no_other(case):
    trainer = start(case, [3, 1])
    trainer.algorithm.policy().network.weights.detach()[0] = np.nan
    with np.errstate(all="ignore"):
        broken, sound = finish(trainer)
    assert (broken.status, outcome(sound)) == ("diverged", alone(case))


class Borrowing(PPO):
    """Its loss knows nothing of masks."""

    def _losses(self, observations, actions, old_log_probs, advantages, old_values):
        return super()._losses(observations, actions, old_log_probs, advantages, old_values)


class OwnNames(PPOSettings):
    encoder: str = "small"
    lstm_size: int = 7


class Naming(Borrowing):
    settings_class = OwnNames


@pytest.mark.parametrize("name", ["Borrowing", "Naming"])
def test_a_subclass_keeps_the_masks_and_actions_of_its_built_in(name):
    """Menu raises at an illegal action."""
    on_env = masked(actions="multi")
    grid = grid_for(f"{__name__}:{name}", "harder_tasks:Menu-v0", on_env=on_env, steps=512)
    assert not grid.notices
    built_in = grid_for("ppo", "harder_tasks:Menu-v0", on_env=on_env, steps=512)
    ours, theirs = (finish(Trainer(x.specs[0], [1]))[0].train.losses for x in (grid, built_in))
    assert ours["entropy"] == pytest.approx(theirs["entropy"], rel=1e-3)


def test_general_params_mean_what_they_did_before_a_built_in_gained_the_name():
    def grid(params, *algorithms):
        study = {"envs": ["CartPole-v1"], "algorithms": list(algorithms), "params": params}
        return resolve(load_study([], study))

    shared = grid(NORMALISED | LSTM, "a3c", "ppo", f"{__name__}:Naming")
    a3c, ppo, plug_in = (cell.spec.params for cell in shared.cells)
    assert a3c == grid({}, "a3c").cells[0].spec.params
    assert (ppo["normalize_observations"], ppo.get("lstm_size")) == (True, None)
    assert plug_in["lstm_size"] == grid(LSTM, "ppo").cells[0].spec.params["lstm_size"] == 5
    assert "a3c takes `normalize_observations` only from its own params" in shared.notices[0]
    assert "lstm_size" not in grid(LSTM, f"{__name__}:Borrowing").cells[0].spec.params


def test_a3c_normalises_by_the_observations_of_all_its_workers():
    params = PARAMS["a3c"] | NORMALISED
    on_env = {"kwargs": {"offset": 1000, "length": 7}}
    trainer = trainer_for(
        "a3c", "toy_envs:Counting-v0", [1], steps=140, params=params, on_env=on_env
    )
    finish(trainer)
    moments = trainer.algorithm.policy().moments
    # The first entry counts the steps of each episode.
    assert (moments.count, moments.mean[0, 0], moments.variance[0, 0]) == pytest.approx(
        (140, 1003, 4)
    )
    assert moments.variance[0, 1] == pytest.approx(1 / 12, rel=0.5)
