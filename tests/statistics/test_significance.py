"""The tests on one env and across envs, against enumeration and by simulation."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from seedbed.analysis.sequential import compare
from seedbed.statistics import permutations, smallest_p
from seedbed.statistics.significance import (
    Sample,
    across_envs_test,
    brunner_munzel,
    difference_test,
)

few_scores = st.lists(st.sampled_from([0, 1, 1.5, 7.3, 500]), min_size=2, max_size=4).map(np.array)


def splits(x, y):
    pooled = np.r_[x, y]
    return [
        (pooled[[*own]], np.delete(pooled, own)) for own in combinations(range(len(pooled)), len(x))
    ]


def enumerated_p(statistics):
    """The first is the observed one, and their mean is 0."""
    statistics = np.array(statistics) * (1 if statistics[0] >= 0 else -1)
    near, far = (np.mean(x >= statistics[0] - 1e-9) for x in (statistics, -statistics))
    return min(1, near + max(near, far))


def across(x, y):
    return across_envs_test([(Sample(a), Sample(b)) for a, b in zip(x.T, y.T, strict=True)])


@given(few_scores, few_scores)
def test_on_one_env_no_p_is_below_the_exact_one(x, y):
    exact = enumerated_p([a.mean() - b.mean() for a, b in splits(x, y)])
    assert permutations.of_means(x, y) == pytest.approx(exact)
    assert difference_test(Sample(x), Sample(y))[1] >= exact - 1e-12


@given(st.lists(st.tuples(few_scores, few_scores), min_size=1, max_size=2))
def test_across_envs_the_exact_p_gives_each_env_equal_weight(envs):
    wins = [[np.sign(a[:, None] - b).mean() for a, b in splits(x, y)] for x, y in envs]
    assert permutations.of_ranks(envs) == pytest.approx(
        enumerated_p(list(map(sum, product(*wins))))
    )


@pytest.mark.parametrize("runs", [(20, 20), (3, 80), (150, 150)])
def test_many_runs_get_about_the_p_of_random_permutations(runs):
    generator = np.random.default_rng(0)
    x, y = generator.exponential(1.3, runs[0]), generator.exponential(1, runs[1])
    drawn = generator.permuted(np.tile(np.r_[x, y], (20_000, 1)), axis=1)
    differences = drawn[:, : len(x)].mean(axis=1) - drawn[:, len(x) :].mean(axis=1)
    expected = enumerated_p([x.mean() - y.mean(), *differences])
    assert permutations.of_means(x, y) == pytest.approx(expected, rel=0.1, abs=0.003)


def test_welchs_test_decides_where_it_is_the_stricter():
    x, y = np.array([30.0, 90, 400]), np.arange(10.0)
    assert permutations.of_means(x, y) == pytest.approx(smallest_p([(3, 10)]))
    expected = stats.ttest_ind(x, y, equal_var=False).pvalue
    assert difference_test(Sample(x), Sample(y)) == (1, pytest.approx(expected))
    assert np.isnan(difference_test(Sample(x[:1]), Sample(y))[1])


def test_on_one_env_and_many_runs_it_is_brunner_and_munzels():
    x, y = np.random.default_rng(0).normal([[0.3], [0]], [[3], [1]], (2, 200))
    assert brunner_munzel([(x, y)])[1] == pytest.approx(stats.brunnermunzel(x, y).pvalue, rel=0.01)


def test_across_envs_needs_no_normalisation_and_ranks_diverged_runs_last():
    x, y = np.random.default_rng(0).normal([[[0.8]], [[0]]], 1, (2, 3, 26))
    sign, p = across(x, y)
    assert sign == 1 and p < 0.01
    scales = 10.0 ** np.arange(26)
    assert across(np.exp(x) * scales, np.exp(y) * scales) == (1, pytest.approx(p))
    assert across(y, x) == (-1, pytest.approx(p))
    x[0] = -99
    lowest = across(x, y)
    x[0] = np.nan
    assert across(x, y) == lowest
    assert across(np.ones((3, 4)), np.ones((3, 4))) == (0, 1)


@pytest.mark.parametrize("envs", [2, 6])
def test_three_noisy_seeds_against_ten_steady_ones_hold_five_percent(envs):
    generator = np.random.default_rng(0)
    studies = (generator.normal(0, [[8]] * 3 + [[1]] * 10, (13, envs)) for _ in range(400))
    assert np.mean([across(runs[:3], runs[3:])[1] <= 0.05 for runs in studies]) < 0.065


def test_runs_that_succeed_or_fail_give_no_verdict_at_three_seeds():
    assert compare([400, 401, 402], [20, 21, 22], [3]) == (0, 3)


def test_compare_replays_the_rule_across_envs():
    noise = np.tile([[-1.0], [0], [1]], (4, 8))
    assert compare(noise + 1.5, noise, [3, 6, 9, 12]) == (1, 3)
    assert compare(noise, noise + 0.5, [3, 6, 9, 12]) == (-1, 6)
    assert compare(noise, noise, [3, 6, 9, 12]) == (0, 12)
    with pytest.raises(ValueError, match="same envs"):
        compare(noise, noise[:, :3], [3])
