"""The five single-file baselines, uncompiled. test_compiling.py ties the compiled ones to these."""

import ast
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import seedbed
from seedbed.errors import SeedbedError
from seedbed.study import own_code
from seedbed.study.baselines import BASELINES, file_of, settings_of
from seedbed.study.builtin import BUILTIN
from seedbed.training.trainer import Trainer
from small_tasks import finish, grid_for, outcome, trainer_for

REPLAY = {"learning_starts": 20, "batch_size": 32, "learning_rate": 1e-2}
ROLLOUTS = {"num_envs": 4, "num_steps": 8, "num_minibatches": 1, "update_epochs": 4}
SMALL = {
    "ppo": ROLLOUTS | {"hidden_sizes": [16], "learning_rate": 2e-2},
    "pqn": ROLLOUTS | {"hidden_sizes": [16], "learning_rate": 5e-2},
    "dqn": REPLAY | {"hidden_sizes": [16], "train_frequency": 2, "target_network_frequency": 20},
    "sac": REPLAY | {"hidden_sizes": [16], "q_learning_rate": 2e-2, "alpha": 0.05, "tau": 0.1},
    "simba": REPLAY
    | {"actor_width": 8, "critic_width": 8, "critic_blocks": 1, "gradient_steps": 1, "tau": 0.1},
}
DISCRETE, CONTINUOUS = "small_tasks:Detour-v0", "small_tasks:ContinuousDetour-v0"


def start(name, env, steps, seed=1, uses=None, **params):
    params = SMALL[name] | {"compile": False} | params
    return trainer_for(uses or BASELINES[name], env, [seed], steps=steps, params=params)


def resumed(trainer):
    state, again = pickle.dumps(trainer.seed_state(0)), Trainer(trainer.spec, trainer.roster.seeds)
    again.restore([pickle.loads(state)])
    return again


@pytest.mark.parametrize("name", BASELINES)
def test_a_file_is_short_and_uses_only_public_names(name):
    text = file_of(BASELINES[name]).read_text()
    assert len(text.splitlines()) <= 250
    assert "from seedbed" not in text and "import seedbed." not in text
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "seedbed":
            assert node.attr in seedbed._ON_DEMAND


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_parameters_keep_the_names_and_defaults_of_the_packed_built_in(name):
    env = {"ppo": ["CartPole-v1", "Pendulum-v1"], "dqn": ["CartPole-v1"], "sac": ["Pendulum-v1"]}
    for each in env[name]:
        ours, packed = (grid_for(x, each).cells[0].spec.params for x in (BASELINES[name], name))
        assert {key: value for key, value in ours.items() if key != "compile"} == packed
    assert (
        "compile" in settings_of(BASELINES[name]).model_fields.keys() - BUILTIN[name].model_fields
    )


@pytest.mark.parametrize(
    ("name", "env", "steps"),
    [
        ("ppo", DISCRETE, 1000),
        ("ppo", CONTINUOUS, 1500),
        ("pqn", DISCRETE, 1000),
        ("dqn", DISCRETE, 400),
        ("sac", CONTINUOUS, 300),
        ("simba", CONTINUOUS, 300),
    ],
)
def test_it_learns_to_look_past_the_next_reward(name, env, steps):
    trainer = start(name, env, steps)
    trainer.protocol = trainer.protocol.model_copy(update={"episodes": 10})
    assert finish(trainer)[0].eval[-1].mean_return > 0.85, "a blind policy gets at most 0.65"


@pytest.mark.parametrize(
    ("name", "env"),
    [("ppo", "Pendulum-v1"), ("pqn", "Taxi-v4"), ("dqn", "CartPole-v1"), ("simba", "Pendulum-v1")],
)
def test_a_resumed_run_has_the_same_bits(name, env):
    straight, stopped = start(name, env, 70), start(name, env, 70)
    while stopped.steps < 30:
        stopped.advance()
    (metrics,) = finish(resumed(stopped))
    assert metrics.exact and outcome(metrics) == outcome(finish(straight)[0])


def test_sacs_weights_do_not_depend_on_its_budget():
    short, long = start("sac", "Pendulum-v1", 40), start("sac", "Pendulum-v1", 4000)
    while long.steps < 40:
        long.iterate()
    assert finish(short)[0].weights_digest == long.policy().digest(0)


def always_ten(network):
    with torch.no_grad():
        for weights in network.parameters():
            weights.zero_()
        weights.fill_(10)


TRUNCATED_THEN_TERMINATED = (
    np.array([[False], [True], [False]]),
    np.array([[True], [True], [False]]),
)


def test_ppo_and_pqn_bootstrap_at_a_time_limit_and_stop_there():
    rewards, seen = np.ones((3, 1)), np.zeros((3, 1, 4), np.float32)
    ppo = start("ppo", "CartPole-v1", 9, gamma=0.9).algorithm.agent
    always_ten(ppo.critic)
    actions = np.zeros((3, 1), int)
    _, _, advantages, values, _ = ppo.make_batch(
        seen, actions, rewards, seen, *TRUNCATED_THEN_TERMINATED
    )
    assert (advantages + values).tolist() == pytest.approx([10, 1, 10])

    pqn = start("pqn", "CartPole-v1", 9, gamma=0.9, q_lambda=0.5).algorithm.agent
    always_ten(pqn.q)
    returns = pqn.lambda_returns(rewards, seen, *TRUNCATED_THEN_TERMINATED)
    assert returns.ravel() == pytest.approx([10, 1, 10])
    ends = np.array([[False], [True], [False]])
    mixed = 1 + 0.9 * (0.5 * 1 + 0.5 * 10)
    assert pqn.lambda_returns(rewards, seen, ends, ends)[0, 0] == pytest.approx(mixed)


@pytest.mark.parametrize(("name", "env"), [("dqn", "MountainCar-v0"), ("sac", "Pendulum-v1")])
def test_no_replayed_transition_spans_a_reset_or_ends_at_a_time_limit(name, env):
    trainer = start(name, env, 202, learning_starts=500)
    finish(trainer)
    seen, _, _, reached, terminated = (x[:202] for x in trainer.algorithm.agent.buffer.columns)
    assert np.flatnonzero((reached[:-1] != seen[1:]).any(1)).tolist() == [199]
    assert not terminated.any()


def test_a_baseline_that_blows_up_has_diverged():
    with np.errstate(all="ignore"):
        assert finish(start("sac", "Pendulum-v1", 60, learning_rate=1e30))[0].status == "diverged"


def test_pqn_takes_a_grid_through_its_convolution():
    pytest.importorskip("minatar")
    trainer = start("pqn", "MinAtar/Breakout-v1", 32, filters=4)
    assert finish(trainer)[0].status == "completed"
    assert trainer.algorithm.agent.q[1].in_features == 8 * 8 * 4


def test_what_a_baseline_cannot_do_is_said_before_any_job():
    def notices(name, env, **study):
        return " ".join(grid_for(BASELINES[name], env, **study).notices)

    assert "ignores the action mask" in notices(
        "dqn", "Taxi-v4", on_env={"action_mask": "action_mask"}
    )
    assert "learns nothing in 900 steps" in notices("sac", "Pendulum-v1", steps=900)
    with pytest.raises(SeedbedError, match="not images"):
        grid_for("pqn", "small_tasks:SeenDetour-v0")
    with pytest.raises(SeedbedError, match="gamma"):
        grid_for("pqn", "CartPole-v1", params={"gamma": 2})
    with pytest.raises(SeedbedError, match="num_minibatches is too large"):
        grid_for("pqn", "CartPole-v1", params={"num_steps": 1, "num_minibatches": 9})


def test_a_short_name_shares_its_runs_with_the_long_one_and_plans_without_torch():
    short, long = (grid_for(x, "CartPole-v1").cells[0].spec for x in ("pqn", BASELINES["pqn"]))
    assert short.digest == long.digest and short.backend == "batched"
    code = """if True:
        import sys
        from seedbed.planning.resolving import resolve
        from seedbed.study.loading import load_study
        study = {"envs": ["CartPole-v1", "Pendulum-v1"], "algorithms": ["pqn", "simba", "random"]}
        resolve(load_study([], study))
        assert not {"torch", "pandas", "numba", "matplotlib"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("module", ["seedbed.baselines.sac", "seedbed.parts.adam"])
def test_an_edit_to_a_baseline_or_to_its_parts_trains_its_runs_again(module, monkeypatch):
    def digests():
        return [grid_for(BASELINES[x], "Pendulum-v1").cells[0].spec.digest for x in ("sac", "ppo")]

    before, released = digests(), own_code.released()
    other = released | {module: released[module]._replace(text="", code="another")}
    monkeypatch.setattr(own_code, "released", lambda: other)
    monkeypatch.setattr(own_code, "edited_algorithms", own_code.edited_algorithms.__wrapped__)
    sac, ppo = digests()
    assert sac != before[0] and (ppo != before[1]) == ("parts" in module)
