"""Each algorithm finds a known optimum, and does not once its update is broken.

On `Detour` the best return is 1. Without the observation it is 0.65, and without foresight 0.3.
"""

import pytest

from seedbed.kernels.optimiser import Adam
from seedbed.study.builtin import BUILTIN
from small_tasks import finish, trainer_for

NEAR_OPTIMUM = 0.9
REPLAY = {"learning_rate": 3e-3, "learning_starts": 200, "batch_size": 64, "num_envs": 2}
CONTROL = REPLAY | {"tau": 0.05}
BUDGETS = {
    "ppo": (4000, {"learning_rate": 3e-3, "num_envs": 8, "num_steps": 16, "num_minibatches": 2}),
    "a2c": (12_000, {"learning_rate": 3e-3}),
    "a3c": (12_000, {"learning_rate": 3e-3, "num_workers": 2, "num_envs": 8, "num_steps": 5}),
    "dqn": (1200, REPLAY | {"train_frequency": 2, "target_network_frequency": 50}),
    "ddpg": (1200, CONTROL),
    "td3": (1600, CONTROL),
    "sac": (1600, CONTROL | {"q_learning_rate": 1e-2}),
}
TASKS = {"discrete": "Detour-v0", "continuous": "ContinuousDetour-v0"}
every_case = pytest.mark.parametrize(
    ("algorithm", "task"),
    [(name, TASKS[kind]) for name, settings in BUILTIN.items() for kind in settings.action_spaces],
)


def scores(algorithm, task, seeds, **changes):
    budget, params = BUDGETS[algorithm]
    in_order = {"asynchronous": False} if algorithm == "a3c" else {}
    trainer = trainer_for(
        algorithm,
        f"small_tasks:{task}",
        seeds,
        steps=budget,
        params={"hidden_sizes": [32, 32]} | params | in_order | changes,
        evaluation={"points": 1, "episodes": 40},
    )
    return [metrics.eval[-1].mean_return for metrics in finish(trainer)]


@every_case
def test_it_finds_the_optimum(algorithm, task):
    assert min(scores(algorithm, task, [1, 2, 3])) > NEAR_OPTIMUM


@pytest.mark.slow
@every_case
def test_it_fails_when_no_value_flows_back_from_the_next_step(algorithm, task):
    assert max(scores(algorithm, task, [1], gamma=0)) < 0.5


@pytest.mark.slow
@every_case
def test_it_fails_when_its_steps_go_uphill(algorithm, task, monkeypatch):
    apply = Adam.apply
    monkeypatch.setattr(Adam, "apply", lambda self, grads: apply(self, [-g for g in grads]))
    assert max(scores(algorithm, task, [1])) < NEAR_OPTIMUM


def test_double_dqn_finds_the_optimum():
    assert min(scores("dqn", "Detour-v0", [1, 2, 3], double_q=True)) > NEAR_OPTIMUM


def test_a3c_finds_the_optimum_with_gradients_as_they_arrive():
    assert min(scores("a3c", "Detour-v0", [1, 2, 3], asynchronous=True)) > NEAR_OPTIMUM


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "a3c", "dqn"])
def test_it_finds_the_optimum_from_pixels(algorithm):
    assert min(scores(algorithm, "SeenDetour-v0", [1], learning_rate=5e-4)) > NEAR_OPTIMUM
