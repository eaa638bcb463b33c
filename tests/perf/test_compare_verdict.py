"""The verdict, from timings that are given rather than measured."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from seedbed.errors import SeedbedError
from seedbed.perf.compare import wording
from seedbed.perf.compare.model import Comparison, Pair, Settings, Timing
from seedbed.perf.compare.verdict import as_time, compare_pairs, notices

BEFORE = np.array([10.2, 9.8, 11.5, 10.1, 9.6, 10.9])
NOISE = np.array([1.01, 0.98, 1.0, 1.02, 0.995, 0.99])


def timing(wall_s, **fields):
    plain = {"cpu_s": wall_s, "throughput": 1000 / wall_s, "steps": 1000}
    return Timing(wall_s=wall_s, **plain | {"scores": [1.0], "bits": ["x"]} | fields)


def paired(baseline, candidate):
    sides = (
        [x if isinstance(x, Timing) else timing(x) for x in side] for side in (baseline, candidate)
    )
    return [
        Pair(seeds=[seed], first="baseline", baseline=one, candidate=other)
        for seed, (one, other) in enumerate(zip(*sides, strict=True))
    ]


def test_the_interval_is_the_paired_t_interval_of_logarithms():
    after = BEFORE * NOISE * 1.05
    result = compare_pairs(paired(BEFORE, after))
    expected = np.exp(stats.ttest_rel(np.log(after), np.log(BEFORE)).confidence_interval())
    wall = result.ratios["wall"]
    assert (wall.low, wall.high) == pytest.approx(expected)
    assert wall.estimate == pytest.approx(stats.gmean(after / BEFORE))
    # The seeds differ by far more than 5%, so only the pairing can show it.
    assert stats.ttest_ind(after, BEFORE).pvalue > 0.2
    assert (result.verdict, result.more_pairs) == ("slower", None)


def test_an_unknown_metric_is_refused():
    pairs = paired(BEFORE, BEFORE * NOISE)
    with pytest.raises(ValueError, match="Did you mean 'throughput'"):
        compare_pairs(pairs, "Throughput")
    with pytest.raises(ValueError, match="Did you mean 'throughput'"):
        as_time(compare_pairs(pairs).ratios["throughput"], "Throughput")


@pytest.mark.parametrize("metric", ["wall", "cpu", "throughput"])
def test_swapping_the_variants_swaps_the_verdict(metric):
    slow = BEFORE * NOISE * 1.1
    forth, back = (
        compare_pairs(paired(BEFORE, slow), metric),
        compare_pairs(paired(slow, BEFORE), metric),
    )
    assert (forth.verdict, back.verdict) == ("slower", "faster")
    assert forth.ratios[metric].low == pytest.approx(1 / back.ratios[metric].high)


@pytest.mark.parametrize("metric", ["wall", "throughput"])
@pytest.mark.parametrize(
    ("factors", "gate"),
    [
        (NOISE * 1.10, "failed"),
        (NOISE * 1.045, "inconclusive"),
        (NOISE**15 * 1.10, "inconclusive"),
        (NOISE * 1.03, "passed"),
        (NOISE * 0.8, "passed"),
    ],
)
def test_the_gate_fails_only_on_a_clear_slowdown_past_its_limit(metric, factors, gate):
    assert compare_pairs(paired(BEFORE, BEFORE * factors), metric, 0.05).gate == gate


def outcome(pairs, limit):
    settings = Settings(baseline="a", candidate="b", env="E", steps=1000, fail_if_slower=limit)
    comparison = Comparison(settings=settings, hardware="", pairs=pairs)
    return wording.as_text(comparison, compare_pairs(pairs, "wall", limit)).splitlines()[-1]


@pytest.mark.parametrize(
    ("share", "gate"), [(0.99, "Gate failed: 9.9% slower"), (0.9, "Gate passed")]
)
def test_taking_fewer_steps_does_not_pass_for_speed(share, gate):
    short = [timing(x, steps=900, throughput=900 / x) for x in BEFORE * NOISE * share]
    said = outcome(paired(BEFORE, short), 0.05)
    assert "It took fewer steps" in said
    assert gate in said


def test_a_candidate_that_alone_diverges_does_not_pass():
    fast = [timing(x, diverged=int(i < 2)) for i, x in enumerate(BEFORE * NOISE * 0.8)]
    said = outcome(paired(BEFORE, fast), 0.05)
    assert "It diverged in 2 runs, the baseline in 0. Gate not failed" in said


def test_equal_variants_are_called_different_at_the_nominal_rate():
    generator = np.random.default_rng(0)
    timings = np.exp(0.05 * generator.standard_t(3, (600, 2, 6)))
    alarms = sum(compare_pairs(paired(*both)).verdict != "cannot tell" for both in timings)
    low, high = stats.binom.interval(0.999, 600, 0.05)
    assert low <= alarms <= high


def test_the_pairs_asked_for_give_80_percent_power():
    factors = NOISE**3 * 1.02
    result, logs = compare_pairs(paired(BEFORE, BEFORE * factors)), np.log(factors)
    assert result.verdict == "cannot tell"
    assert result.detectable == pytest.approx(stats.gmean(factors) - 1)
    shape = (4000, len(BEFORE) + result.more_pairs)
    repeats = np.random.default_rng(0).normal(logs.mean(), logs.std(ddof=1), shape)
    assert (stats.ttest_1samp(repeats, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(
        0.8, abs=0.03
    )


def test_ratios_without_any_spread_give_no_verdict():
    result = compare_pairs(paired([0.01] * 3, [0.02] * 3), limit=0.05)
    assert (result.verdict, result.gate) == ("cannot tell", "inconclusive")
    assert result.ratios["wall"].low is None


def test_a_run_that_diverges_early_does_not_count_as_fast():
    after = [*BEFORE[:4] * NOISE[:4], *[timing(0.5, diverged=1, scores=[None], bits=["y"])] * 2]
    pairs = paired(BEFORE, after)
    result = compare_pairs(pairs)
    assert (result.verdict, result.ratios["wall"].n) == ("cannot tell", 4)
    assert (result.learning.identical, result.learning.score.n) == (False, 4)
    assert "0 runs of the baseline and 2 of the candidate" in next(notices(pairs))
    with pytest.raises(SeedbedError, match="diverged in 2 of 3 pairs"):
        compare_pairs(pairs[3:])


def test_less_work_is_pointed_out():
    pairs = paired(BEFORE, [timing(seconds, steps=900) for seconds in BEFORE * NOISE])
    assert "1,000 steps and the candidate 900" in next(notices(pairs))


def test_the_score_difference_is_paired_by_seed():
    before, after = [100.0, 300.0, 200.0], [110.0, 305.0, 230.0]
    sides = ([timing(1 + x, scores=[x], bits=[str(x)]) for x in side] for side in (before, after))
    score = compare_pairs(paired(*sides)).learning.score
    expected = stats.ttest_rel(after, before).confidence_interval()
    assert (score.estimate, score.low, score.high) == pytest.approx((15, *expected))


def test_a_timer_that_only_one_side_has_accounts_for_the_difference():
    before = [timing(s, timers={"sample/env_step": s}) for s in BEFORE]
    after = [
        timing(s * x + x, timers={"sample/env_step": s * x, "learn/compute_grads/new": x})
        for s, x in zip(BEFORE, NOISE, strict=True)
    ]
    new, old = compare_pairs(paired(before, after)).timers
    assert (new.phase, new.differs, old.differs) == ("gradients", True, False)
    assert new.estimate == pytest.approx(NOISE.mean())


def test_labels_stay_text_in_markdown():
    pairs = paired(BEFORE, BEFORE * NOISE)
    settings = Settings(baseline="<b>*a*|", candidate="ppo@main", env="E", steps=1)
    comparison = Comparison(settings=settings, hardware="", pairs=pairs)
    markdown = wording.as_markdown(comparison, compare_pairs(pairs))
    assert r"\<b\>\*a\*\|" in markdown
    assert "@main" not in markdown
    assert markdown.startswith("**Cannot tell; about ")


def recorded(name):
    """The pairs of a real comparison, of variants that benchmarks/comparing/ holds."""
    content = (Path(__file__).parent / "recorded" / f"{name}.json").read_text()
    return [Pair(**pair) for pair in json.loads(content)]


def test_a_recorded_gain_is_found_in_start_up_and_not_in_training():
    pairs = recorded("shorter_startup")
    result = compare_pairs(pairs)
    assert (result.verdict, result.learning.identical) == ("faster", True)
    assert (result.timers[0].phase, result.timers[0].differs) == ("start-up", True)
    assert compare_pairs(pairs, "throughput").verdict == "cannot tell"


def test_recorded_noise_that_hides_a_slowdown_does_not_pass_the_gate():
    result = compare_pairs(recorded("noisy_planted"), "throughput", 0.05)
    assert (result.verdict, result.gate) == ("cannot tell", "inconclusive")
    assert result.ratios["throughput"].low < 1 / 1.1 < result.ratios["throughput"].high


def test_a_recorded_planted_slowdown_is_found_in_its_phase():
    result = compare_pairs(recorded("planted"), "throughput", 0.05)
    assert (result.verdict, result.gate) == ("slower", "failed")
    assert [change.timer for change in result.timers if change.differs] == ["learn/compute_grads"]


def outstanding(pairs):
    return {x.timer: x.against_others for x in compare_pairs(pairs).timers if x.against_others}


@pytest.mark.parametrize("name", ["planted", "noisy_planted", "slow_gradients"])
def test_the_slowed_timer_alone_stands_out_however_the_machine_drifted(name):
    assert list(outstanding(recorded(name))) == ["learn/compute_grads"]


def test_a_phase_that_is_a_tenth_slower_is_measured_as_that():
    ratio = outstanding(recorded("slow_gradients"))["learn/compute_grads"]
    assert 1.05 < ratio.low < 1.1 < ratio.high < 1.15


def test_a_machine_that_slows_all_timers_makes_none_stand_out():
    generator = np.random.default_rng(0)

    def side(slowness):
        speeds = slowness * np.exp(0.2 * generator.standard_normal((8, 1)))
        seconds = speeds * np.exp(0.03 * generator.standard_normal((8, 6))) * np.arange(1, 7)
        return [timing(row.sum(), timers=dict(zip("abcdef", row, strict=True))) for row in seconds]

    alarms = sum(bool(outstanding(paired(side(1), side(1.3)))) for _ in range(200))
    assert alarms <= stats.binom.ppf(0.999, 200, 0.05)


@pytest.mark.parametrize("factor", [1.1, 2, 0.5])
@pytest.mark.parametrize("changed", ["efgh", "defgh"])
def test_only_the_changed_timers_are_blamed_even_if_they_are_most(factor, changed):
    generator, names = np.random.default_rng(0), "abcdefgh"

    def side(factor):
        work = np.array([factor if name in changed else 1 for name in names])
        speeds = np.exp(0.03 * generator.standard_normal((10, 1)))
        seconds = work * speeds * np.exp(0.01 * generator.standard_normal((10, 8)))
        return [timing(row.sum(), timers=dict(zip(names, row, strict=True))) for row in seconds]

    found = outstanding(paired(side(1), side(factor)))
    assert {name: x.estimate for name, x in found.items()} == pytest.approx(
        dict.fromkeys(changed, factor), rel=0.02
    )
