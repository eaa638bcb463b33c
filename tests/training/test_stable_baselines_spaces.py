"""An entry of Stable-Baselines3 does in a study what it does without one."""

import pickle
import shutil
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from seedbed.errors import SeedbedError
from seedbed.training.trainer import Trainer
from small_tasks import finish, grid_for, trainer_for
from workspace import CHECKOUT

VECTOR = spaces.Box(0, 1, (2,))
OBSERVATIONS = {
    "vector": VECTOR,
    "matrix": spaces.Box(0, 1, (2, 3)),
    "discrete": spaces.Discrete(3, start=1),
    "multi": spaces.MultiDiscrete([2, 3], start=[4, -1]),
    "binary": spaces.MultiBinary(3),
    "tuple": spaces.Tuple([spaces.Discrete(2), VECTOR]),
    "dict": spaces.Dict(a=VECTOR, b=spaces.Discrete(2, start=3)),
    "nested": spaces.Dict(a=spaces.Dict(b=VECTOR), c=spaces.Tuple([VECTOR])),
    "colour": spaces.Box(0, 255, (36, 36, 3), np.uint8),
    "grey": spaces.Box(0, 255, (36, 36), np.uint8),
    "stacked": spaces.Box(0, 255, (2, 36, 36, 3), np.uint8),
    "tiny": spaces.Box(0, 255, (7, 7, 3), np.uint8),
}
ACTIONS = {
    "discrete": spaces.Discrete(3, start=5),
    "multi": spaces.MultiDiscrete([3, 3], start=[5, -1]),
    "square": spaces.MultiDiscrete([[2, 3], [3, 2]]),
    "binary": spaces.MultiBinary(2),
    "box": spaces.Box(2, 3, (2,)),
    "matrix": spaces.Box(2, 3, (2, 2)),
    "whole": spaces.Box(0, 5, (1,), np.int64),
}
ROUTES = {
    "ppo": {"num_envs": 1, "num_steps": 8, "num_minibatches": 1, "update_epochs": 1},
    "stable_baselines3:PPO": {"n_steps": 8, "batch_size": 8, "n_epochs": 1},
}


class Legal(gymnasium.Env):
    """Pays 1 for each action in its space."""

    def __init__(self, seen="vector", acts="discrete"):
        self.observation_space, self.action_space = OBSERVATIONS[seen], ACTIONS[acts]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(0)
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        return self.seen, float(self.action_space.contains(action)), False, False, {}


gymnasium.register("AnySpace-v0", Legal, max_episode_steps=4)
LEGAL = f"{__name__}:AnySpace-v0"


def returns(algorithm, env, steps=16, **study):
    (metrics,) = finish(trainer_for(algorithm, env, [1], steps=steps, **study))
    assert metrics.status == "completed"
    return {*metrics.train.returns, *metrics.eval[-1].returns}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "kwargs", [*({"seen": x} for x in OBSERVATIONS), *({"acts": x} for x in ACTIONS)], ids=str
)
def test_every_kind_of_space_through_both_routes(route, kwargs):
    assert returns(route, LEGAL, params=ROUTES[route], on_env={"kwargs": kwargs}) == {4}


def test_dqn_takes_actions_that_start_anywhere_and_no_exploration_noise():
    assert returns("stable_baselines3:DQN", LEGAL, params={"learning_starts": 4}) == {4}
    with pytest.raises(SeedbedError, match="exploration_noise"):
        grid_for("stable_baselines3:DQN", LEGAL, params={"exploration_noise": 0.1})


@pytest.fixture
def lab(project, monkeypatch):
    shutil.copytree(CHECKOUT / "tests/cases/masks-and-start", project.folder, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(project.folder)
    yield
    for name in ("lab", "mine"):
        sys.modules.pop(name, None)


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.usefixtures("lab")
class TestMasksAndSubclasses:
    PARAMS = {"n_steps": 40, "batch_size": 40, "n_epochs": 1}

    @pytest.mark.parametrize("algorithm", ["sb3_contrib:MaskablePPO", "mine:Logged"])
    @pytest.mark.parametrize("on_env", [None, {"action_mask": "action_masks"}])
    def test_no_illegal_action_in_training_or_evaluation(self, algorithm, on_env):
        assert returns(algorithm, "lab:Masked-v0", 40, params=self.PARAMS, on_env=on_env) == {0}

    def test_its_own_predict_is_what_is_evaluated(self):
        trainer = trainer_for("mine:OwnPredict", "lab:Start-v0", [1], steps=40, params=self.PARAMS)
        assert finish(trainer)[0].eval[-1].mean_return == 20

    def test_it_reaches_the_envs_methods_and_sees_its_episodes(self, capsys):
        returns("mine:Kw", "lab:Start-v0", 40, params=self.PARAMS)
        assert "env_method got: [3] episodes seen: 2" in capsys.readouterr().out


def test_a_nearly_empty_buffer_is_not_copied_whole():
    trainer = trainer_for("stable_baselines3:SAC", "Pendulum-v1", [1], steps=20)
    trainer.advance()
    buffer_bytes = 10**6 * 4 * (2 * 3 + 4)
    assert len(pickle.dumps(trainer.seed_state(0))) < buffer_bytes / 3


@pytest.mark.parametrize(("schedule", "halfway"), [("lin_0.001", 0.0005), ("math:sqrt", 0.5**0.5)])
def test_a_schedule(schedule, halfway):
    grid = grid_for("stable_baselines3:PPO", LEGAL, params={"learning_rate": schedule})
    model = Trainer(grid.specs[0], [1]).algorithm.agent.model
    assert model.lr_schedule(0.5) == pytest.approx(halfway)


def test_tuning_proposes_whole_numbers_where_the_algorithm_takes_them(project):
    space = "{batch_size: {log: [16, 256]}, train_freq: {range: [1, 8]}}"
    entry = f"{{uses: 'stable_baselines3:DQN', tune: {space}}}"
    (search,) = project.study(f"envs: [CartPole-v1]\nalgorithms: {{a: {entry}}}").grid().searches
    assert {type(x) for trial in search.trials for x in trial.values.values()} == {int}
