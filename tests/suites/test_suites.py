"""Suites give a study its tasks and protocol."""

import pickle
from contextlib import closing

import numpy as np
import pytest

from seedbed.analysis.analyse import analyse
from seedbed.envs.gym import GymEnvs
from seedbed.envs.making import make_env
from seedbed.errors import SeedbedError
from seedbed.perf.side_runs.choosing import study_of
from seedbed.perf.side_runs.job import pack_of
from seedbed.planning.env_facts import inspect_env
from seedbed.planning.resolving import resolve
from seedbed.report.protocol import Protocol
from seedbed.sharing.contents import study_content
from seedbed.study.loading import load_study, load_suite
from seedbed.study.suite import shipped_suites
from small_tasks import finish, grid_for, outcome, trainer_for

PACKAGES = {"classic": "gymnasium", "dmc": "dm_control", "atari": "ale_py"}


def study(**content):
    return load_study([], {"algorithms": ["ppo"]} | content)


def need(suite):
    pytest.importorskip(PACKAGES.get(family := suite.partition("-")[0], family))


def test_the_study_goes_before_the_suite():
    given = {"cheetah-run": {"wrappers": ["ClipAction"], "action_repeat": 4}, "walker-run": None}
    found = study(suite="dmc", envs=given, steps=50, evaluation={"points": 3})
    assert (found.steps, found.evaluation.points, found.evaluation.episodes) == (50, 3, 10)
    cheetah, walker = found.envs.values()
    names = ["RepeatAction", "FlattenObservation", "RescaleAction"]
    assert [x.uses for x in walker.wrappers] == names
    assert [x.uses for x in cheetah.wrappers] == [*names, "ClipAction"]
    assert [found.frames_per_step(env) for env in given] == [4, 2]
    assert (walker.id, walker.score_range) == ("dm_control/walker-run-v0", (0, 1000))
    assert load_study([], study_content(found)) == found


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"suite": "dcm"}, "neither a shipped suite nor a file.*dmc"),
        ({"suite": "dmc", "envs": ["cheetah_run"]}, "not a task of the suite.*'cheetah-run'"),
        ({"suite": "dmc", "envs": ["fish-swim", "fish-swim"]}, "listed 2 times"),
        ({"suite": "dmc", "envs": {"fish-swim": 3}}, "envs.fish-swim: expected a mapping"),
        ({"suite": "dmc", "envs": {"fish-swim": {"params": 3}}}, "envs.fish-swim.params"),
        ({"suite": ["dmc"]}, "suite: should be a valid string"),
        ({"envs": {"A": {"action_repeat": 2, "metrics": {"c": {"reduce": "sum"}}}}}, "too small"),
    ],
)
def test_mistakes_are_named(content, message):
    with pytest.raises(SeedbedError, match=message):
        study(**content)


LAB = """
title: Lab
steps: 300
built_in_params: {gamma: 0.1}
every_env: {id: CartPole-v1}
envs:
  plain: {}
  odd:
    steps: 100
    action_repeat: 2
    params: {gamma: 0.2}
    scored_by: {policy: best}
    wrappers:
      - {uses: DelayObservation, kwargs: {delay: 1}}
      - {uses: DelayObservation, kwargs: {delay: 2}}
"""


@pytest.mark.parametrize(
    ("content", "gammas"),
    [
        ({}, [0.1, 0.2]),
        ({"params": {"gamma": 0.3}}, [0.3, 0.3]),
        ({"envs": {"plain": {}, "odd": {"params": {"gamma": 0.4}}}}, [0.1, 0.4]),
        ({"algorithms": {"ppo": {"sweep": {"gamma": [0.5]}}}}, [0.5, 0.5]),
    ],
)
def test_the_more_particular_parameter_wins_on_each_task(project, content, gammas):
    grid = resolve(study(suite=str(project.write("lab.yaml", LAB)), **content))
    assert [cell.spec.params["gamma"] for cell in grid.cells] == gammas
    assert [pack_of(study_of(grid, x, None), [1]).spec for x in grid.cells] == grid.specs


def test_what_a_suite_sets_on_one_task_is_kept_and_told(project):
    found = study(suite=str(project.write("lab.yaml", LAB)))
    assert [x.kwargs.get("delay") for x in found.envs["odd"].wrappers] == [None, 1, 2]
    assert load_study([], study_content(found)) == found
    (text,) = Protocol(analyse(resolve(found))).paragraphs
    assert "But the budget on odd is 100; an action on odd is held for 2 frames; the score" in text
    assert "300 or 100 decisions of 1 or 2 frames" in project.seedbed("suites", "lab.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAB.replace("{gamma: 0.1}", "{gama: 0.1}"), "built_in_params: .*Did you mean 'gamma'"),
        (LAB + "median_weights: {plane: 1}", "median_weights: .*Did you mean 'plain'"),
        ("", "such as 'title', 'steps' and 'envs'"),
    ],
)
def test_mistakes_in_a_suite_file_are_named(project, text, message):
    with pytest.raises(SeedbedError, match=message):
        load_suite(str(project.write("lab.yaml", text)))


@pytest.mark.slow(forks=True)
def test_a_labs_suite_is_run_reported_and_exported(project):
    project.write(
        "lab/poles.yaml",
        """
        title: Poles & 100% more
        citation: "@misc{lab:poles, title = {Poles}}"
        steps: 300
        evaluation: {points: 1, episodes: 2}
        every_env: {id: CartPole-v1, action_repeat: 2, score_range: [0, 500]}
        envs: {plain: {}, short: {kwargs: {max_episode_steps: 5}, steps: 100}}
        """,
    )
    project.study("{suite: lab/poles.yaml, seeds: 2, algorithms: [random], steps: 200}")
    assert project.scores()["random"][2:] == [5, 5]
    assert set(project.table("runs").steps) == {200}
    latex = (project.reports / "protocol.tex").read_text()
    assert r"Poles \& 100\% more~\cite{lab:poles}" in latex
    assert "200 in place of 300 (plain); the budget is 200 in place of 100 (short)" in latex
    assert (project.reports / "references.bib").read_text().startswith("@misc{lab:poles")
    assert "Runs have 200 decisions of 2 frames" in (project.reports / "summary.md").read_text()
    assert "4 runs" in project.seedbed("export", "--configfile", "study.yaml", "--anonymous")
    assert "plain, short" in project.seedbed("suites", "lab/poles.yaml")


def test_a_repeated_action_sums_its_rewards_and_stops_with_the_episode():
    on_env = {"action_repeat": 3, "kwargs": {"max_episode_steps": 7}}
    with closing(
        GymEnvs(grid_for("ppo", "MountainCar-v0", on_env=on_env).cells[0].spec, 1)
    ) as envs:
        envs.reset(0, seed=0)
        steps = [envs.step(np.array([1]), np.array([True])) for _ in range(3)]
    assert [(x.rewards[0], x.scores[0], x.truncated[0]) for x in steps] == [
        (-3, -3, False),
        (-3, -3, False),
        (-1, -1, True),
    ]
    plain, once = (grid_for("ppo", "CartPole-v1", on_env=x) for x in ({}, {"action_repeat": 1}))
    assert plain.specs == once.specs


@pytest.mark.parametrize(
    ("on_env", "frames"),
    [
        ({}, 4),
        ({"action_repeat": 4}, 4),
        ({"action_repeat": 2}, 2),
        ({"wrappers": [{"uses": "Atari", "kwargs": {"frame_skip": 3}}]}, 3),
        ({"kwargs": {"obs_type": "ram"}, "action_repeat": 2}, 8),
    ],
)
def test_the_frames_in_a_step_are_those_that_the_emulator_plays(on_env, frames):
    need("atari")
    grid = grid_for("ppo", "ALE/Pong-v5", on_env=on_env)
    spec = grid.specs[0]
    with make_env(spec.env, spec.kwargs, spec.wrappers) as env:
        before = env.reset(seed=0)[1]["episode_frame_number"]
        assert env.step(0)[4]["episode_frame_number"] - before == frames
    assert grid.study.frames_per_step("ALE/Pong-v5") == frames


def test_a_lost_life_ends_the_learners_episode_but_not_the_game():
    need("atari")

    def play(at_life):
        envs = {
            "Qbert": {"wrappers": [{"uses": "Atari", "kwargs": {"terminal_on_life_loss": at_life}}]}
        }
        ends, score = 0, 0
        with closing(GymEnvs(resolve(study(suite="atari-100k", envs=envs)).specs[0], 1)) as game:
            game.reset(0, seed=1)
            while True:
                step = game.step(np.array([3]), np.array([True]))
                ends, score = ends + step.terminated[0], score + step.scores[0]
                if step.terminated[0] and not game.goes_on(0):
                    return ends, score
                if step.terminated[0]:
                    game.reset(0)

    (lives, by_lives), (games, whole) = play(True), play(False)
    assert (lives, games) == (4, 1)
    assert by_lives == whole > 0


@pytest.mark.parametrize(("suite", "env"), [("minatar", "Breakout"), ("dmc", "cheetah-run")])
def test_a_built_in_trains_on_a_task_and_resumes_exactly(suite, env):
    need(suite)
    params = {"num_envs": 1, "num_steps": 50, "num_minibatches": 2, "update_epochs": 1}
    settings = {"suite": suite, "steps": 200, "params": params}
    straight, resumed = (trainer_for("ppo", env, [1], **settings) for _ in "12")
    straight.advance()
    resumed.restore([pickle.loads(pickle.dumps(straight.seed_state(0)))])
    (metrics,) = finish(resumed)
    assert metrics.exact and outcome(metrics) == outcome(finish(straight)[0])
    if suite == "minatar":
        assert "Convolution" in metrics.spec.params["encoder"]
        assert metrics.spec.params["hidden_sizes"] == [128]
        # Or an upgrade would train it again.
        assert metrics.spec.code == {}


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_suites())
def test_every_task_builds_and_has_the_episodes_of_its_protocol(name, tmp_path, monkeypatch):
    need(name)
    monkeypatch.chdir(tmp_path)
    suite = load_suite(name)
    for label, task in suite.envs.items():
        facts = inspect_env(task.id or label, task.kwargs, task.wrappers)
        with make_env(task.id or label, facts.kwargs, facts.wrappers) as env:
            env.reset(seed=0)
            env.action_space.seed(0)
            ends = env.step(env.action_space.sample())[2:4]
            if name.startswith("dmc"):
                steps = 1
                while not any(ends):
                    steps, ends = steps + 1, env.step(env.action_space.sample())[2:4]
                assert (steps, *ends) == (suite.episode_steps, False, True), label
                assert (env.action_space.low == -1).all() and (env.action_space.high == 1).all()
            elif name.startswith("atari"):
                ale = env.unwrapped.ale
                assert ale.getInt("max_num_frames_per_episode") == 4 * suite.episode_steps
                assert ale.getFloat("repeat_action_probability") == 0.25 * (name == "atari-5")
            elif name == "minatar":
                assert (env.action_space.n, env.unwrapped.game.sticky_action_prob) == (6, 0.1)
            else:
                usual = 200 if label == "MountainCar-v0" else suite.episode_steps
                assert env.spec.max_episode_steps == usual
