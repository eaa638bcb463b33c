"""Which seeds are added, and the verdicts that the report draws from the same looks."""

import numpy as np
import pytest

from seedbed.analysis.analyse import analyse
from seedbed.analysis.sequential import compare, run_scores, seeds_wanted
from seedbed.errors import SeedbedError
from seedbed.report import findings
from seedbed.statistics.spending import nominal_level
from stored_scores import analysed, page_text, run_of, store, table

ENV = "CartPole-v1"
LOOKS = [5, 10, 15, 20]
NOISE = np.tile([-2.0, 1, 0, 2, -1], 4)


def grid_of(project, labels="abc", rest="", envs=f"[{ENV}]", more=()):
    entries = [f"{x}: {{uses: ppo, steps: {1000 + i}}}" for i, x in enumerate(labels)]
    return project.study(
        f"seeds: {{start: 5, add: 5, max: 20}}\nenvs: {envs}\n"
        f"algorithms: {{{', '.join([*entries, *more])}}}\n{rest or 'statistics: {resamples: 100}'}"
    ).grid()


def wanted(grid):
    return {label: n for (label, _), n in seeds_wanted(grid, [ENV]).items()}


def test_seeds_go_only_to_open_comparisons_one_look_at_a_time(project):
    grid = grid_of(project)
    assert wanted(grid) == {"a": 5, "b": 5, "c": 5}
    store(grid, "a", 400 + NOISE[:10])
    store(grid, "b", 100 + NOISE[:10])
    store(grid, "c", 100 + NOISE[:4])
    assert wanted(grid) == {"a": 5, "b": 5, "c": 5}
    store(grid, "c", 100 + NOISE)
    assert wanted(grid) == {"a": 10, "b": 15, "c": 15}
    store(grid, "b", 100 + NOISE)
    assert wanted(grid) == {"a": 10, "b": 20, "c": 20}


def test_a_failed_run_holds_up_its_look_and_later_seeds_do_not_stand_in(project):
    grid = grid_of(project, "ab")
    for label in "ab":
        store(grid, label, 100 + NOISE)
    run = run_of(grid, "b", 7)
    run.metrics_path.unlink()
    run.fail("out of memory")
    assert wanted(grid) == {"a": 10, "b": 10}
    store(grid, "b", [np.nan], first_seed=2)
    found = run_scores(grid, grid.cells[1], [1, 2, 7, 21])
    assert [(x.status, x.score, x.reason) for x in found] == [
        ("completed", 98, ""),
        ("diverged", None, "a loss, an action or a return became NaN or infinite at step 500"),
        ("failed", None, "out of memory"),
        ("missing", None, ""),
    ]


def rows(analysis, *columns):
    return analysis.comparisons[["algorithm", "other", *columns]].to_numpy().tolist()


def test_the_workflow_the_report_and_compare_stop_at_the_same_look(project):
    grid, generator, stops = grid_of(project, "ab"), np.random.default_rng(0), set()
    for gap in (0, 8, -12, 30):
        a, b = generator.normal(200 + gap, 10, 20), generator.normal(200, 10, 20)
        store(grid, "a", a)
        store(grid, "b", b)
        sign, n = compare(a, b, LOOKS)
        assert wanted(grid) == {"a": n, "b": n}
        ((ahead, _, verdict, used),) = rows(analysed(grid), "verdict", "n")
        assert (used, verdict == "better") == (n, bool(sign))
        assert not sign or ahead == "ab"[sign < 0]
        stops.add(n)
    assert len(stops) > 2


def test_a_verdict_stands_when_its_cells_go_on_for_another_comparison(project):
    grid = grid_of(project)
    store(grid, "a", np.r_[110 + NOISE[:10], 30 + NOISE[:10]])
    store(grid, "b", 100 + NOISE)
    store(grid, "c", 85 + 30 * NOISE)
    analysis = analysed(grid)
    assert analysis.summary.n.tolist() == [20, 20, 20]
    assert rows(analysis, "verdict", "n", "look") == [
        ["b", "c", "undecided", 20, 4],
        ["a", "b", "better", 10, 2],
        ["c", "a", "undecided", 20, 4],
    ]
    assert analysis.comparisons.difference[1] == pytest.approx(10)
    # 15 + t(19.04) * sqrt((1800 + 2) / 19)
    assert analysis.comparisons.ruled_out[0] == pytest.approx(35.38, abs=0.01)
    limits = " ".join(findings.limits(analysis))
    assert "raising it afterwards" in limits
    assert "can miss one that strikes up to 26% of runs" in limits


def test_a_gap_that_coin_tosses_would_give_too_often_waits_for_more_seeds(project):
    grid = grid_of(project, "abcde")
    for label, mean in zip("abcde", (400, 20, 20, 20, 20), strict=True):
        store(grid, label, mean + NOISE[:5])
    assert wanted(grid)["a"] == 10


def test_an_incomplete_look_decides_nothing(project):
    grid = grid_of(project)
    store(grid, "a", 400 + NOISE[:5])
    store(grid, "b", 100 + NOISE[:5])
    store(grid, "c", 100 + NOISE[:4])
    waiting = analysed(grid).comparisons
    assert (waiting.verdict == "undecided").all()
    assert waiting.waiting.all()
    assert waiting.p.isna().all()
    store(grid, "a", 400 + NOISE[:10])
    store(grid, "b", np.r_[100 + NOISE[:10], [300] * 4])
    store(grid, "c", 100 + NOISE[:15])
    analysis = analysed(grid)
    assert rows(analysis, "verdict", "n", "waiting") == [
        ["a", "b", "better", 10, False],
        ["a", "c", "better", 10, False],
        ["b", "c", "undecided", 10, True],
    ]
    assert "undecided, runs missing" in page_text(analysis)


def test_each_env_has_its_share_of_alpha_whatever_became_of_the_others(project):
    grid = grid_of(project, "ab", envs=f"[{ENV}, CartPole-v0]")
    store(grid, "a", 105 + NOISE, ENV)
    store(grid, "b", 100 + NOISE, ENV)
    assert compare(105 + NOISE, 100 + NOISE, LOOKS) == (1, 5)
    assert wanted(grid) == {"a": 10, "b": 10}
    grid.cells[1].seeds = []
    analysis = analysed(grid)
    assert rows(analysis, "env", "verdict", "n") == [["a", "b", ENV, "better", 10]]
    untuned = analysis.runs.query("algorithm == 'a' and env == 'CartPole-v0'")
    assert untuned.seed.tolist() == [1, 2, 3, 4, 5]
    assert set(untuned.status + ": " + untuned.reason) == {"missing: its tuning is not finished"}


def test_two_algorithms_at_the_cap_go_on_to_max_and_tie(project):
    grid = grid_of(project, "ab")
    for label in "ab":
        store(grid, label, [500] * 20)
    analysis = analysed(grid)
    assert rows(analysis, "verdict", "n") == [["a", "b", "tie", 20]]
    assert analysis.comparisons.ruled_out[0] == pytest.approx(500 * (1 - 0.025**0.05), rel=1e-3)


def test_imports_keep_their_runs_and_other_cells_stay_out(project):
    project.write("near.csv", table(ENV, [90, 100, 111]))
    project.write("far.csv", table(ENV, 10 + NOISE[:7]))
    more = ["near: {import: near.csv}", "far: {import: far.csv}", "sac: {}"]
    grid = grid_of(project, "a", more=[*more, "twin: {uses: ppo, steps: 1000}"])
    store(grid, "a", 100 + NOISE)
    assert wanted(grid) == {"a": 20, "twin": 20}
    found = {(a, b): rest for a, b, *rest in rows(analysed(grid), "verdict", "n", "other_n")}
    assert found == {
        ("near", "a"): ["undecided", 3, 20],
        ("near", "twin"): ["undecided", 3, 20],
        ("near", "far"): ["better", 3, 7],
        ("a", "far"): ["better", 10, 7],
        ("twin", "far"): ["better", 10, 7],
    }


def test_a_command_that_diverged_is_compared_by_ranks(project):
    more = [f"{x}: {{command: 'echo {x} {{seed}} {{env}}'}}" for x in "ab"]
    grid = grid_of(project, "", more=more)
    store(grid, "a", [500, np.nan, np.nan, np.nan, np.nan] * 4)
    store(grid, "b", [500] * 20)
    analysis = analysed(grid)
    assert rows(analysis, "verdict", "test", "n") == [["b", "a", "better", "rank_sum", 10]]
    assert analysis.summary.note.tolist() == [
        "no mean: 8 of 10 diverged",
        "all 10 equal",
    ]


def test_a_focus_leaves_the_other_pairs_untested(project):
    grid = grid_of(project, rest="statistics: {focus: b, resamples: 100}")
    for label, mean in zip("abc", (100, 50, 100), strict=True):
        store(grid, label, mean + NOISE)
    assert wanted(grid) == {"a": 10, "b": 10, "c": 10}
    level = nominal_level(LOOKS, 1, 0.05 / 2)
    assert rows(analysed(grid), "p_needed") == [["a", "b", level], ["c", "b", level]]


def test_a_focus_lightens_the_correction_of_fixed_seeds(project):
    def analysis_with(focus):
        text = f"envs: [{ENV}]\nstatistics: {{resamples: 100, focus: {focus}}}\nalgorithms:\n"
        grid = project.study(
            text + "  a2c: {}\n  ppo: {sweep: {gamma: [0.9, 0.8, 0.7, 0.6]}}"
        ).grid()
        for cell, mean in zip(grid.cells, (105, 100, 100, 100, 100), strict=True):
            store(grid, cell.label, mean + NOISE[:5])
        return analyse(grid)

    assert analysis_with("null").comparisons.verdict.tolist() == ["undecided"] * 10
    for focus in ("a2c", "ppo"):
        pairs = analysis_with(focus).comparisons
        assert pairs.verdict.tolist() == ["better"] * 4
        assert pairs.p_holm.tolist() == pytest.approx(4 * pairs.p)
    with pytest.raises(SeedbedError, match=r"statistics\.focus: 'pop' .* Did you mean 'ppo'"):
        analysis_with("pop")
