"""Estimators and intervals, as pure functions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from seedbed.analysis import curves
from seedbed.analysis.cells import padded
from seedbed.statistics import significance
from seedbed.statistics.aggregate_scores import aggregate
from seedbed.statistics.intervals import mean_intervals
from seedbed.statistics.run_distributions import performance_profile, probability_of_improvement

METHODS = pytest.mark.parametrize("method", ["calibrated", "percentile"])
shapes = given(runs=st.integers(1, 9), envs=st.integers(1, 7), seed=st.integers(0, 99))


def skewed(runs, envs, seed=0):
    return np.random.default_rng(seed).lognormal(size=(runs, envs))


def estimates(scores):
    return {name: found.estimate for name, found in aggregate(scores, resamples=100).items()}


@shapes
def test_aggregates_equal_their_definitions(runs, envs, seed):
    scores = skewed(runs, envs, seed)
    assert estimates(scores) == pytest.approx(
        {
            "iqm": stats.trim_mean(scores, 0.25, axis=None),
            "mean": scores.mean(),
            "median": np.median(scores.mean(axis=0)),
            "optimality_gap": 1 - np.minimum(scores, 1).mean(),
        }
    )


def test_an_env_with_more_seeds_does_not_count_for_more():
    few, other = np.array([0.1, 0.2, 0.4, 3.0]), np.array([0.5, 0.7, 0.8, 0.9])
    assert estimates(padded([np.repeat(few, 3), other])) == pytest.approx(
        estimates(padded([few, other]))
    )


@METHODS
def test_intervals_are_seeded_and_blind_to_the_order_of_runs(method):
    scores = skewed(5, 4)
    assert aggregate(scores, method, 500) == aggregate(scores[::-1], method, 500)


@METHODS
def test_seeds_are_resampled_and_envs_are_not(method):
    iqm = aggregate(np.array([[0.0, 100, 200, 300, 400]]).T, method, 2000)["iqm"]
    assert iqm.high - iqm.low > 200
    steady = np.arange(0, 500, 100) + np.array([[0], [0.1], [0.2]])
    mean = aggregate(steady, method, 2000)["mean"]
    assert 0 < mean.high - mean.low < 1


@METHODS
@pytest.mark.parametrize("scores", [[[3.0]], [[0.1], [0.1], [0.1]], [[1.0, 2.0], [3.0, np.nan]]])
def test_one_seed_or_no_spread_gives_no_interval_rather_than_zero_width(method, scores):
    found = [*aggregate(np.array(scores), method, 200).values()]
    assert np.isnan([(interval.low, interval.high) for interval in found]).all()
    assert np.isnan(mean_intervals(np.array(scores), method).low[-1])


@pytest.mark.parametrize(
    "estimator",
    [
        aggregate,
        mean_intervals,
        lambda scores, method: performance_profile(scores, np.array([1.0]), method),
        lambda scores, method: probability_of_improvement(scores, scores, method),
    ],
)
@pytest.mark.parametrize(
    ("method", "hint"),
    [
        ("Calibrated", "Did you mean 'calibrated'"),
        ("percentil", "Did you mean 'percentile'"),
        ("bca", "Valid here: calibrated, percentile"),
        (None, "Valid here: calibrated, percentile"),
    ],
)
def test_an_unknown_method_is_refused(estimator, method, hint):
    with pytest.raises(ValueError, match=hint):
        estimator(skewed(3, 2), method)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (["IQM"], "unknown metric 'IQM'. Did you mean 'iqm'"),
        (["mean", "optimality gap"], "Did you mean 'optimality_gap'"),
        ("iqm", "a list of names"),
        ([], "a list of names"),
    ],
)
def test_an_unknown_metric_is_refused(metrics, message):
    with pytest.raises(ValueError, match=message):
        aggregate(skewed(3, 2), metrics=metrics)


def test_a_metric_is_the_same_alone_as_among_the_others():
    for name, interval in aggregate(skewed(5, 3), resamples=200).items():
        alone = aggregate(skewed(5, 3), resamples=200, metrics=[name])
        assert alone == {name: pytest.approx(interval)}


def test_one_envs_interval_is_students_t_widened_on_the_side_of_the_skew():
    scores = padded([skewed(3, 1)[:, 0], -skewed(7, 1, 1)[:, 0]])
    _, low, high = mean_intervals(scores)
    for env, column in enumerate([scores[:3, 0], scores[:, 1]]):
        n, error, z = len(column), stats.sem(column), stats.norm.ppf(0.975)
        shift = stats.skew(column, bias=False) * (2 * z**2 + 1) / (3 * n**0.5) * error
        ends = stats.t.interval(0.95, n - 1, column.mean(), error)
        expected = ends[0] + min(shift, 0), ends[1] + max(shift, 0)
        assert (low[env], high[env]) == pytest.approx(expected)


def test_percentile_intervals_are_those_of_scipys_stratified_bootstrap():
    scores = skewed(6, 4)

    def iqm(*columns, axis):
        return stats.trim_mean(np.concatenate(columns, axis), 0.25, axis)

    options = {"method": "percentile", "n_resamples": 50_000, "rng": 1}
    expected = stats.bootstrap(tuple(scores.T), iqm, **options).confidence_interval
    assert aggregate(scores, "percentile")["iqm"][1:] == pytest.approx(tuple(expected), rel=0.02)
    expected = stats.bootstrap((scores[:, 0],), np.mean, **options).confidence_interval
    found = mean_intervals(scores, "percentile", 50_000)
    assert (found.low[0], found.high[0]) == pytest.approx(tuple(expected), rel=0.03)


@pytest.mark.parametrize("envs", [1, 5])
def test_the_default_holds_at_three_seeds_where_the_percentile_bootstrap_does_not(envs):
    trials = np.random.default_rng(0).normal(size=(600, 3, envs))
    covered = {
        method: np.mean(
            [
                (found := aggregate(scores, method, 400, ["iqm"])["iqm"]).low < 0 < found.high
                for scores in trials
            ]
        )
        for method in ("calibrated", "percentile")
    }
    assert covered["percentile"] < 0.9 < 0.93 <= covered["calibrated"] < 0.99


@METHODS
def test_profiles_count_runs_above_each_threshold(method):
    scores = padded([np.array([0.0, 1, 2, 3]), np.array([1.0, 5])])
    estimate, low, high = performance_profile(scores, np.array([-1, 0.5, 1, 4, 9]), method)
    assert estimate == pytest.approx([1, 0.875, 0.5, 0.25, 0])
    assert (low[1:4] <= estimate[1:4]).all() and (estimate[1:4] <= high[1:4]).all()


@shapes
def test_probability_of_improvement_is_mann_whitneys(runs, envs, seed):
    x, y = skewed(runs, envs, seed).round(), skewed(runs + 2, envs, seed + 1).round()
    expected = stats.mannwhitneyu(x, y).statistic.mean() / (runs * (runs + 2))
    forward, backward = probability_of_improvement(x, y), probability_of_improvement(y, x)
    assert forward.estimate == pytest.approx(expected)
    assert forward.low == pytest.approx(1 - backward.high, nan_ok=True)


def test_three_wins_out_of_three_are_not_certainty():
    chance = probability_of_improvement(np.array([[4.0], [5], [6]]), np.array([[1.0], [2], [3]]))
    assert chance.low < 0.5 < chance.estimate == chance.high == 1


def test_holms_correction():
    adjusted = significance.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)


@pytest.mark.parametrize(("effect", "seeds"), [(1.0, 17), (0.5, 64), (0.2, 394), (0.001, None)])
def test_seeds_needed_match_the_textbook_power_table(effect, seeds):
    x = np.array([-1.0, 0, 1])
    assert significance.seeds_needed(x, x + effect) == seeds


def test_smoothing_leaves_a_line_and_its_ends_alone():
    steps = np.arange(9.0)
    assert curves.smoothed(curves.Curve(steps, 2 * steps, steps), 5).returns == pytest.approx(
        2 * steps
    )
    zigzag = curves.smoothed(curves.Curve(steps, 3 * (steps % 2), steps), 3).returns
    assert zigzag.tolist() == [0, 1, 2, 1, 2, 1, 2, 1, 0]
