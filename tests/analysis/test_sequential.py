"""The stopping rule, against published levels and by simulation."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from seedbed.analysis.sequential import compare
from seedbed.statistics.significance import Sample, difference_test, welch_p
from seedbed.statistics.spending import decide, nominal_level

LOOKS = [5, 10, 15, 20]


@pytest.mark.parametrize("looks", [LOOKS, [2, 3, 50, 51], list(range(5, 105))])
def test_each_look_spends_its_share_of_alpha(looks):
    steps = np.sqrt(np.diff([0, *looks]))
    z = (np.random.default_rng(0).normal(size=(50_000, len(looks))) * steps).cumsum(axis=1)
    limits = [stats.norm.isf(nominal_level(looks, k, 0.05) / 2) for k in range(len(looks))]
    stopped = np.maximum.accumulate(abs(z) / np.sqrt(looks) > limits, axis=1)
    assert stopped.mean(axis=0) == pytest.approx(0.05 * np.array(looks) / looks[-1], abs=0.003)


def test_a_decided_comparison_hands_its_alpha_on():
    p = np.array([[0.001, 0.02, 0.06], [0.02, 0.02, 0.02]])
    is_open, levels = decide(p, np.ones(p.shape, bool), [5], 0, 0.05)
    assert is_open.tolist() == [[False, False, True], [True, True, True]]
    assert levels[0] == pytest.approx([0.05 / 3, 0.05 / 2, 0.05])


def test_false_verdicts_stay_at_five_percent_over_looks_and_pairs():
    scores = np.random.default_rng(0).normal(size=(5_000, 3, 20))
    is_open = np.ones((5_000, 3), bool)
    for look, n in enumerate(LOOKS):
        p = welch_p(scores[:, [0, 0, 1], :n], scores[:, [1, 2, 2], :n])
        is_open, _ = decide(p, is_open, LOOKS, look, 0.05)
    assert 0.03 < (~is_open).any(axis=1).mean() < 0.055


def test_compare_uses_the_first_seeds_and_stops_where_the_scores_do():
    noise = np.tile([-2.0, 1, 0, 2, -1], 4)
    assert compare(np.r_[noise[:5] + 9, noise[5:] - 99], noise, LOOKS) == (1, 5)
    assert compare(list(noise), list(noise + 2), LOOKS) == (-1, 10)
    assert compare(noise, noise + 2, np.array(LOOKS), alpha=0.001) == (-1, 20)
    assert compare([500] * 20, [500] * 20, LOOKS) == (0, 20)
    assert compare(noise[:12], noise, LOOKS) == (0, 10)
    assert compare([np.nan] * 20, noise, LOOKS) == (-1, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *((([1, 2], [1, 2], looks), "rising whole") for looks in ([], [1, 2], [2, 2], [2.5])),
        (([1, 2], [1, 2], [2], 5), "between 0 and 1"),
        (([1, 2], [1, 2], [5]), "needs 5 scores"),
        (([[1, 2]], [1, 2], [2]), "flat lists"),
    ],
)
def test_compare_refuses_what_it_cannot_replay(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(*arguments)


def test_diverged_runs_without_a_floor_rank_last():
    x, y = np.array([9, np.nan, np.nan, 3, np.nan]), np.array([3.0, 9, 4, 5, 1, 9])
    ranks = stats.rankdata(np.nan_to_num(np.r_[x, y])) - 6
    exact = 2 * np.mean([sum(own) <= ranks[:5].sum() for own in combinations(ranks, 5)])
    assert difference_test(Sample(x), Sample(y)) == (-1, pytest.approx(exact))
    x, y = np.tile(x, 10), np.tile(y, 10)
    large = stats.mannwhitneyu(np.nan_to_num(x), y).pvalue
    assert difference_test(Sample(y), Sample(x)) == (1, pytest.approx(large, rel=0.5))
