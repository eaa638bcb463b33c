"""Logs that could be read to a wrong score: each is read rightly, refused, or remarked upon."""

import math

import pytest
from test_imports import write_events

from seedbed.analysis.analyse import analyse
from seedbed.commands.workspace import Workspace
from seedbed.log import RunLog
from seedbed.report.tables.writing import as_csv
from seedbed.study.reads import Reads

NAN = math.nan
CURVE = "env,seed,step,return"


def report(project, source="t.csv", rest="", reads="{}"):
    entry = f"algorithms: {{a: {{import: '{source}', reads: {reads}}}}}"
    return analyse(project.study(f"{entry}\nstatistics: {{resamples: 200}}\n{rest}").grid())


def of_table(project, header, rows, **options):
    project.write("t.csv", "\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return report(project, **options)


def results(analysis):
    """Each run's score or, if it did not complete, its status."""
    runs = analysis.runs.itertuples()
    return [run.score if run.status == "completed" else run.status for run in runs]


def said(analysis):
    return " ".join([*analysis.notices, *analysis.faults, *analysis.runs.reason])


def test_empty_rows_after_a_crash_are_not_progress(project):
    rows = [("A", s, t, t if s == 1 or t <= 10 else "") for s in (1, 2) for t in range(1, 101)]
    assert results(of_table(project, CURVE, rows)) == [100, "failed"]


def test_a_score_from_early_in_a_run_that_went_on_is_pointed_out(project):
    rows = [("A", 1, t, t if t <= 30 else "", 60) for t in range(1, 101)]
    analysis = of_table(project, CURVE + ",fps", rows)
    assert results(analysis) == [30]
    assert "its score is from about 30% of its steps" in said(analysis)


def test_the_cut_keeps_an_evaluation_just_past_the_budget(project):
    rows = [("A", 1, 0, 20), ("A", 1, 100_352, 400), ("A", 1, 200_704, 500)]
    assert results(of_table(project, CURVE, rows, rest="steps: 100000")) == [400]


def test_a_cut_that_leaves_no_evaluation_fails_that_run(project):
    rows = [("A", 1, 50, 1, "train"), ("A", 1, 200, 2, "eval")]
    analysis = of_table(project, CURVE + ",measure", rows, rest="steps: 100")
    (reason,) = analysis.runs.reason
    assert "no eval return near the study's 100 steps. The nearest are at 200" in reason


def test_running_means_are_not_silently_averaged_again(project):
    rows = [("A", 1, t, t) for t in range(1, 21)]
    assert "reads.averaged" in said(of_table(project, CURVE, rows, rest="score: train"))
    settled = report(project, rest="score: train", reads="{averaged: true}")
    assert results(settled) == [20]
    assert "reads.averaged" not in said(settled)


def test_seedbeds_own_curves_import_as_means(project):
    first = of_table(project, CURVE, [("A", 1, t, t) for t in range(1, 5001)], rest="score: train")
    project.write("curves.csv", as_csv(first.curves))
    assert results(report(project, "curves.csv", "score: train")) == results(first) == [4950.5]


@pytest.mark.parametrize(
    ("column", "found", "remark"),
    [
        ("trial", [100, 900], None),
        ("method", [], "several algorithms"),
        ("repeat", [500], "rows that differ in 'repeat' are read as one run"),
        ("episode", [500], None),
    ],
)
def test_rows_that_another_column_tells_apart(project, column, found, remark):
    rows = [("A", k, t, value) for t in (1, 2, 3) for k, value in enumerate((100, 900))]
    analysis = of_table(project, f"env,{column},step,return", rows)
    assert results(analysis) == found
    assert remark in said(analysis) if remark else column not in said(analysis)


def test_scores_of_the_plain_env_do_not_land_on_a_changed_one(project):
    envs = "envs: {low: {id: Pendulum-v1, kwargs: {g: 2}}, normal: {id: Pendulum-v1}}"
    analysis = of_table(project, "env,seed,score", [("Pendulum-v1", 1, -150)], rest=envs)
    assert results(analysis) == ["missing", -150]


@pytest.mark.parametrize(
    ("returns", "losses", "expected"),
    [
        ([NAN, 2] * 4, [[1, NAN] * 4], 2),
        ([2] * 8, [[1] * 8, [NAN] * 8], 2),
        ([2] * 8, [[NAN] * 8], "diverged"),
        ([2] * 8, [[1] * 7 + [NAN]], "diverged"),
        ([2] * 8, [[1, math.inf] + [1] * 6], "diverged"),
        ([2, NAN, 2] + [NAN] * 5, [], "diverged"),
    ],
)
def test_nan_is_divergence_only_if_it_comes_to_stay(project, returns, losses, expected):
    header = CURVE + "".join(f",loss_{number}" for number in range(len(losses)))
    rows = [("A", 1, t, *row) for t, row in enumerate(zip(returns, *losses, strict=True))]
    assert results(of_table(project, header, rows)) == [expected]


def test_any_nan_in_seedbeds_own_log_is_divergence(project):
    log = RunLog("logs/A/1")
    log.evaluation(50, [1, 2])
    log.evaluation(100, [NAN, NAN, 300])
    assert results(report(project, "logs/{env}/{seed}")) == ["diverged"]


@pytest.mark.parametrize("header", [CURVE, "env,seed,note,score"])
def test_a_status_column_is_obeyed(project, header):
    rows = [("A", i, 9, 5, status) for i, status in enumerate(["done", "Killed", "diverged"])]
    assert results(of_table(project, header + ",status", rows)) == [5, "failed", "diverged"]


def test_seeds_that_would_be_rounded_into_one_are_refused(project):
    rows = [("A", 1234567890123456789 + seed, 1) for seed in (0, 1)]
    analysis = of_table(project, "env,seed,score", rows)
    assert "above the limit" in analysis.faults[0]
    assert analysis.completeness.startswith("Incomplete")


def test_a_report_with_an_unreadable_import_says_so_and_fails(project):
    of_table(project, "env,seed,score", [("A", 1, "oops")])
    assert "'oops'" in project.seedbed("report", "--configfile", "study.yaml", ok=False)


def test_a_tensorboard_log_that_starts_over_in_one_file(project):
    write_events("logs/A/1", [("eval/mean_reward", t, x) for x in (10, 500) for t in range(1, 11)])
    analysis = report(project, "logs/{env}/{seed}")
    assert results(analysis) == [500]
    assert "its steps start over" in said(analysis)


@pytest.mark.parametrize("damage", [b"\xff" * 8, None], ids=["overwritten", "cut off"])
@pytest.mark.parametrize(("share", "expected"), [(0.955, 95), (0.5, "failed"), (0, "failed")])
def test_a_damaged_event_file_is_named(project, damage, share, expected):
    write_events("logs/A/1", [("eval/mean_reward", t, t) for t in range(1, 101)])
    assert "damaged" not in said(report(project, "logs/{env}/{seed}"))
    (path,) = (project.folder / "logs/A/1").iterdir()
    content = path.read_bytes()
    at = int(share * len(content)) + 1
    path.write_bytes(content[:at] + (damage + content[at + 8 :] if damage else b""))
    analysis = report(project, "logs/{env}/{seed}", "steps: 100")
    assert results(analysis) == [expected]
    assert f"{path.name} is damaged or cut off" in said(analysis)


def test_tensorboard_folders_of_one_name_are_not_one_run(project):
    for seed in (1, 2):
        write_events(f"logs/A/seed{seed}/PPO_1", [("eval/mean_reward", 10, seed)])
    assert "logged in several folders" in said(report(project, "logs/{env}"))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("0", "1", 255),
        ("train", "Eval", 10),
        ("Retrieval", "eval", 10),
        ("train", "test", "failed"),
        ("20240101", "20240102", "failed"),
    ],
)
def test_only_the_monitors_of_one_vectorised_env_are_merged(project, first, second, expected):
    for name, value in ((first, 10), (second, 500)):
        project.write(f"logs/A/1/{name}.monitor.csv", f"#{{}}\nr,l,t\n{value},100,1\n")
    assert results(report(project, "logs/{env}/{seed}", "score: train")) == [expected]


@pytest.mark.parametrize("envs", ["", "envs: {pong: {id: ALE/Pong-v5}}"])
def test_a_pattern_takes_whole_seeds_and_whole_env_ids(project, envs):
    for seed in (1, 11, 20):
        project.write(f"logs/ALE/Pong-v5/ppo2_seed{seed}/log.csv", f"step,return\n10,{seed}\n")
    analysis = report(project, "logs/{env}/*{seed}", envs, reads="{counts: decisions}")
    assert analysis.runs.seed.tolist() == results(analysis) == [1, 11, 20]


@pytest.mark.parametrize("inner", ["A-v1.csv", "A-v1/log.csv"])
def test_what_lies_inside_a_runs_folder_is_not_taken_for_an_env(project, inner):
    project.write(f"logs/A-v1/{inner}", "step,return\n10,1\n")
    assert report(project, "logs/{env}").runs.env.tolist() == ["A-v1"]


@pytest.mark.parametrize(
    ("added", "kept"), [("30,3\n", "10,1\n20,2\n30,3\n"), ("10,7\n20,8\n", "10,7\n20,8\n")]
)
def test_a_longer_rerun_keeps_its_rows_and_an_appended_one_only_its_own(project, added, kept):
    earlier = project.write("log.csv", "step,return\n10,1\n20,2\n").read_text()
    private = Workspace(project.folder / "results/runs/work", Reads(), project.folder / "results")
    private.build()
    (private.cwd / "log.csv").write_text(earlier + added)
    private.keep_only_new()
    assert (private.cwd / "log.csv").read_text() == "step,return\n" + kept


def test_doubts_about_a_commands_log_reach_the_report(project):
    rows = "".join(f"{t},{x}\n" for x in (1, 9) for t in (50, 100))
    project.write("x.py", f"open('log.csv', 'w').write('step,return\\n' + {rows!r})")
    project.study("{seeds: 1, steps: 100, envs: [A], algorithms: {x: {command: python x.py}}}")
    project.call(project.job())
    assert "x, seed 1 on A: its steps start over" in said(analyse(project.grid()))


def test_unequal_budgets_and_a_diverged_run_without_a_score_are_pointed_out(project):
    project.write("a.csv", f"{CURVE}\nA,1,100,500\nA,2,10,1\nA,2,20,nan\n")
    project.write("b.csv", f"{CURVE}\nA,1,1000,450\n")
    analysis = analyse(project.study("algorithms: {a: {import: a.csv}, b: {import: b.csv}}").grid())
    assert "different numbers of steps on A (a 100, b 1,000)" in said(analysis)
    assert "a has no mean and no curve on A" in said(analysis)
    assert "set `score_range` or `bounds`" in said(analysis)
