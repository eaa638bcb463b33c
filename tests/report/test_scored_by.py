"""What the report makes of metrics, variants and references, for each kind of run."""

import sys

import numpy as np
import pytest

from measured_envs import STUDY, finished, run_jobs, study, values
from seedbed.analysis.analyse import analyse
from seedbed.analysis.sequential import run_scores, seeds_wanted
from seedbed.log import RunLog
from seedbed.report.figures.base import plot_of
from seedbed.report.figures.layout import make_figure
from seedbed.report.figures.registry import figures_of
from seedbed.report.tables.scores import ScoreTable
from seedbed.report.tables.writing import write_tables
from workspace import CHECKOUT

COST = "metrics: {cost: {reduce: sum}, mark: {}}"
SCRIPT = f"""
import os, sys
sys.path.insert(0, "{CHECKOUT}/workflow/seedbed")
from log import RunLog

log, seed = RunLog(), int(os.environ["SEEDBED_SEED"])
for step in (100, 200):
    log.evaluation(step, [500, 700])
    if sys.argv[1] == "yes":
        log.metric(step, "cost", [seed, seed + step])
"""


def with_entries(*entries):
    return STUDY.replace("algorithms:\n", "algorithms:\n" + "".join(f"  {x}\n" for x in entries))


def command(project, logs):
    project.write("script.py", SCRIPT)
    return f"{logs}-cost: {{command: '{sys.executable} -S script.py {logs} {{seed}}'}}"


def figure(analysis, name):
    (entry,) = [entry for entry in figures_of(analysis.grid) if entry.name == name]
    return make_figure(plot_of(entry, analysis))


def test_every_statistic_and_label_is_of_the_scored_metric(project):
    lines = [COST, "scored_by: {metric: mark}", "references: {oracle: 5}"]
    analysis = finished(study(project, *lines, text=with_entries("a2c: {}")))
    marks = values(analysis, "mark")
    assert analysis.runs.score.tolist() == marks
    assert analysis.summary["mean"].tolist() == pytest.approx([np.mean(marks)] * 2)
    assert analysis.bands["mean"].iloc[-1] == pytest.approx(np.mean(marks))
    assert analysis.summary.auc.between(0, 1).all()
    assert "oracle" not in set(analysis.runs.algorithm)
    assert analysis.curves.query("measure == 'eval' and step == 200")["return"].tolist() == values(
        analysis
    )
    assert "Score: mark at the last evaluation" in ScoreTable(analysis).caption()
    for entry in figures_of(analysis.grid):
        if entry.name in ("final_scores", "aggregates", "probability_of_improvement"):
            assert "Score: mark" in plot_of(entry, analysis).caption()
    (curves,), (finals,) = (figure(analysis, x).axes for x in ("learning_curves", "final_scores"))
    assert (curves.get_ylabel(), finals.get_xlabel()) == ("Evaluation mark", "mark")
    assert curves.get_ylim()[1] > 5 < finals.get_xlim()[1]
    panels = {panel.get_ylabel(): panel for panel in figure(analysis, "evaluations").axes}
    lines = {name: [x.get_ydata()[0] for x in panel.lines] for name, panel in panels.items()}
    assert lines == {"return": [], "cost": [], "mark": [5]}
    assert finals.figure.legends[0].texts[0].get_text() == "oracle (reference)"
    assert set(analysis.losses.loss[analysis.losses.uses == "ppo"]) >= {"value_loss"}
    write_tables(analysis, project.reports)
    assert project.table("summary").metric.tolist() == ["mark", "mark"]
    assert " ".join(project.table("evaluations")).startswith(
        "algorithm env variant metric n mean low high method"
    )


def test_a_score_on_another_env_borrows_no_curve_and_no_scripts_return(project):
    project.write("paper.csv", "env,seed,score\nTask,1,900\nTask,2,nan\n")
    text = with_entries(command(project, "yes"), "paper: {import: paper.csv}")
    lines = [COST, "evaluate_on: {dear: {kwargs: {price: 2}}}"]
    grid = study(project, *lines, "scored_by: {metric: cost, variant: dear}", text=text)
    assert "yes-cost gets no score on Task" in grid.notices[0]
    analysis = finished(grid)
    assert analysis.summary.note.tolist()[:2] == ["not applicable"] * 2
    assert analysis.runs.score.dropna().tolist() == [24, 24]
    assert analysis.bands.empty
    assert analysis.summary.auc.isna().all()
    assert analysis.is_complete
    assert values(analysis)[:3] == [600, 600, 900]


def test_a_script_is_scored_by_what_it_logged_and_never_by_its_return(project):
    project.write("paper.csv", "env,seed,score\nTask,1,900\n")
    text = with_entries(
        command(project, "yes"), command(project, "no"), "paper: {import: paper.csv}"
    )
    analysis = finished(study(project, COST, "scored_by: {metric: cost}", text=text))
    runs = analysis.runs.set_index("algorithm")
    assert runs.score["yes-cost"].tolist() == [101, 102]
    assert analysis.bands.query("algorithm == 'yes-cost'")["mean"].tolist() == [51.5, 101.5]
    assert runs.status["no-cost"].tolist() == ["failed"] * 2
    assert analysis.faults == [
        "no-cost is scored by cost on Task, but it did not log cost with RunLog.metric."
    ]
    assert runs.status["paper"] == "not_applicable"
    assert runs.score[["no-cost", "paper"]].isna().all()


def test_an_imported_log_has_its_metrics_and_its_returns_apart(project):
    for seed, last in enumerate([0.5, float("nan"), None, 0.25]):
        log = RunLog(f"logs/{seed}")
        for step, success in ((100, 9), (200, 9), (100, 0), (200, last)):
            if last is not None:
                log.metric(step, "loss_rate", [success])
                log.metric(step, "loss_rate", iter([success]))
        log.evaluation(200, [7])
    text = "algorithms: {a: {import: 'logs/{seed}'}}\nenvs: {A: {scored_by: {metric: loss_rate}}}"
    analysis = analyse(project.study(text).grid())
    assert analysis.runs.status.tolist() == ["completed", "failed", "failed", "completed"]
    assert analysis.runs.score.dropna().tolist() == [0.5, 0.25]
    assert analysis.bands["mean"].tolist() == [0, 0.375]
    assert values(analysis) == [7] * 4
    assert analysis.curves["return"].tolist() == [7] * 4


def test_a_diverged_run_is_at_the_low_end_of_the_score_and_left_out_of_the_rest(project):
    lines = [COST, "evaluate_on: {more: {episodes: 4}}", "score_range: [-1, 20]"]
    text = with_entries("wild: {uses: ppo, params: {learning_rate: 1e30, num_steps: 8}}")
    grid = study(project, *lines, "scored_by: {metric: cost, variant: more}", text=text)
    assert run_jobs(grid)
    analysis = analyse(grid)
    assert analysis.runs.status.tolist() == ["diverged"] * 2 + ["completed"] * 2
    assert analysis.runs.score.tolist() == [-1, -1, 12, 12]
    wild = analysis.evaluations.query("algorithm == 'wild'")
    assert wild["mean"].dropna().tolist() == [-1]
    assert set(wild.note[wild.n == 0]) == {"diverged"}
    assert analysis.is_complete


def test_bounds_describe_the_scored_metric_on_the_scored_env(project):
    variants = "evaluate_on: {more: {episodes: 4}, dear: {kwargs: {price: 5}}}"
    lines = [COST, variants, "scored_by: {metric: cost}", "bounds: [0, 12]"]
    analysis = finished(study(project, *lines))
    assert analysis.is_complete
    rows = analysis.evaluations.set_index(["variant", "metric"])
    assert rows.index[rows.note == "all 2 at the cap"].tolist() == [("", "cost"), ("more", "cost")]
    assert rows["mean"]["dear", "cost"] == 60
    assert [x.score for x in run_scores(analysis.grid, analysis.grid.cells[0])] == [12, 12]


def test_a_look_waits_for_the_evaluation_that_it_is_scored_by(project):
    text = with_entries("a2c: {}").replace("seeds: 2", "seeds: {start: 2, add: 1, max: 3}")
    finished(study(project, text=text))
    lines = [COST, "evaluate_on: {dear: {kwargs: {price: 5}}}"]
    grid = study(project, *lines, "scored_by: {metric: cost, variant: dear}", text=text)
    assert set(seeds_wanted(grid, ["Task"]).values()) == {2}
    finished(grid)
    assert set(seeds_wanted(grid, ["Task"]).values()) == {3}
