"""The figures and tables that a study names, each with its caption."""

from dataclasses import replace
from pathlib import Path

import matplotlib

from seedbed.analysis.results import Analysis
from seedbed.errors import SeedbedError, listed
from seedbed.files import write_atomically
from seedbed.report.figures import layout, theme
from seedbed.report.figures.base import Plot, plot_of
from seedbed.report.figures.registry import figures_of
from seedbed.report.markup import GENERATED, Table, as_latex, as_markdown, latex_text
from seedbed.report.names import joined
from seedbed.report.selection import Selection
from seedbed.report.tables import hyperparameters, scores
from seedbed.study.report import NamedFigure, NamedTable

PRINT_DPI = 300


def write_named(analysis: Analysis, folder: Path) -> None:
    report = analysis.grid.study.report
    for key, table in report.tables.items():
        chosen = Selection(analysis, table, f"report.tables.{key}")
        parts = named_table(chosen, table)
        write_atomically(folder / "tables" / f"{key}.tex", as_latex(parts, key, table.wide))
        write_atomically(folder / "tables" / f"{key}.md", "\n".join(map(as_markdown, parts)))
    for key, figure in report.figures.items():
        with matplotlib.rc_context(theme.for_paper(report.style, figure.font_size)):
            _write_figure(named_plot(analysis, key), figure, folder / "figures" / key)


def named_table(chosen: Analysis, request: NamedTable) -> list[Table]:
    opening = _sentence(request.caption)
    if request.kind == "hyperparameters":
        return hyperparameters.tables(chosen, opening)
    if request.kind == "aggregates":
        table = scores.aggregates_table(chosen, request.digits)
    else:
        table = scores.ScoreTable(chosen, request.digits).table(request.rows)
    return [replace(table, caption=joined(opening, " " * bool(opening), table.caption))]


def named_plot(analysis: Analysis, key: str) -> Plot:
    request = analysis.grid.study.report.figures[key]
    (standard,) = (x for x in figures_of(analysis.grid) if x.name == request.kind)
    plot = plot_of(standard, Selection(analysis, request, f"report.figures.{key}"))
    plot.styles.choose_band(request.band)
    plot.unit = request.unit or plot.unit
    return plot


def _write_figure(plot: Plot, request: NamedFigure, stem: Path) -> None:
    key, analysis = stem.name, plot.analysis
    if plot.has_data():
        figure, note = layout.make_paper_figure(plot, request, key), plot.caption()
    elif analysis.is_complete:
        raise SeedbedError(
            f"report.figures.{key}: there is no data for '{request.kind}' of "
            f"{listed(analysis.algorithms)} on {listed(analysis.envs)}"
        )
    else:
        figure, note = layout.placeholder(key, request.width), analysis.completeness
    layout.save(figure, stem, request.formats, PRINT_DPI)
    opening = _sentence(request.caption or plot.title)
    caption = latex_text(joined(opening, " ", note))
    lines = [
        f"{GENERATED} \\input it inside a figure.",
        rf"\caption{{{caption}}}",
        rf"\label{{fig:{key}}}",
    ]
    write_atomically(stem.with_suffix(".tex"), "\n".join(lines) + "\n")


def _sentence(text: str | None) -> str:
    return (text or "") if not text or text[-1] in ".!?" else joined(text, ".")
