"""The table files that every report has."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from seedbed.analysis.measured import Quantity
from seedbed.analysis.results import Analysis
from seedbed.files import write_atomically
from seedbed.report import wording
from seedbed.report.markup import Table, as_latex, as_markdown
from seedbed.report.outputs import TABLES, TUNING_FILES
from seedbed.report.tables import hyperparameters
from seedbed.report.tables.scores import ScoreTable
from seedbed.report.tables.tuning_files import trial_runs, tuned_study
from seedbed.study.grid import Grid
from seedbed.study.spec import folder_name
from seedbed.study.values import as_text

NOT_WRITTEN = ["detail"]
"""Columns that only the report itself reads."""
OF_SCORES = ("runs", "summary", "comparisons")
"""With `scored_by`, each of their rows names its variant and metric."""


def write_tables(analysis: Analysis, folder: Path) -> None:
    for name in TABLES:
        frame = getattr(analysis, name).drop(columns=NOT_WRITTEN, errors="ignore")
        if name == "metric_curves":
            frame = frame.drop(columns="runs")
        if name == "runs":
            frame = _with_parameters(frame, analysis)
        if name in OF_SCORES and wording.has_unusual_scores(analysis):
            scored = {env: Quantity.scored(analysis.grid.study.env(env)) for env in analysis.envs}
            for field in Quantity._fields:
                frame[field] = [getattr(scored[env], field) for env in frame.env]
        write_atomically(folder / f"{name}.csv", as_csv(frame))
    _write_tuning(analysis.grid, *(folder / name for name in TUNING_FILES))
    study, summary = folder_name(analysis.grid.study.name), ScoreTable(analysis).table()
    # Programs read this one, so it has no marks for bold.
    plain = Table(summary.rows, ScoreTable(analysis).caption(has_bold=False))
    write_atomically(folder / "summary.md", as_markdown(plain, bold=False))
    write_atomically(folder / "summary.tex", as_latex([summary], f"{study}-summary"))
    parts = hyperparameters.tables(analysis)
    write_atomically(folder / "hyperparameters.csv", as_csv(hyperparameters.settings(analysis)))
    write_atomically(folder / "hyperparameters.md", "\n".join(map(as_markdown, parts)))
    write_atomically(
        folder / "hyperparameters.tex", as_latex(parts, f"{study}-hyperparameters", wide=True)
    )


def _with_parameters(runs: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """A column for each swept or tuned parameter, which is empty where it was neither."""
    swept = {variant.label: variant.swept for variant in analysis.grid.variants}
    values = {(x.label, x.env): swept[x.label] | x.tuned for x in analysis.grid.cells}
    taken, columns = {*runs.columns, *Quantity._fields}, {}
    for name in dict.fromkeys(name for own in values.values() for name in own):
        cells = {key: _as_value(own[name]) for key, own in values.items() if name in own}
        column = [cells.get(key) for key in zip(runs.algorithm, runs.env, strict=True)]
        columns[f"params.{name}" if name in taken else name] = pd.Series(column, runs.index, object)
    return runs.assign(**columns)


def _as_value(value: Any) -> Any:
    return value if type(value) in (int, float) else as_text(value)


def _write_tuning(grid: Grid, table: Path, study: Path) -> None:
    for old in (table, study):
        old.unlink(missing_ok=True)
    if grid.searches:
        write_atomically(table, as_csv(trial_runs(grid)))
        if all(search.chosen is not None for search in grid.searches):
            write_atomically(study, tuned_study(grid))


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = frame.copy()
    for name in frame.select_dtypes(exclude="number"):
        risky = [
            x for x in frame[name].unique() if isinstance(x, str) and re.match(r"\s*[=+@-]", x)
        ]
        if risky:
            safe[name] = frame[name].replace({text: f"'{text}" for text in risky})
    return str(safe.to_csv(index=False, lineterminator="\n"))
