"""MuJoCo and Box2D envs, whose state cannot be pickled: a resume plays their episodes again."""

import pickle
import sys
from contextlib import closing
from pathlib import Path

import pytest

from seedbed.envs.gym import GymEnvs
from seedbed.errors import SeedbedError
from seedbed.planning.packing import PROCESS_MB
from seedbed.planning.resolving import resolve
from seedbed.study.loading import load_study
from small_tasks import finish, grid_for, outcome, trainer_for

CONFIG = Path(__file__).parents[2] / "config"
PPO = {"num_envs": 2, "num_steps": 50, "num_minibatches": 2, "update_epochs": 1}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """MuJoCo writes its warnings into the working directory."""
    monkeypatch.chdir(tmp_path)


def straight_and_resumed(env, wrappers=()):
    on_env = {"kwargs": {"max_episode_steps": 130}, "wrappers": wrappers}
    study = {"steps": 800, "params": PPO, "on_env": on_env}
    straight = trainer_for("ppo", env, [2, 1], **study)
    while straight.steps < 500:
        straight.advance()
    saved = pickle.dumps(straight.seed_state(1))
    assert straight.sampler.episodes[1].returns
    resumed = trainer_for("ppo", env, [1], **study)
    resumed.restore([pickle.loads(saved)])
    return finish(straight)[1], finish(resumed)[0]


@pytest.mark.parametrize(
    ("package", "env"),
    [
        ("mujoco", "Hopper-v5"),
        ("mujoco", "HalfCheetah-v5"),
        ("mujoco", "Ant-v5"),
        ("Box2D", "LunarLander-v3"),
    ],
)
def test_it_resumes_exactly_in_another_pack(package, env):
    pytest.importorskip(package)
    straight, resumed = straight_and_resumed(env)
    assert resumed.exact
    assert outcome(resumed) == outcome(straight)


@pytest.mark.parametrize(
    ("package", "env", "wrappers"),
    [("Box2D", "BipedalWalker-v3", []), ("mujoco", "Hopper-v5", ["NormalizeReward"])],
)
def test_state_that_outlasts_an_episode_is_recorded_as_not_exact(package, env, wrappers):
    pytest.importorskip(package)
    straight, resumed = straight_and_resumed(env, wrappers)
    assert resumed.weights_digest != straight.weights_digest
    assert (straight.exact, resumed.exact, resumed.status) == (True, False, "completed")


@pytest.mark.parametrize(
    "recorder", ["RecordEpisodeStatistics", "stable_baselines3.common.monitor:Monitor"]
)
def test_a_wrapper_that_only_keeps_records_leaves_a_resume_exact(recorder):
    pytest.importorskip("mujoco")
    straight, resumed = straight_and_resumed("Hopper-v5", [recorder])
    assert resumed.exact
    assert outcome(resumed) == outcome(straight)


def test_a_lasting_box2d_world_is_distrusted_before_any_difference_shows():
    pytest.importorskip("Box2D")
    with closing(GymEnvs(grid_for("ppo", "BipedalWalker-v3").cells[0].spec, 1)) as envs:
        envs.reset(0, seed=1)
        assert not envs.restore(0, envs.save(0))


def test_continuous_control_does_not_apply_to_images():
    pytest.importorskip("Box2D")
    with pytest.raises(SeedbedError, match="needs observations that are not images"):
        grid_for("sac", "CarRacing-v3")


def test_an_old_atari_id_is_found_in_a_fresh_process(project):
    pytest.importorskip("ale_py")
    project.study("{envs: [Pong-v4], algorithms: [a2c]}")
    assert "a2c.Pong-v4" in project.snakemake("--dry-run")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(SeedbedError, match=r"needs the 'atari' extra.* -m pip install ale-py$"):
        grid_for("ppo", "ALE/Pong-v5")


@pytest.mark.parametrize(
    ("name", "package"), [("classic-control", "gymnasium"), ("continuous-control", "Box2D")]
)
def test_a_shipped_study_applies_throughout(name, package):
    pytest.importorskip(package)
    grid = resolve(load_study([CONFIG / f"{name}.yaml"]))
    assert not grid.notices
    for cell in grid.cells:
        assert PROCESS_MB + cell.workers_mb + cell.seed_mb < (cell.resources.mem_mb or 2000)
