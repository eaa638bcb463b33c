"""Wrappers of one algorithm, time limits, and bounds that stand for infinity."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from seedbed.envs.making import make_env
from seedbed.errors import SeedbedError
from seedbed.planning.resolving import resolve
from seedbed.runs.paths import metrics_paths
from seedbed.study.env import Wrapper
from seedbed.study.loading import load_study
from seedbed.study.spec import RESULTS
from seedbed.training.trainer import Trainer
from small_tasks import Reach, finish, grid_for

STACK = {"uses": "FrameStackObservation", "kwargs": {"stack_size": 4}}
SKIP = {"uses": "MaxAndSkipObservation", "kwargs": {"skip": 4}}
RESCALE = {"uses": "RescaleAction", "kwargs": {"min_action": -1, "max_action": 1}}

pytestmark = pytest.mark.usefixtures("project")


def limit(steps):
    return {"uses": "TimeLimit", "kwargs": {"max_episode_steps": steps}}


def pendulum(on_env=None, **algorithms):
    study = {"envs": {"Pendulum-v1": on_env}, "algorithms": algorithms or ["ppo"], "seeds": 2}
    return resolve(load_study([], study | {"steps": 64, "evaluation": {"points": 1}}))


def episode_length(spec):
    with closing(make_env(spec.env, spec.kwargs, spec.wrappers)) as env:
        env.reset(seed=0)
        return next(n for n in range(1, 5_000) if any(env.step(env.action_space.sample())[2:4]))


def store(spec, seeds):
    for path in metrics_paths(RESULTS, spec, seeds).values():
        path.parent.mkdir(parents=True)
        path.touch()


def test_an_algorithms_wrappers_go_outside_the_envs_and_leave_other_cells_alone():
    on_env = {"wrappers": ["TimeAwareObservation"]}
    grid = pendulum(on_env, ppo={}, stack={"uses": "ppo", "wrappers": [STACK]})
    plain, stack = grid.cells
    assert plain.spec == pendulum(on_env).cells[0].spec
    assert (plain.env, grid.notices) == (stack.env, [])
    with closing(Trainer(stack.spec, [1])) as trainer:
        assert trainer.sampler.envs.spaces.observation.shape == (4, 3 + 1)


def test_an_algorithms_wrappers_keep_it_off_the_batched_env():
    plain, stack = pendulum(ppo={}, stack={"uses": "ppo", "wrappers": [STACK]}).cells
    assert (plain.spec.backend, stack.spec.backend) == ("batched", "gymnasium")


@pytest.mark.parametrize("kind", [{"command": "train {seed}"}, {"import": "scores.csv"}])
def test_wrappers_are_refused_where_seedbed_makes_no_env(kind):
    with pytest.raises(SeedbedError, match=f"'wrappers' cannot go with '{next(iter(kind))}'"):
        pendulum(other=kind | {"wrappers": [STACK]})


def test_a_mistyped_wrapper_is_blamed_on_its_algorithm():
    with pytest.raises(SeedbedError, match=r"algorithms\.ppo\.wrappers.*FrameStackObservation"):
        pendulum(ppo={"wrappers": ["FrameStackObservations"]})


class Quitting(gymnasium.RewardWrapper):
    def step(self, action):
        return *self.env.step(action)[:2], True, False, {}


@pytest.mark.parametrize("wrapper", [limit(50), limit(300), SKIP, {"uses": f"{__name__}:Quitting"}])
def test_a_wrapper_that_may_change_one_algorithms_episodes_is_disclosed(wrapper):
    (notice,) = pendulum(ppo={}, mine={"uses": "ppo", "wrappers": [wrapper]}).notices
    assert notice.startswith(f"mine is trained and scored under {wrapper['uses']}")


@pytest.mark.parametrize(
    ("on_env", "length"),
    [
        ({"wrappers": [limit(300)]}, 300),
        ({"wrappers": [limit(50)]}, 50),
        ({"wrappers": [limit(50), limit(70)]}, 70),
        ({"wrappers": [limit(250), limit(300)]}, 300),
        ({"wrappers": [limit(70)], "kwargs": {"max_episode_steps": 50}}, 70),
        ({"wrappers": ["TimeAwareObservation", limit(300)]}, 300),
        ({"wrappers": [SKIP, limit(300)]}, 300),
        ({"wrappers": [limit(400), SKIP]}, 100),
    ],
)
def test_the_last_time_limit_holds(on_env, length):
    grid = pendulum(on_env)
    assert (episode_length(grid.cells[0].spec), grid.notices) == (length, [])


def test_a_longer_limit_holds_in_training_and_evaluation():
    grid = grid_for("a2c", "Pendulum-v1", on_env={"wrappers": [limit(230)]}, steps=4_000)
    (metrics,) = finish(Trainer(grid.cells[0].spec, [1]))
    assert set(metrics.train.lengths) == set(metrics.eval[-1].lengths) == {230}


def test_a_limit_that_a_frame_skip_puts_out_of_reach_is_pointed_out():
    grid = pendulum({"wrappers": [SKIP, limit(100)]})
    assert episode_length(grid.cells[0].spec) == 50
    assert "100 steps has no effect" in grid.notices[0] and "after about 50" in grid.notices[0]
    grid = pendulum({"wrappers": [SKIP, limit(100)], "kwargs": {"max_episode_steps": -1}})
    assert (episode_length(grid.cells[0].spec), grid.notices) == (100, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "env", "wrappers", "own", "remedy"),
    [
        (
            "minigrid",
            "MiniGrid-DoorKey-5x5-v0",
            ["minigrid.wrappers:ImgObsWrapper"],
            "250",
            {"max_steps": 1_200},
        ),
        (
            "shimmy",
            "dm_control/pendulum-swingup-v0",
            [],
            "1,000",
            {"task_kwargs": {"time_limit": 30}},
        ),
    ],
)
def test_a_suites_own_limit_is_pointed_out(package, env, wrappers, own, remedy):
    pytest.importorskip(package)
    on_env = {"wrappers": [*wrappers, limit(1_200)]}
    (notice,) = grid_for("ppo", env, on_env=on_env).notices
    assert f"after {own}. Set `{next(iter(remedy))}" in notice
    assert not grid_for("ppo", env, on_env=on_env | {"kwargs": remedy}).notices


def test_runs_whose_limit_had_no_effect_are_kept_but_never_added_to():
    on_env = {"wrappers": [limit(300)]}
    fixed = grid_for("ppo", "Pendulum-v1", on_env=on_env).cells[0].spec
    released = fixed.replace(kwargs={}, wrappers=[Wrapper(**limit(300))])
    store(released, [1, 2])
    grid = grid_for("ppo", "Pendulum-v1", on_env=on_env, seeds=2)
    assert grid.cells[0].spec == released and episode_length(released) == 200
    assert "TimeLimit had no effect" in grid.notices[0]
    with pytest.raises(SeedbedError, match=r"never mixed.*retrain_outdated"):
        grid_for("ppo", "Pendulum-v1", on_env=on_env, seeds=3)
    grid = grid_for("ppo", "Pendulum-v1", on_env=on_env, seeds=3, retrain_outdated=True)
    assert grid.cells[0].spec == fixed


class Bounded(Reach):
    def __init__(self, high, dtype="float32"):
        self.action_space = spaces.Box(
            np.zeros(3, dtype), np.array([1, 1, high], dtype), None, dtype
        )


gymnasium.register("Bounded-v0", Bounded)
FLOAT32_MAX = float(np.finfo(np.float32).max)


def with_bounds(kwargs, wrappers=(), **study):
    envs = {"Bounded-v0": {"kwargs": kwargs, "wrappers": wrappers}, "Pendulum-v1": {}}
    return resolve(load_study([], {"envs": envs, "algorithms": ["sac", "ppo"], "seeds": 1} | study))


@pytest.mark.parametrize(
    ("high", "dtype"),
    [
        (FLOAT32_MAX, "float32"),
        (FLOAT32_MAX, "float64"),
        (float(np.finfo(float).max), "float64"),
        (1e10, "float64"),
        (65504, "float16"),
        (2**31 - 1, "int32"),
    ],
)
def test_bounds_that_stand_for_infinity_are_no_bounds(high, dtype):
    grid = with_bounds({"high": high, "dtype": dtype})
    assert [bool(cell.spec) for cell in grid.cells] == [False, True, True, True]
    (notice,) = grid.notices
    assert "sac is not applicable" in notice and "stand for infinity" in notice


def test_large_real_bounds_stay_and_false_ones_cannot_be_rescaled():
    assert all(cell.spec for cell in with_bounds({"high": 1e6}, [RESCALE]).cells)
    grid = with_bounds({"high": FLOAT32_MAX}, [RESCALE])
    assert [bool(cell.spec) for cell in grid.cells] == [False, True, False, True]


def test_runs_that_took_such_bounds_for_real_are_still_reported():
    released = with_bounds({"high": 2}).cells[0].spec.replace(kwargs={"high": FLOAT32_MAX})
    store(released, [1])
    grid = with_bounds({"high": FLOAT32_MAX})
    assert grid.cells[0].spec == released
    assert "sac on Bounded-v0 is reported from runs that scaled" in grid.notices[-1]
    assert with_bounds({"high": FLOAT32_MAX}, retrain_outdated=True).cells[0].spec is None
