"""Intervals within an env's limits, and what becomes of runs that diverge or pass them."""

import numpy as np
import pytest
from scipy import stats

from seedbed.analysis.analyse import analyse
from seedbed.analysis.bounds import CellBounds
from seedbed.errors import SeedbedError
from seedbed.report.tables.scores import ScoreTable
from seedbed.statistics.aggregate_scores import aggregate
from seedbed.statistics.intervals import UNBOUNDED, Bounds, mean_intervals
from seedbed.statistics.run_distributions import performance_profile, probability_of_improvement
from stored_scores import analysed, store, table

ENV = "CartPole-v1"


def grid_of(project, algorithms="ppo: {}", on_env="", intervals="calibrated"):
    return project.study(
        f"envs: {{{ENV}: {{{on_env}}}}}\nalgorithms: {{{algorithms}}}\n"
        f"statistics: {{resamples: 200, intervals: {intervals}}}"
    ).grid()


def imported(project, on_env="", intervals="calibrated", **scores):
    for label, values in scores.items():
        project.write(f"{label}.csv", table(ENV, values))
    entries = ", ".join(f"{label}: {{import: {label}.csv}}" for label in scores)
    return analyse(grid_of(project, entries, on_env, intervals))


@pytest.mark.parametrize("successes", [0, 3, 7])
def test_on_successes_and_failures_it_is_clopper_and_pearsons_interval(successes):
    scores = (np.arange(7) < successes).astype(float)[:, None]
    expected = pytest.approx(stats.binomtest(successes, 7).proportion_ci(), abs=0.01)
    assert np.ravel(mean_intervals(scores, "guaranteed", 10_000, Bounds(0, 1))[1:]) == expected
    assert aggregate(scores, "guaranteed", bounds=[Bounds(0, 1)])["mean"][1:] == expected
    profile = performance_profile(scores, np.array([0.5]), "guaranteed", 10_000)
    assert np.ravel(profile[1:]) == expected
    chance = probability_of_improvement(scores, np.full((400, 1), 0.5), "guaranteed", 10_000)
    assert chance[1:] == expected


def test_the_default_is_continuous_at_a_bound():
    scores = np.array([[480, 480], [495, 495], [499.99, 500]])
    _, low, high = mean_intervals(scores, bounds=Bounds(0, 500))
    assert low[0] == pytest.approx(low[1], abs=0.05) and list(high) == [500, 500]
    assert (mean_intervals(scores, "guaranteed", bounds=Bounds(0, 500)).low < 150).all()


def test_scores_at_a_cap_are_covered():
    generator = np.random.default_rng(0)
    scores = np.where(generator.random((5, 400)) < 0.8, 500, generator.uniform(0, 500, (5, 400)))
    _, low, high = mean_intervals(scores, bounds=Bounds(0, 500))
    assert ((low <= 450) & (high >= 450))[~np.isnan(low)].mean() >= 0.91


@pytest.mark.parametrize("intervals", ["calibrated", "guaranteed", "percentile"])
def test_nothing_in_a_report_leaves_the_bounds(project, intervals):
    grid = grid_of(project, "ppo: {}, a2c: {}", "score_range: [100, 300]", intervals)
    store(grid, "ppo", [500, 500, 500, 500, 350], start=9)
    store(grid, "a2c", [10, 12, 9, 9, 480])
    analysis = analyse(grid)
    for frame in (analysis.summary, analysis.evaluations, analysis.bands):
        assert frame.low.min() >= 0
        assert frame.high.max() <= 500
    assert analysis.summary.auc_low.min() >= 0
    gaps = analysis.aggregates.metric == "optimality_gap"
    for frame in (analysis.aggregates[~gaps], analysis.efficiency):
        assert frame.low.min() >= -0.5
        assert frame.high.max() <= 2
    assert analysis.aggregates.high[gaps].max() <= 1.5
    methods = {"calibrated": ["widened_t"] * 2, "guaranteed": ["dirichlet"] * 2}
    assert analysis.summary.method.tolist() == methods.get(intervals, ["percentile"] * 2)
    assert ("Dirichlet" in ScoreTable(analysis).caption()) == (intervals == "guaranteed")


@pytest.mark.parametrize(
    ("entry", "on_env", "expected"),
    [
        ("", "", (0, 500)),
        ("", "bounds: [8, .inf]", (8, 500)),
        ("wrappers: [{uses: FrameStackObservation, kwargs: {stack_size: 2}}]", "", (0, 500)),
        ("", "kwargs: {max_episode_steps: 900}", UNBOUNDED),
        ("", "wrappers: [{uses: TimeLimit, kwargs: {max_episode_steps: 50}}]", UNBOUNDED),
        ("", "evaluate_on: {x: {id: CartPole-v0}}, scored_by: {variant: x}", (0, 200)),
        ("command: 'echo {seed}'", "", UNBOUNDED),
    ],
)
def test_bounds_are_known_only_for_seedbeds_own_unmodified_envs(project, entry, on_env, expected):
    grid = grid_of(project, f"ppo: {{{entry}}}", on_env)
    assert CellBounds(grid.study.env(ENV), grid.cells[0]).score == expected


def test_an_import_gets_only_declared_bounds(project):
    unbounded = imported(project, a=[500, 500, 350])
    assert unbounded.summary.high[0] > 500
    unsure = imported(project, intervals="guaranteed", a=[500, 500, 350])
    assert unsure.summary.low.isna().all()
    assert unsure.aggregates.low.isna().all()
    assert "needs both ends of the env's `bounds`" in unsure.notices[0]
    capped = imported(project, "bounds: [0, 500]", a=[500, 500.00001, 500])
    assert ScoreTable(capped).rows()[1][1] == "500.0 (all 3 at the cap)"


def test_a_run_outside_declared_bounds_is_an_error_that_names_it(project):
    analysis = imported(project, "bounds: [0, 200]", a=[150, 200.5, 180])
    assert not analysis.is_complete
    assert "a, seed 2 (a.csv): its score is 200.5, outside" in analysis.faults[0]
    grid = grid_of(project, on_env="bounds: [20, 500]")
    store(grid, "ppo", [100] * 5, start=9)
    (fault,) = analyse(grid).faults
    assert "its curve reaches 9, outside the env's bounds [20, 500]; so is seed 2, 3, 4" in fault
    with pytest.raises(SeedbedError, match=r"bounds.*low end must come first"):
        grid_of(project, on_env="bounds: [500, 0]")


def test_a_diverged_run_never_takes_a_good_score(project):
    scores = {"shaky": [500, np.nan, 500, np.nan, np.nan], "steady": [500] * 5}
    analysis = imported(project, **scores)
    assert ScoreTable(analysis).rows()[1][1] == "no mean: 3 of 5 diverged"
    assert analysis.evaluations["mean"].isna().tolist() == [True, False]
    assert set(analysis.aggregates.algorithm) == {"steady"}
    assert analysis.improvement.estimate[0] == pytest.approx(0.2)
    (pair,) = analysis.comparisons.itertuples()
    assert (pair.algorithm, pair.verdict) == ("steady", "undecided")
    assert pair.p == pytest.approx(1 / 6)
    assert "set `score_range` or `bounds`" in analysis.notices[0]
    assert imported(project, "score_range: [0, 500]", **scores).summary["mean"][0] == 200

    grid = grid_of(project)
    store(grid, "ppo", scores["shaky"])
    known = analyse(grid)
    assert known.summary["mean"][0] == known.bands["mean"].iloc[-1] == 200


@pytest.mark.parametrize("seeds", ["8", "{start: 8, add: 8, max: 16}"])
@pytest.mark.parametrize("finished", [[-1450 - 20 * x for x in range(8)], [-1300, -100] * 4])
def test_a_diverged_run_is_never_ahead_of_a_finished_one(project, seeds, finished):
    envs = "{Pendulum-v1: {score_range: [-1200, -150]}}"
    grid = project.study(f"{{seeds: {seeds}, envs: {envs}, algorithms: [ppo, sac]}}").grid()
    store(grid, "ppo", [np.nan] * 16)
    store(grid, "sac", finished * 2, start=-2000)
    analysis = analysed(grid)
    assert set(analysis.runs.query("algorithm == 'ppo'").score) == {min(finished)}
    assert list(analysis.comparisons.algorithm) == ["sac"]
    curves = analysis.bands.pivot(index="step", columns="algorithm", values="mean").dropna()
    assert len(curves) and (curves.ppo <= curves.sac).all()
