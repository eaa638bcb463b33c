"""Layouts that are easy to misread give the right scores, or none."""

import json

import numpy as np
import pytest
from test_imports import imported, runs_in
from test_published_layouts import case, load, scores

from seedbed.errors import SeedbedError


@pytest.mark.parametrize(
    ("name", "study", "right"),
    [
        ("csv-without-header", "monitor.yaml", [2.5, 3.5]),
        ("tab-aligned-blocks", "blocks.yaml", [30, 60, 90, 120]),
    ],
)
def test_the_second_study_of_a_case(project, name, study, right):
    case(project, name).study((project.folder / study).read_text())
    assert scores(load(project)[0]) == right


def test_glued_rows_are_named_by_their_line(project):
    runs, said = load(case(project, "monitor-glued-row"))
    assert scores(runs) == ["failed"] * 2 and "line 6:" in said and "line 53:" in said


def test_means_of_groups_are_never_runs(project):
    runs, said = load(case(project, "wandb-grouped-chart"))
    assert scores(runs) == ["failed"] and "mean of a group" in said


def test_a_chart_without_groups_is_read(project):
    columns = [f"{run} - r{end}" for run in "ab" for end in ("", "__MIN", "__MAX")]
    text = f"step,{','.join(columns)}\n10,1,1,1,2,2,2"
    found = runs_in(project, text, "{columns: {return: '* - r'}}", "envs: [A]")
    assert [score for *_, score in found] == [1, 2]


def test_a_short_row_among_tabs_is_refused(project):
    with pytest.raises(SeedbedError, match="line 3"):
        runs_in(project, "env\t\tseed\tscore\tnote\nA\t1\t\t5\tx\nA\t\t7\tx\n")


def test_marl_eval_with_several_seeds_and_its_absolute_metrics(project):
    def run(last):
        steps = {f"step_{i}": {"step_count": 10 * i, "return": [last * i]} for i in (2, 10, 1)}
        return steps | {"absolute_metrics": {"return": [999]}}

    project.write(
        "m.json", json.dumps({"smac": {"3m": {"q": {"seed_4": run(1), "seed_9": run(2)}}}})
    )
    runs = imported(project, "m.json").runs
    assert [(x.env, x.seed, x.score) for x in runs] == [("3m", 4, 10), ("3m", 9, 20)]


@pytest.mark.parametrize("shape", [(2, 5), (5, 2), (3, 3)])
def test_an_npz_reads_as_the_same_npy(project, shape):
    values = np.arange(np.prod(shape), dtype=float).reshape(shape)
    np.save("a.npy", values), np.savez("a.npz", returns=values)
    reads = "repeats: runs, step_size: 10"
    npy = imported(project, "a.npy", f"{{{reads}}}", "envs: [A]").runs
    npz = imported(project, "a.npz", f"{{{reads}, columns: {{return: returns}}}}", "envs: [A]").runs
    assert scores(npy) == scores(npz) == list(values[:, -1])


def test_envs_that_differ_in_punctuation_stay_apart_where_both_are_asked_for(project):
    text = "env,seed,score\na-b,1,1\na_b,1,2\nc_d,1,3"
    found = runs_in(project, text, rest="envs: [a-b, a_b, c-d]")
    assert found == [("a-b", 1, 1), ("a_b", 1, 2), ("c-d", 1, 3)]


@pytest.mark.parametrize("steps", [(0, 5000), (0, 100, 5000)])
def test_a_curve_that_is_cut_needs_a_point_near_the_budget(project, steps):
    project.write("t.csv", "env,seed,step,return\n" + "".join(f"A,1,{x},{x}\n" for x in steps))
    (run,) = imported(project, "t.csv", rest="steps: 1000").runs
    assert run.score is None and "5,000" in run.reason
