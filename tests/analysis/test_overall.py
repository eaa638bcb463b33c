"""The verdict across envs: its table, its words, and the seeds that are added for it."""

from pathlib import Path

import numpy as np
import pytest

from seedbed.analysis.analyse import analyse
from seedbed.analysis.sequential import compare
from seedbed.planning import rounds
from seedbed.planning.too_few_seeds import too_few_seeds
from seedbed.report import findings
from seedbed.report.summary_text import write_summary
from stored_scores import analysed, page_text, store

ENVS = [f"E{number}" for number in range(8)]
UNTIL = "{start: 3, add: 3, max: 12, until: overall}"


def grid_of(project, seeds, labels="ab", more="", envs=ENVS, rest=""):
    entries = ", ".join(f"{x}: {{command: 'echo {x} {{env}} {{seed}}'}}" for x in labels)
    return project.study(
        f"seeds: {seeds}\nsteps: 100\nenvs: {envs}\nalgorithms: {{{entries}{more}}}\n"
        f"statistics: {{resamples: 100{rest}}}"
    ).grid()


def fill(grid, **scores):
    for label, runs in scores.items():
        for env, column in zip(grid.study.envs, runs.T, strict=True):
            store(grid, label, column, env)


def normal(mean, seed, shape=(12, 8)):
    return np.random.default_rng(seed).normal(mean, 1, shape)


def test_the_verdict_is_quotable_and_leads_the_summary_and_the_page(project):
    fill(grid := grid_of(project, 3), a=normal(0, 1), b=normal(2, 2))
    analysis = analyse(grid)
    (row,) = analysis.overall.itertuples()
    assert row[1:6] == ("b", "a", 8, 3, 3) and row.verdict == "better"
    assert row.probability == np.mean(normal(2, 2)[:3, None] > normal(0, 1)[:3])
    assert (analysis.comparisons.verdict == "undecided").all()
    write_summary(analysis, Path())
    lines = Path("summary.txt").read_text().splitlines()
    assert lines[0].startswith(
        f"b is better than a across 8 envs: its probability of improvement is {row.probability:.2f}"
    )
    assert len(lines) <= 24 and sum("All runs of b are ahead" in line for line in lines) == 1
    assert (
        page_text(analysis).partition("Findings")[2].partition("Findings ")[2].startswith(lines[0])
    )


def test_it_says_so_if_the_iqms_point_the_other_way(project):
    grid = grid_of(project, 12, envs={env: {"score_range": [0, 100]} for env in ENVS})
    a = 10 + normal(0, 1) / 10
    fill(grid, a=a, b=np.where(np.arange(8) < 5, a + 1, a - 9))
    assert "IQMs point the other way: b 0.08 against a 0.10" in findings.overall(analyse(grid))[1]


@pytest.mark.parametrize("gap", [0, 0.6, 2])
def test_until_overall_adds_seeds_on_all_envs_as_compare_says(project, gap):
    a, b = normal(gap, 1), normal(0, 2)
    grid = grid_of(project, UNTIL)
    assert list(rounds.chains(grid).values()) == [ENVS]
    fill(grid, a=a, b=b)
    sign, n = compare(a, b, [3, 6, 9, 12])
    assert {len(cell.seeds) for cell in rounds.advance(grid).cells} == {n}
    analysis = analysed(grid)
    assert analysis.overall[["n", "verdict"]].values.tolist() == [
        [n, ["undecided", "better"][sign]]
    ]
    assert not analysis.comparisons.waiting.any() and set(analysis.comparisons.n) == {n}


def test_a_look_waits_for_every_env_and_an_import_has_all_its_runs(project):
    rows = (f"{env},{seed},{x}" for env in ENVS[:6] for seed, x in enumerate(normal(0, 3, 10)))
    project.write("paper.csv", "\n".join(["env,seed,score", *rows]))
    grid = grid_of(project, UNTIL, "a", ", paper: {import: paper.csv}")
    for env in ENVS[:5]:
        store(grid, "a", normal(9, 1, 3), env)
    assert analysed(grid).overall[["verdict", "waiting"]].values.tolist() == [["undecided", True]]
    store(grid, "a", normal(9, 1, 3), ENVS[5])
    found = analysed(grid).overall[["envs", "n", "other_n", "verdict"]]
    assert found.values.tolist() == [[6, 3, 10, "better"]]


def test_until_each_env_has_a_verdict_across_envs_too(project):
    fill(grid := grid_of(project, "{start: 3, add: 3, max: 12}"), a=normal(1, 1), b=normal(0, 2))
    assert analysed(grid).overall.verdict.tolist() == ["better"]


@pytest.mark.parametrize(
    "name", ["ppo[gamma=0.9,learning_rate=0.001]", "ppo[learning_rate=1e-3, gamma=.90]"]
)
def test_the_focus_can_be_one_variant_of_a_sweep(project, name):
    sweep = "ppo: {sweep: {gamma: [0.9, 0.8], learning_rate: [1e-3, 1e-4]}}"
    grid = grid_of(project, 5, "", sweep, ["CartPole-v1"], f", focus: '{name}'")
    full, *others = (variant.label for variant in grid.variants)
    assert grid.tested_pairs([full, *others]) == [(full, other) for other in others]


@pytest.mark.parametrize(
    ("seeds", "labels", "envs", "needed"),
    [
        (3, "ab", 1, {"on a single env": 4}),
        (4, "ab", 1, {}),
        (5, "abcdefg", 5, {"on a single env": 8}),
        (1, "ab", 2, {"on a single env": 5, "across envs": 3}),
        ("{start: 2, add: 1, max: 4}", "ab", 2, {"on a single env": 5}),
        (UNTIL, "ab", 8, {}),
    ],
)
def test_too_few_seeds_are_named_with_the_number_that_would_do(
    project, seeds, labels, envs, needed
):
    said = list(too_few_seeds(grid_of(project, seeds, labels, envs=ENVS[:envs]), {}))
    assert len(said) == len(needed)
    for line, (where, n) in zip(said, needed.items(), strict=True):
        assert where in line and f"at least {n} seeds" in line


def test_a_dry_run_says_it_also_against_an_import(project):
    project.write("paper.csv", "env,seed,score\n" + "".join(f"E0,{x},{x}\n" for x in range(3)))
    grid_of(project, 3, "a", ", paper: {import: paper.csv}", ENVS[:1])
    assert "It takes at least 5 seeds." in project.snakemake("--dry-run")


def test_more_seeds_do_not_help_against_one_published_score_on_few_envs(project):
    project.write("paper.csv", "env,seed,score\nE0,1,5")
    grid = grid_of(project, UNTIL, "a", ", paper: {import: paper.csv}", ENVS[:5])
    (said,) = too_few_seeds(grid, {"paper": dict.fromkeys(ENVS, 1)})
    assert "across envs" in said and "An import has too few runs" in said


def test_a_study_of_one_env_leads_with_that_envs_verdict(project):
    fill(grid := grid_of(project, 8, envs=ENVS[:1]), a=np.c_[[0, 1] * 4], b=np.c_[[0, *[99] * 7]])
    (sentence,) = findings.overall(analyse(grid))
    assert sentence.startswith("b is better than a on E0") and "test of the means" in sentence


def test_a_summary_of_many_algorithms_shows_the_leader_and_what_is_missing(project):
    grid = grid_of(project, UNTIL, "abcdefghijklm", envs=ENVS[:2])
    for gap, label in enumerate("abcdefghijklm"):
        fill(grid, **{label: normal(3 * gap, gap, (2, 2))})
    write_summary(analysed(grid), Path())
    text = Path("summary.txt").read_text()
    assert "cannot be told" not in text and "Incomplete: 52 of 78" in text
    assert [line.split()[0] for line in text.splitlines() if line.startswith("  ")][1] == "m"
