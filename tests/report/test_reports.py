"""From imported runs to tables, figures and the page."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from seedbed.analysis.analyse import analyse
from seedbed.report.building import report_so_far
from seedbed.report.figures.layout import make_figure
from seedbed.report.figures.learning_curves import LearningCurves
from seedbed.report.tables.scores import ScoreTable
from seedbed.report.tables.writing import write_tables
from stored_scores import page_text

HOSTILE = ["a_b & 50%", "=HYPERLINK(1)", "$x$ <script>alert(1)</script>", "[a|b] \\c{ #~^", "_λ*"]


def analysis_of(project, files, rest=""):
    """`files` maps each label to the text of its table."""
    entries = []
    for index, (label, text) in enumerate(files.items()):
        project.write(f"{index}.csv", text)
        entries.append(f"'{label}': {{import: {index}.csv}}")
    study = f"statistics: {{resamples: 500}}\nalgorithms: {{{', '.join(entries)}}}\n{rest}"
    return analyse(project.study(study).grid())


def scores(**by_env):
    rows = (f"{env},{seed},{x}" for env, xs in by_env.items() for seed, x in enumerate(xs))
    return "\n".join(["env,seed,score", *rows])


def curve_table(*runs, env="A"):
    rows = (f"{env},{seed},{x},{y}" for seed, points in enumerate(runs) for x, y in points)
    return "\n".join(["env,seed,step,return", *rows])


def test_episodes_are_not_counted_as_runs(project):
    runs = [[(100, value), (100, value + 2)] for value in (1, 5, 12)]
    copied = [[point for point in run for _ in range(100)] for run in runs]
    summary = analysis_of(project, {"a": curve_table(*runs), "b": curve_table(*copied)}).summary
    assert summary.n.tolist() == [3, 3]
    once, often = summary[["mean", "low", "high"]].to_numpy()
    assert once == pytest.approx(often)
    assert once[0] == 7


@pytest.mark.parametrize("measure", ["eval", "train"])
def test_curves_logged_at_different_steps_aggregate_to_the_same_line(project, measure):
    ends = {7: 994, 11: 946, 50: 1000}
    runs = [[(x, x) for x in range(gap, end + 1, gap)] for gap, end in ends.items()]
    analysis = analysis_of(project, {"a": curve_table(*runs)}, f"score: {measure}")
    bands = analysis.bands
    assert bands["mean"].to_numpy() == pytest.approx(bands.step.to_numpy(), abs=0.5)
    assert bands.step.max() == 1000
    assert set(bands.n[bands.step.between(50, 930)]) == {3}
    assert bands.n[bands.step > 946].max() == 2
    area = analysis.summary.iloc[0]
    assert area.auc == pytest.approx((area.auc_from + area.auc_to) / 2, abs=0.5)


def test_a_run_that_diverged_early_leaves_the_others_areas_alone(project):
    rise = [(x, min(x, 400)) for x in range(100, 1001, 100)]
    broken = [(100, 100), (200, "inf")]
    files = {"a": curve_table(rise, rise), "b": curve_table(rise, broken)}
    summary = analysis_of(project, files, "steps: 1000\nenvs: {A: {score_range: [0, 1]}}").summary
    assert summary.diverged.tolist() == [0, 1]
    assert summary.auc[0] == pytest.approx((3 * 250 + 6 * 400) / 9)


def test_a_run_that_started_over_counts_once(project):
    run = [(100, 1), (200, 2), (300, 3), (100, 10), (200, 20), (300, 30), (400, 40)]
    analysis = analysis_of(project, {"a": curve_table(run)})
    assert analysis.summary.n.tolist() == [1]
    assert analysis.curves["return"].tolist() == [10, 20, 30, 40]
    assert "start over" in analysis.notices[0]


def test_a_crashed_run_is_not_averaged_in(project):
    runs = [[(500, 30), (1000, 60)], [(500, 20), (1000, 62)], [(300, 22)]]
    analysis = analysis_of(project, {"a": curve_table(*runs)}, "steps: 1000")
    assert analysis.runs.status.tolist() == ["completed", "completed", "failed"]
    assert analysis.summary[["n", "planned", "mean"]].to_numpy().tolist() == [[2, 3, 61]]
    assert "2 of 3" in ScoreTable(analysis).caption()


def test_an_absent_cell_says_missing_and_stays_out_of_the_aggregates(project):
    files = {"a": scores(A=[-267, -260], B=[1, 2]), "b": scores(B=[3, 5])}
    analysis = analysis_of(project, files)
    assert ScoreTable(analysis).rows()[1][2] == "missing"
    assert np.isnan(analysis.summary["mean"][2])
    assert set(analysis.aggregates.env_names) == {"B"}
    assert "not all algorithms have results on A" in page_text(analysis)


def test_with_a_score_range_an_added_algorithm_moves_nobody_else(project):
    files, rival = {"a": scores(A=[10, 20, 40], B=[1, 2, 4])}, scores(A=[90, 99], B=[-5, 0])
    ranges = "envs: {A: {score_range: [0, 100]}, B: {score_range: [-10, 10]}}"
    alone = analysis_of(project, files, ranges).aggregates
    beside = analysis_of(project, {"rival": rival} | files, ranges).aggregates
    pd.testing.assert_frame_equal(alone, beside[4:].reset_index(drop=True))
    assert alone.estimate[1] == pytest.approx((0.7 / 3 + 3.7 / 6) / 2)
    unranged = analysis_of(project, files)
    assert set(unranged.aggregates.normalisation) == {"study_range"}
    assert "No score_range" in unranged.normalisation


@pytest.mark.parametrize(
    ("ranges", "floor"),
    [
        ("envs: {A: {score_range: [-9, 99]}}", -9),
        ("envs: {A: {score_range: [1, 99], bounds: [-9, 99]}}", 1),
        ("envs: {A: {score_range: [-20, 99], bounds: [-9, 99]}}", -9),
        ("envs: {A: {bounds: [-3, null]}}", -3),
    ],
)
def test_a_diverged_run_stays_in_at_the_low_end(project, ranges, floor):
    runs = [[(1, 5), (2, 10), (3, 20)], [(1, 50), (2, "nan"), (3, "nan")]]
    analysis = analysis_of(project, {"a": curve_table(*runs), "b": scores(A=[2, 3])}, ranges)
    assert analysis.runs.score.tolist()[:2] == [20, floor]
    assert analysis.summary[["n", "diverged"]].to_numpy().tolist() == [[2, 1], [2, 0]]
    assert analysis.bands["mean"].tolist() == [27.5, (10 + floor) / 2, (20 + floor) / 2]
    assert any("1 diverged" in cell for row in ScoreTable(analysis).rows() for cell in row)


def test_ties_and_single_seeds_are_flagged(project):
    table = scores(A=[500, 500, 500], B=[500, 500, 420], C=[7], D=[1, 2, 4])
    analysis = analysis_of(project, {"a": table})
    cells = [row[1] for row in ScoreTable(analysis).rows()[1:]]
    assert cells[0] == "500.0 (all 3 equal)"
    assert "no interval" in cells[2]
    # Student's t would end at 6.128.
    assert cells[3] == "2.333 [-1.461, 7.506] (n = 3)"
    write_tables(analysis, project.reports)
    assert " ".join(project.table("summary")) == (
        "algorithm env n mean low high measure method planned diverged note "
        "auc auc_low auc_high auc_from auc_to"
    )


def test_efficiency_ends_at_the_final_iqm_on_envs_with_different_budgets(project):
    def runs(end):
        return [[(end * k // 20, seed + k * seed) for k in range(1, 21)] for seed in (1, 2, 5)]

    table = curve_table(*runs(1000)) + curve_table(*runs(333_333), env="B").partition("return")[2]
    analysis = analysis_of(project, {"a": table})
    assert analysis.efficiency.fraction.max() == 1
    assert analysis.efficiency.estimate.iloc[-1] == pytest.approx(analysis.aggregates.estimate[0])


def curves_of(project, *runs):
    """The figure's footnote, the corners of its band, and the panel's limits."""
    analysis = analysis_of(project, {"a": curve_table(*(enumerate(run, 1) for run in runs))})
    figure = make_figure(LearningCurves(analysis))
    (panel,) = figure.axes
    corners = np.concatenate([path.vertices for path in panel.collections[0].get_paths()])
    return " ".join(figure.texts[0].get_text().split()), corners, panel.get_ylim()


def test_an_interval_between_two_ties_is_drawn(project):
    note, corners, _ = curves_of(project, [0, 49, 100], [0, 50, 100], [0, 51, 100])
    half = 4.302653 / 3**0.5
    expected = np.array([(1, 0), (2, 50 - half), (2, 50 + half), (3, 100)])
    assert np.unique(corners, axis=0) == pytest.approx(expected)
    assert "A band closes" in note
    assert "beyond" not in note


def test_a_band_that_the_panel_cuts_off_is_said_to_be(project):
    note, corners, (_, top) = curves_of(project, [0, 10], [4, 20])
    assert corners[:, 1].max() > top
    assert "beyond their panel" in note
    assert "closes" not in note


@pytest.fixture
def hostile_report(project):
    table = curve_table(*([(1, seed), (2, -seed * 3)] for seed in range(3)), env="@env_$1$")
    grid = analysis_of(project, dict.fromkeys(HOSTILE, table)).grid
    report_so_far(grid, project.reports)
    return project.reports


def test_labels_stay_text_everywhere(hostile_report):
    page = (hostile_report / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    for path in hostile_report.glob("*.csv"):
        cells = {cell for row in csv.reader(io.StringIO(path.read_text())) for cell in row}
        assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))], path
    summary = pd.read_csv(hostile_report / "summary.csv")
    assert summary.algorithm.tolist() == [HOSTILE[0], "'" + HOSTILE[1], *HOSTILE[2:]]
    assert (summary["mean"] == -3).all()

    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse((hostile_report / "summary.md").read_text())
    assert set(HOSTILE) <= {t.children[0].content for t in tokens if len(t.children or []) == 1}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_table_compiles_and_figures_show_labels_literally(hostile_report):
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{summary}"
    (hostile_report / "paper.tex").write_text(paper + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=hostile_report, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "n = 3 seeds, with a 95\\% widened t" in (hostile_report / "summary.tex").read_text()
    if shutil.which("pdftotext"):
        figure = hostile_report / "figures" / "learning_curves.pdf"
        text = subprocess.check_output(["pdftotext", figure, "-"], text=True)
        assert all(label in text for label in [*HOSTILE, "@env_$1$"])


def test_one_seed_still_draws_and_a_second_build_is_identical(project):
    grid = analysis_of(project, {"a": curve_table([(1, 1), (2, 3)]), "b": scores(A=[1, 4, 6])}).grid
    builds = []
    for _ in range(2):
        report_so_far(grid, project.reports)
        builds.append({p: p.read_bytes() for p in project.reports.rglob("*") if p.is_file()})
    assert builds[0] == builds[1]
    assert (project.reports / "report.html").read_text().count("<img") >= 5


@pytest.mark.slow(forks=True)
@pytest.mark.parametrize("more", ["", "report: {tables: {t: {kind: hyperparameters}}}"])
def test_a_report_while_every_algorithm_is_still_tuning(project, more):
    entries = "{ppo: {tune: auto}, a2c: {tune: auto}}"
    project.study(
        f"seeds: {{start: 5, max: 30}}\nenvs: [CartPole-v1]\nalgorithms: {entries}\n{more}"
    )
    assert "No run has a score yet" in project.seedbed("report", "--configfile", "study.yaml")
