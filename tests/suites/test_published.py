"""Published results are compared on the same task, at the same budget, in the same unit."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from seedbed.analysis.analyse import analyse, scored_runs
from seedbed.errors import SeedbedError
from seedbed.planning.resolving import resolve
from seedbed.report import findings, standing
from seedbed.report.paper import named_plot
from seedbed.report.protocol import Protocol
from seedbed.report.tables.scores import ScoreTable
from seedbed.statistics.atari5 import estimated_median
from seedbed.statistics.intervals import UNBOUNDED
from seedbed.study.loading import load_study, load_suite
from seedbed.suites.catalogue import FOLDER, sources

pytestmark = pytest.mark.usefixtures("project")
THREE = ["cartpole-swingup", "cheetah-run", "walker-walk"]


def grid(*methods, **content):
    algorithms = {method: {"published": method} for method in methods} | content.pop("others", {})
    content = {"statistics": {"resamples": 1000}, "algorithms": algorithms} | content
    return resolve(load_study([], content))


def scores(study, label, env):
    return [x.score for x in scored_runs(study).runs if (x.algorithm, x.env) == (label, env)]


@pytest.mark.parametrize(
    ("suite", "steps", "method", "known"),
    [
        ("dmc", 50_000, "sac", dict(zip(THREE, [853, 329, 783], strict=True))),
        ("dmc", 50_000, "simba", dict(zip(THREE, [869, 559, 951], strict=True))),
        ("dmc", 50_000, "tdmpc2", dict(zip(THREE, [839, 519, 962], strict=True))),
        ("mujoco", 100_000, "sac", {"HalfCheetah-v4": 6156, "Hopper-v4": 1103}),
        ("mujoco", 100_000, "crossq", {"HalfCheetah-v4": 8112, "Hopper-v4": 2764}),
    ],
)
def test_means_are_those_of_the_sources(suite, steps, method, known):
    study = grid(method, suite=suite, steps=steps, envs=list(known))
    assert {env: round(np.mean(scores(study, method, env))) for env in known} == known


def test_diamond_has_its_papers_aggregates():
    found = analyse(grid("diamond", suite="atari-100k")).aggregates.set_index("metric").estimate
    assert found[["mean", "median", "iqm"]].round(3).tolist() == [1.459, 0.373, 0.641]


@pytest.mark.parametrize("source", sources(), ids=lambda source: source.path.stem)
def test_every_method_is_read_at_its_suites_budget_and_has_its_credit(source):
    for suite in source.suites:
        gathered = scored_runs(grid(source.method, suite=suite))
        runs, budget = [x for x in gathered.runs if x.seed is not None], load_suite(suite).steps
        assert runs and not gathered.faults
        assert all(x.status == "completed" and 0.98 * budget <= x.steps <= budget for x in runs)
    assert source.repository in (FOLDER / "NOTICE").read_text()
    assert all(key in entry for key, entry in source.citations.items())


def test_the_scores_fit_in_two_megabytes():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 2_000_000


@pytest.mark.parametrize(
    ("method", "content", "message"),
    [
        ("tdmpc2", {"suite": "dmc", "steps": 75_000}, "nearest are 50,000 and 100,000"),
        ("simba", {"suite": "dmc", "steps": 500_000}, "25,000, 50,000, 75,000 .* up to 250,000"),
        ("diamond", {"suite": "atari-100k", "steps": 50_000}, "has scores at 100,000"),
        ("simba2", {"suite": "dmc"}, "no scores of 'simba2'.*simba"),
        ("tdmpc2", {"suite": "mujoco"}, "only on tasks of dmc, dmc-hard"),
        ("sac", {}, "envs: is missing"),
    ],
)
def test_what_is_not_there_is_refused(method, content, message):
    with pytest.raises(SeedbedError, match=message):
        grid(method, **content)


@pytest.mark.parametrize(
    ("suite", "env", "change", "reason"),
    [
        ("mujoco", "Hopper-v4", {"id": "Hopper-v5"}, "the env is Hopper-v5 in place of Hopper-v4"),
        ("mujoco", "Hopper-v5", {}, "the env is Hopper-v5 in place of Hopper-v4"),
        ("mujoco", "Hopper-v4", {"kwargs": {"healthy_reward": 2}}, "healthy_reward"),
        ("dmc", "cheetah-run", {"action_repeat": 1}, "the action repeat is 1 in place of 2"),
        ("dmc", "cheetah-run", {"wrappers": ["ClipAction"]}, "ClipAction"),
        (None, "dm_control/cheetah-run-v0", {}, "the action repeat is 1 in place of 2"),
    ],
)
def test_a_changed_task_leaves_it_out_with_the_reason(suite, env, change, reason):
    study = grid("sac", suite=suite, envs={env: change, "Ant-v4": {}}, steps=100_000)
    gathered = scored_runs(study)
    (left_out,) = (run for run in gathered.runs if run.env == env)
    assert (left_out.status, left_out.score) == ("not_applicable", None)
    assert reason in left_out.reason and reason in gathered.notices[0]
    assert len(scores(study, "sac", "Ant-v4")) == 10


@pytest.mark.parametrize("change", [{"score": "train"}, {"evaluation": {"max_episode_steps": 99}}])
def test_another_kind_of_score_leaves_it_out(change):
    assert scores(grid("sac", suite="dmc", envs=["fish-swim"], **change), "sac", "fish-swim") == [
        None
    ]


def test_a_method_with_fewer_tasks_shrinks_nobodys_aggregate():
    settings = {"suite": "dmc", "envs": [*THREE, "fish-swim"], "steps": 50_000}
    without = analyse(grid("sac", "simba", **settings))
    analysis = analyse(grid("sac", "dreamerv3", "simba", **settings))
    assert analysis.aggregates.equals(without.aggregates)
    assert "dreamerv3 is left out of the aggregates, as it has 3 of their 4" in str(
        analysis.notices
    )
    pairs = analysis.overall.itertuples()
    assert {x.envs for x in pairs if "dreamerv3" in (x.algorithm, x.other)} == {3}
    header, *_, verdicts = ScoreTable(analysis).rows()
    assert header[2] == "dreamerv3\N{DAGGER}" and "3 envs" in verdicts[2]

    text, cited = " ".join((protocol := Protocol(analysis)).paragraphs), protocol.bibliography
    assert "it uses 4 of the 20 tasks" in text and "50,000 in place of 250,000 (all tasks)" in text
    assert "training episodes" in text and "mujoco 3.1.6" in text
    assert set(re.findall(r"\[@(\w+)", text)) == set(cited) and len(cited) == 4


def test_a_figure_can_show_frames():
    from seedbed.report.figures.layout import make_paper_figure

    figures = {unit: {"kind": "learning_curves", "unit": unit} for unit in ("decisions", "frames")}
    study = grid("sac", suite="dmc", envs=THREE[:1], steps=50_000, report={"figures": figures})
    analysis, shown = analyse(study), {}
    for key, request in study.study.report.figures.items():
        (panel,) = make_paper_figure(named_plot(analysis, key), request, key).axes
        shown[panel.get_xlabel()] = max(panel.lines[0].get_xdata())
    assert shown == {"Decisions": 50_000, "Frames": 100_000}
    assert analysis.curves.step.max() == 50_000


def test_atari_5_estimates_the_median():
    analysis, suite = analyse(grid("dreamerv3", suite="atari-5")), load_suite("atari-5")
    total = 0
    for row in analysis.summary.itertuples():
        low, high = suite.envs[row.env].score_range
        percent = 100 * (row.mean - low) / (high - low)
        total += suite.median_weights[row.env] * np.log10(1 + percent)
    found = analysis.aggregates.set_index("metric").loc["estimated_median"]
    assert found.low < found.estimate == pytest.approx((10**total - 1) / 100)
    fewer = analyse(grid("dreamerv3", suite="atari-5", envs=["Qbert", "Phoenix"]))
    assert "estimated_median" not in set(fewer.aggregates.metric)


def test_the_interval_of_that_estimate_covers():
    generator, weights = (
        np.random.default_rng(0),
        list(load_suite("atari-5").median_weights.values()),
    )
    means = np.array([2, 0.1, 1, 4, 0.5])
    truth = (10 ** (np.log10(1 + 100 * means) @ weights) - 1) / 100
    studies = means * generator.lognormal(-(0.5**2) / 2, 0.5, (500, 5, 5))
    found = (estimated_median(x, weights, "calibrated", 0, [UNBOUNDED] * 5) for x in studies)
    assert np.mean([x.low <= truth <= x.high for x in found]) >= 0.95


CURVE = "env,seed,step,return\n" + "".join(f"A,1,{x},{x / 100}\n" for x in (0, 500, 1000, 2000))


@pytest.mark.parametrize(
    ("env", "counts", "expected"),
    [
        ({"action_repeat": 2}, "frames", 20),
        ({"action_repeat": 2}, "decisions", 10),
        ({"wrappers": [{"uses": "MaxAndSkipObservation", "kwargs": {"skip": 2}}]}, "frames", 20),
        ({}, None, 10),
        ({"action_repeat": 2}, None, "say what the steps in a.csv count"),
        ({"id": "ALE/Pong-v5"}, None, "say what the steps in a.csv count"),
        ({"wrappers": ["lab:ActionRepeat"]}, None, "say what the steps in a.csv count"),
        ({"wrappers": ["lab:Hold"]}, "frames", "cannot tell for how many"),
    ],
)
def test_an_import_says_what_it_counts(project, env, counts, expected):
    project.write("a.csv", CURVE)
    entry = {"import": "a.csv", "reads": {"counts": counts}}
    gathered = scored_runs(grid(envs={"A": env}, steps=1000, others={"theirs": entry}))
    if isinstance(expected, str):
        assert expected in gathered.faults[0]
    else:
        assert [(run.steps, run.score) for run in gathered.runs] == [(1000, expected)]


@pytest.mark.slow(forks=True)
def test_published_results_alone_need_no_simulator_and_are_exported(project):
    for package in ("dm_control", "mujoco", "shimmy"):
        project.write(f"{package}.py", "raise ImportError")
    content = {"suite": "dmc", "envs": THREE[:1], "algorithms": {"a": {"published": "tdmpc2"}}}
    project.study(json.dumps(content)).tables_only()
    assert "hansen2024tdmpc2" in (project.reports / "references.bib").read_text()
    assert "imported" in project.seedbed("status", "--configfile", "study.yaml")
    project.seedbed("export", "--configfile", "study.yaml", "--output", "a.zip")
    listing = subprocess.check_output([sys.executable, "-m", "zipfile", "-l", "a.zip"], text=True)
    assert "protocol.tex" in listing


def test_areas_are_read_at_the_points_of_the_sparsest_curve():
    analysis = analyse(grid("simba", "tdmpc2", suite="dmc", envs=["walker-walk"], steps=50_000))
    ends = analysis.curves.query("step != 25000").groupby("algorithm")["return"].mean()
    assert analysis.summary.auc.tolist() == pytest.approx(ends.tolist())


def test_the_appendix_names_a_parents_steps_and_a_best_policy():
    envs = {
        "CartPole-v1": {"scored_by": {"policy": "best"}},
        "Acrobot-v1": {},
        "MountainCar-v0": {},
    }
    others = {"ppo": {}, "longer": {"uses": "ppo", "start_from": {"algorithm": "ppo"}}}
    (text,) = Protocol(analyse(grid(suite="classic", envs=envs, others=others))).paragraphs
    assert "best policy, on fresh episodes (CartPole-v1)" in text
    assert "longer trains on from ppo, whose steps add to its budget" in text


def beside_tdmpc2(project, steps, *others):
    """Its own runs are flat at 100, with a point every 2,500 steps."""
    points = range(2500, steps + 1, 2500)
    rows = (f"walker-walk,{seed},{x},{100 + seed}" for seed in (0, 1, 2) for x in points)
    project.write("mine.csv", "\n".join(["env,seed,step,return", *rows]))
    mine = {"mine": {"import": "mine.csv", "reads": {"counts": "decisions"}}}
    content = {"suite": "dmc", "envs": ["walker-walk"], "steps": steps, "others": mine}
    return analyse(grid("tdmpc2", *others, **content))


def test_no_area_or_efficiency_is_made_up_between_published_points(project):
    analysis = beside_tdmpc2(project, 100_000)
    published = analysis.curves.query("algorithm == 'tdmpc2' and step > 0")["return"].mean()
    assert analysis.summary.auc.tolist() == pytest.approx([published, 101])
    assert analysis.summary.auc_from.tolist() == [50_000, 50_000]
    steps = analysis.efficiency.groupby("algorithm").step.apply(list)
    assert steps["tdmpc2"] == [0, 50_000, 100_000] and len(steps["mine"]) == 10
    assert beside_tdmpc2(project, 50_000).summary.auc.isna().all()


def test_the_findings_lead_with_the_own_method_though_it_is_behind(project):
    analysis = beside_tdmpc2(project, 50_000, "simba", "sac")
    assert standing.reference(analysis) == "mine"
    assert " mine " in findings.overall(analysis)[0].partition(":")[0]


def test_no_mean_over_a_span_passes_for_the_last_100_training_episodes():
    study = grid("dreamerv3", suite="dmc", envs=THREE, steps=100_000, score="train")
    assert {run.status for run in scored_runs(study).runs} == {"not_applicable"}


def rising(project, last_step, every, **entry):
    """Beside SAC on two tasks, with runs on one whose return is a thousandth of their step."""
    rows = (f"cheetah-run,{x},{y},{y / 1000}" for x in (0, 1) for y in range(last_step, 0, -every))
    project.write("mine.csv", "\n".join(["env,seed,step,return", *reversed([*rows])]))
    mine = {"mine": {"import": "mine.csv", "reads": {"counts": "decisions"}} | entry}
    return analyse(grid("sac", suite="dmc", envs=THREE[1:], others=mine))


@pytest.mark.parametrize(
    ("last_step", "every", "score", "notice"),
    [
        (270_000, 10_000, 250, "are cut there"),
        (254_000, 10_000, 254, None),
        (270_000, 90_000, 270, "over 2% past 250,000"),
        (230_000, 10_000, 230, "over 2% short of 250,000"),
    ],
)
def test_an_import_is_read_at_the_published_budget(project, last_step, every, score, notice):
    analysis = rising(project, last_step, every)
    assert analysis.runs.query("algorithm == 'mine'").score.dropna().tolist() == [score, score]
    told = " ".join(x for x in analysis.notices if x.startswith("mine"))
    assert notice in told if notice else not told


def test_captions_verdicts_and_the_appendix_name_an_imports_budget_and_tasks(project):
    analysis = rising(project, 500_000, 50_000, steps=500_000)
    caption = ScoreTable(analysis).caption()
    assert "Budgets differ: sac\N{DAGGER} 250,000, mine 500,000." in caption
    assert "Runs have" not in caption and "n = 2 to 10 seeds per env" in caption
    assert re.search("budgets differ: .*500,000", findings.overall(analysis)[0])
    assert "mine has scores only on cheetah-run" in Protocol(analysis).paragraphs[0]
    assert analysis.comparisons.seeds_needed.isna().all()


def test_final_scores_have_the_budget_that_the_study_gives_them(project):
    project.write("mine.csv", "env,seed,score\ncheetah-run,1,5\ncheetah-run,2,6")
    mine = {"mine": {"import": "mine.csv", "steps": 10**6}}
    analysis = analyse(grid("sac", suite="dmc", envs=["cheetah-run"], others=mine))
    assert "(sac 250,000, mine 1,000,000)" in str(analysis.notices)


def test_a_setting_that_changes_nothing_is_no_departure():
    envs = dict.fromkeys(load_suite("mujoco").envs) | {"Hopper-v4": {"action_repeat": 1}}
    text = Protocol(analyse(grid("droq", suite="mujoco", envs=envs))).paragraphs[0]
    assert "does not depart" in text
