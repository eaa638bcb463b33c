"""Named figures and tables, display names, and the tables for an appendix."""

import re
import shutil
import subprocess
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from matplotlib import font_manager
from test_figures import stored_study
from test_reports import analysis_of, curve_table, scores

from seedbed.analysis.analyse import analyse
from seedbed.errors import SeedbedError
from seedbed.report import building, paper
from seedbed.report.checking import check_report
from seedbed.report.figures import layout, theme
from seedbed.report.figures.registry import figures_of
from seedbed.report.figures.styles import Styles, drawn
from seedbed.report.markup import BETTER, WORSE, Best, latex_text, markdown_text, plain_text
from seedbed.report.names import Name, Names, joined
from seedbed.report.outputs import ReportFiles
from seedbed.report.selection import Selection
from seedbed.report.tables import hyperparameters
from seedbed.report.tables.scores import ScoreTable, aggregates_table
from seedbed.report.tables.writing import write_tables
from seedbed.study.builtin import BUILTIN
from seedbed.study.report import NamedFigure, NamedTable

CURVES = curve_table(*([(1, seed), (2, 3 * seed)] for seed in range(3)))
THREE = {
    "a": scores(A=[10, 11, 12], B=[0, 1, 2], C=[1, 2]),
    "b": scores(A=[9, 10, 11], B=[50, 51, 52], C=[8, 9]),
    "c": scores(A=[0, 1, 2], B=[20, 21, 22]),
}


def bold(rows):
    header, *body = rows
    cells = ((row[0], name, x) for row in body for name, x in zip(header, row, strict=True))
    return {f"{down}/{across}" for down, across, text in cells if isinstance(text, Best)}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.skipif(not shutil.which("pdfinfo"), reason="poppler-utils is not installed")
def test_a_paper_compiles_from_figures_of_the_exact_width_without_type_3_fonts(project):
    style = (
        "\ufefffont.family: STIXGeneral\r\npdf.fonttype: 3\nsavefig.bbox: tight\ntext.usetex: True"
    )
    project.write("s.mplstyle", style)
    report = r"""report:
      names: {a: 'PPO & co, $\lambda = 0.8$ for \$5'}
      style: s.mplstyle
      figures: {f_1: {kind: learning_curves, width: 8.5cm, formats: [pdf, svg], caption: 5% $x_}}
      tables: {t1: {digits: 1}, t2: {kind: hyperparameters}, t3: {kind: aggregates}}"""
    labels = ["a", "$b$ \\c{", "long name for a baseline"]
    analysis = analysis_of(project, dict.fromkeys(labels, CURVES), report)
    assert "text.usetex" in check_report(analysis.grid)[0]
    paper.write_named(analysis, project.reports)
    written = {path for path in project.reports.rglob("*") if path.is_file()}
    assert written == {project.folder / path for path in ReportFiles.of(analysis.grid).named}

    def run(*command):
        return subprocess.check_output(command, cwd=project.reports, text=True)

    width = re.search(r"Page size: +([\d.]+)", run("pdfinfo", "figures/f_1.pdf"))[1]
    assert float(width) == pytest.approx(8.5 / 2.54 * 72, abs=0.01)
    fonts, picture = run("pdffonts", "figures/f_1.pdf"), run("pdftotext", "figures/f_1.pdf", "-")
    assert "STIXGeneral" in fonts
    assert "Type 3" not in fonts
    assert all(text in picture for text in ("λ", "for $5", "$b$ \\c{"))
    assert "seeds" not in picture
    (project.reports / "p.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\begin{figure}"
        r"\includegraphics{figures/f_1.pdf}\input{figures/f_1.tex}\end{figure}"
        r"\input{tables/t1}\input{tables/t2}\input{tables/t3}\end{document}"
    )
    run("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "p.tex")
    labels = re.findall(r"newlabel\{(.*?)\}", (project.reports / "p.aux").read_text())
    assert sorted(labels) == ["fig:f_1", "tab:t1", "tab:t2", "tab:t3"]
    assert "long name for a baseline" in " ".join(run("pdftotext", "p.pdf", "-").split())
    assert not re.search(r"\bong name", run("pdftotext", "p.pdf", "-"))
    caption = (project.reports / "figures" / "f_1.tex").read_text()
    assert r"5\% \$x\_. Mean of n = 3 seeds with 95\% widened t" in caption


def test_a_figure_shows_the_chosen_in_their_order_at_the_font_size(project):
    analysis = analyse(stored_study(project, "[ppo, a2c, dqn]"))
    request = NamedFigure(
        kind="learning_curves", algorithms=["dqn", "ppo"], envs=["Acrobot-v1", "CartPole-v1"]
    )
    plot = paper.plot_of(figures_of(analysis.grid)[0], Selection(analysis, request, ""))
    with matplotlib.rc_context(theme.for_paper("ggplot", 7)):
        figure = layout.make_paper_figure(plot, request, "f")
        shown = [x for x in figure.findobj(matplotlib.text.Text) if x.get_text()]
        assert {text.get_fontsize() for text in shown} == {7}
        narrow = NamedFigure(kind="learning_curves", width=1, height=1, columns=2)
        with pytest.raises(SeedbedError, match=r"figures\.f: its labels leave no room"):
            layout.make_paper_figure(plot, narrow, "f")
    assert [text.get_text() for text in figure.legends[0].texts] == ["dqn", "ppo"]
    assert [panel.get_title() for panel in figure.axes] == request.envs
    colours = Styles(analysis).colours
    assert [x.get_color() for x in figure.axes[0].lines] == [colours["dqn"], colours["ppo"]]


def test_pooled_numbers_are_of_the_chosen_envs_on_the_scale_of_the_whole_study(project):
    analysis = analysis_of(project, THREE)
    assert analysis.shared_envs == ["A", "B"]
    chosen = Selection(analysis, NamedTable(algorithms=["b", "a"], envs=["C", "A"]), "")
    means = chosen.aggregates.query("metric == 'mean'")
    assert means.algorithm.tolist() == ["b", "a"]
    assert means.estimate.tolist() == pytest.approx(
        [(10 / 12 + 7.5 / 8) / 2, (11 / 12 + 0.5 / 8) / 2]
    )
    caption = aggregates_table(chosen).caption
    assert "n = 2 to 3 seeds per env, on C, A." in caption
    assert "from [1, 9], [0, 12] to [0, 1]" in caption
    assert chosen.is_complete != analysis.is_complete


def test_bold_is_the_best_mean_and_its_ties_and_a_mark_is_what_a_test_found(project):
    low, high = list(range(8)), list(range(20, 28))
    files = {"a": scores(A=high, B=low), "b": scores(A=high, B=high), "c": scores(A=low, B=low)}
    analysis = analysis_of(project, files)
    rows = ScoreTable(analysis, 1).rows()
    assert bold(rows) == {"A/a", "A/b", "B/b", "IQM/b"}
    assert [[WORSE in cell for cell in row[1:]] for row in rows[1:3]] == [[0, 0, 1], [1, 0, 1]]
    assert rows[-1] == ["Verdict", "worse (0.25)", "reference", "worse (0.00)"]
    without_b = Selection(analysis, NamedTable(algorithms=["c", "a"]), "")
    assert bold(ScoreTable(without_b, 1).rows("algorithms")) == {"a/A", "a/B", "c/B", "a/IQM"}
    write_tables(analysis, project.reports)
    latex = (project.reports / "summary.tex").read_text()
    assert r"\textbf{\boldmath 23.50" in latex and r"$\downarrow$" in latex
    assert "**" not in (project.reports / "summary.md").read_text()


def test_leaving_algorithms_out_of_a_table_settles_no_comparison(project):
    pair = {"a": scores(A=range(5, 10)), "b": scores(A=range(5))}
    assert WORSE in ScoreTable(analysis_of(project, pair)).rows()[1][2]
    crowd = analysis_of(project, pair | {x: scores(A=[-9, 2, 9]) for x in "cde"})
    chosen = Selection(crowd, NamedTable(algorithms=["a", "b"]), "")
    assert WORSE not in ScoreTable(chosen).rows()[1][2]


def test_marks_are_against_the_focus_and_captions_say_who_has_no_score(project):
    files = {x: scores(A=range(10 * i, 10 * i + 8)) for i, x in enumerate("abc")}
    analysis = analysis_of(project, files | {"wild": "env,seed,score\nA,0,99\nA,1,nan"})
    chosen = Selection(analysis, NamedTable(envs=["A"]), "")
    assert "for want of scores on those envs: wild." in aggregates_table(chosen).caption
    project.edit("study.yaml", "{resamples", "{focus: b, resamples")
    table = ScoreTable(analyse(project.grid())).table()
    assert bold(table.rows) == {"c/A"}
    assert [row[1][-1] for row in table.rows[1:4]] == [WORSE, "]", BETTER]
    assert "a test found it worse than b." in table.caption


def test_the_small_font_is_the_one_in_use():
    small, whole = (
        font_manager.findfont(x, fallback_to_default=False) for x in theme.quick_fonts()
    )
    assert Path(small).stat().st_size < Path(whole).stat().st_size / 10


def test_only_a_name_holds_maths():
    text = joined(Name(r"$\alpha_1$ at \$2"), " > ", "$x$")
    assert latex_text(text) == r"$\alpha_1$ at \$2 \textgreater{} \$x\$"
    assert markdown_text(text) == r"$\alpha_1$ at \$2 \> \$x\$"
    assert plain_text(text) == "\N{GREEK SMALL LETTER ALPHA}_1 at $2 > $x$"
    assert drawn(text) == r"$\alpha_1$ at \$2 > \$x\$"
    assert latex_text(Name("Cost in $")) == r"Cost in \$"
    assert drawn(Name("one $a + b$ two $c$"), 8) == "one $a + b$\ntwo $c$"


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("figures: {f: {kind: learning_curve}}", "Did you mean 'learning_curves'"),
        ("figures: {f: {kind: losses, algorithms: [pop]}}", r"figures\.f\.algorithms: no algo"),
        ("tables: {t: {envs: CartPole}}", r"tables\.t\.envs: no env .* 'CartPole-v1'"),
        ("figures: {Losses: {kind: losses}}", "is a standard figure's"),
        ("figures: {../f: {kind: losses}}", "names a file"),
        ("figures: {f: {kind: losses, width: 234}}", "234 is 234 inches"),
        (r"figures: {f: {kind: losses, width: \linewidth}}", "a length such as 3.25in"),
        ("names: {PPO: x}", "Did you mean 'ppo'"),
        ("names: {ppo: a2c}", "ppo and a2c are both 'a2c'"),
        (r"names: {ppo: '$\input{x}$'}", r"names\.ppo: cannot set .*Unknown symbol"),
        ("names: {ppo: '$5%$'}", "write % outside"),
        ("style: paper.mplstyl", "is no file in"),
        ("style: key.mplstyle", "line 2: .* Did you mean 'font.size'"),
        ("style: value.mplstyle", "value.mplstyle: .*font.size"),
    ],
)
def test_a_mistake_is_named_before_training(project, report, message):
    project.write("key.mplstyle", "# a: b\nfont.sise: 8")
    project.write("value.mplstyle", "font.size: big")
    project.study(f"envs: [CartPole-v1]\nalgorithms: [ppo, a2c]\nreport:\n  {report}")
    with pytest.raises(SeedbedError, match=message):
        check_report(project.grid())


def test_files_that_are_no_longer_asked_for_go_and_the_users_own_stay(project):
    report = "report: {tables: {old: {}}, figures: {sensitivity_2: {kind: learning_curves}}}"
    analysis = analysis_of(project, {"a": CURVES}, report)
    building.paper(analysis, project.reports)
    own = project.write(project.reports / "figures" / "mine.tex", "mine")
    building.aggregate(analysis.grid, project.reports)
    assert len(list(project.reports.glob("*/*"))) == 5
    building.aggregate(analysis_of(project, {"a": CURVES}).grid, project.reports)
    assert list(project.reports.glob("*/*")) == [own]


@pytest.mark.parametrize("colors", ["{}", "{a0: red, a1: red, a2: '#d55e00'}"])
def test_no_two_algorithms_look_alike(project, colors):
    analysis = analysis_of(
        project, {f"a{i}": CURVES for i in range(3)}, f"report: {{colors: {colors}}}"
    )
    first = analysis.grid.variants[0]
    analysis.grid.variants = [first.model_copy(update={"label": f"a{i}"}) for i in range(300)]
    styles = Styles(analysis)
    for look in (styles.line, styles.dot):
        assert len({repr(look(label)) for label in styles.colours}) == 300
    assert "marker" not in styles.line("a23") or colors != "{}"


def test_every_setting_and_the_compute_reach_the_appendix(project):
    entries = (
        "{ppo: {sweep: {gamma: [0.9, 0.99], hidden_sizes: [[8, 8]]}, "
        "envs: {Acrobot-v1: {params: {num_envs: 2}}}}, a2c: {}, twin: {uses: a2c}}, "
        r"report: {names: {ppo: PPO, gamma: '$\gamma$'}}"
    )
    grid = stored_study(project, entries)
    grid.cells[4].tuned = {"learning_rate": 0.0007, "seed": "-x"}
    analysis = analyse(grid)
    assert Names(grid)(grid.variants[0].label) == r"PPO, $\gamma$ = 0.9, hidden_sizes = [8, 8]"
    (table,) = hyperparameters.tables(analysis)
    rows = {name: cells for name, *cells in table.rows}
    assert set(BUILTIN["ppo"].model_fields) - set(rows) == {"gamma"}
    assert rows[r"$\gamma$"] == ["0.9 or 0.99", "0.99", "0.99"]
    assert rows["num_envs"][0] == "4 (CartPole-v1); 2 (Acrobot-v1)"
    assert rows["learning_rate"][1].startswith("tuned: ")
    assert rows["Env steps in all"] == ["12,000", "6,000", "6,000"]
    assert float(rows["Core-hours"][0]) == pytest.approx(4 * (1 + 2 + 3) / 3600, rel=0.01)

    write_tables(analysis, project.reports)
    runs = project.table("runs").query("seed == 1").set_index(["algorithm", "env"])
    assert list(runs.columns[-4:]) == ["gamma", "hidden_sizes", "learning_rate", "params.seed"]
    assert runs.gamma.dropna().tolist() == [0.9, 0.9, 0.99, 0.99]
    assert set(runs.hidden_sizes.dropna()) == {"[8, 8]"}
    assert runs.learning_rate.dropna().to_dict() == {("a2c", "CartPole-v1"): 0.0007}
    assert pd.isna(runs["params.seed"]).sum() == 7


@pytest.mark.slow(forks=True)
def test_an_edit_to_the_style_redraws_the_named_figures_alone(project):
    project.write("s.mplstyle", "font.size: 6")
    report = "style: s.mplstyle, videos: true, figures: {f: {kind: final_scores, formats: svg}}"
    stored_study(project, f"[ppo], report: {{{report}}}")
    assert "No video of ppo on CartPole-v1" in project.snakemake()
    figures = project.reports / "figures"
    before = {path.name: path.stat().st_mtime_ns for path in figures.iterdir()}
    picture = (figures / "f.svg").read_text()
    project.write("s.mplstyle", "font.size: 7")
    project.snakemake()
    changed = {x.name for x in figures.iterdir() if x.stat().st_mtime_ns != before[x.name]}
    assert changed == {"f.svg", "f.tex"}
    assert (figures / "f.svg").read_text() != picture
