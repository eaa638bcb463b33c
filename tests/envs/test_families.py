"""Other packages' envs, from their usual ids."""

import json
import pickle
import re
import sys

import gymnasium
import pytest
from gymnasium import spaces

import seedbed
from seedbed.envs.families import EXTRAS
from seedbed.errors import SeedbedError
from seedbed.study.loading import parse_yaml
from small_tasks import Detour, finish, grid_for, outcome, trainer_for
from workspace import CHECKOUT

PPO = {"num_envs": 2, "num_steps": 25, "num_minibatches": 2, "update_epochs": 1}
SUITES = [
    ("gymnasium_robotics", "FetchPush-v4", []),
    ("minigrid", "MiniGrid-DoorKey-5x5-v0", ["minigrid.wrappers:FlatObsWrapper"]),
    ("shimmy", "dm_control/reacher-easy-v0", []),
    ("minatar", "MinAtar/Breakout-v1", []),
    ("popgym", "popgym-RepeatPreviousEasy-v0", []),
]


@pytest.mark.slow
@pytest.mark.parametrize(("package", "env", "wrappers"), SUITES)
def test_it_trains_in_a_fresh_job_resumes_exactly_and_loads(project, package, env, wrappers):
    pytest.importorskip(package)
    on_env = {"kwargs": {"max_episode_steps": 30}, "wrappers": wrappers}
    study = {"steps": 300, "evaluation": {"points": 1, "episodes": 2}, "params": PPO}
    project.study(json.dumps(study | {"seeds": 1, "envs": {env: on_env}, "algorithms": ["ppo"]}))
    project.call(project.job())
    (path,) = project.files()
    stored = json.loads(path.read_bytes())
    assert package in {name.replace("-", "_") for name in stored["provenance"]["packages"]}

    interrupted, resumed = (trainer_for("ppo", env, [1], on_env=on_env, **study) for _ in "12")
    while interrupted.steps < 200:
        interrupted.advance()
    resumed.restore([pickle.loads(pickle.dumps(interrupted.seed_state(0)))])
    (metrics,) = finish(resumed)
    assert metrics.exact and stored["exact"]
    assert metrics.weights_digest == stored["weights_digest"]
    assert outcome(metrics) == outcome(finish(interrupted)[0])

    policy = seedbed.load_policy(path)
    with policy.make_env() as made:
        assert made.action_space.contains(policy(made.reset(seed=0)[0]))


@pytest.mark.parametrize(("package", "env", "wrappers"), SUITES)
def test_a_missing_suite_is_named_by_an_extra_that_exists(monkeypatch, package, env, wrappers):
    for name in (package, f"{package}.gym"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setitem(sys.modules, "dm_control", None)
    with pytest.raises(SeedbedError, match=f"needs the '{EXTRAS[package]}' extra"):
        grid_for("ppo", env)
    assert f"\n{EXTRAS[package]} = [" in (CHECKOUT / "pyproject.toml").read_text()


def test_minigrid_is_refused_with_wrappers_that_work():
    pytest.importorskip("minigrid")
    env = "MiniGrid-Empty-5x5-v0"
    with pytest.raises(SeedbedError, match="'mission' in its observations") as refusal:
        grid_for("ppo", env)
    view, with_mission = re.findall('"(.*?)"', str(refusal.value))
    for wrapper in (view, with_mission):
        assert grid_for("ppo", env, on_env={"wrappers": [wrapper]}).cells[0].spec
    trainer = trainer_for("random", env, [1], steps=50)
    assert finish(trainer)[0].status == "completed"


class Listing(Detour):
    observation_space = spaces.Dict(
        cue=Detour.observation_space, seen=spaces.Sequence(spaces.Discrete(2))
    )

    def observe(self):
        return {"cue": super().observe(), "seen": ()}


gymnasium.register("Listing-v0", Listing)


def test_a_part_of_varying_length_is_refused_with_the_filter_that_drops_it():
    with pytest.raises(SeedbedError, match="'seen' in its observations") as refusal:
        grid_for("ppo", "Listing-v0")
    wrapper = parse_yaml(re.search(r"\{.*\}", str(refusal.value))[0], "the message")
    trainer = trainer_for("ppo", "Listing-v0", [1], on_env={"wrappers": [wrapper]}, steps=50)
    assert finish(trainer)[0].status == "completed"


@pytest.mark.slow
@pytest.mark.parametrize("env", ["dm_control/cheetah-run-v0", "HalfCheetah-v5"])
def test_a_simulators_warnings_do_not_bury_a_try(project, env):
    pytest.importorskip("dm_control")
    study = {"seeds": 1, "steps": 100, "evaluation": {"points": 1, "episodes": 5}, "params": PPO}
    project.study(json.dumps(study | {"envs": [env], "algorithms": ["ppo"]}))
    lines = project.seedbed("try", "--configfile", "study.yaml", "--seconds", "0.1").splitlines()
    assert len(lines) <= 14 and not any("Warning" in line for line in lines), lines
