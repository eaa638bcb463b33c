"""The tables of results: their rows and captions, and the files that every report has."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from seedbed.analysis.measured import Quantity
from seedbed.analysis.per_env import Spread
from seedbed.analysis.results import Analysis
from seedbed.files import write_atomically
from seedbed.report import verdicts, wording
from seedbed.report.markup import TIED_MARK, Best, Table, as_latex, as_markdown
from seedbed.report.names import Names
from seedbed.report.outputs import TABLES, TUNING_FILES
from seedbed.report.tables import hyperparameters
from seedbed.report.tables.tuning_files import trial_runs, tuned_study
from seedbed.study.grid import Grid
from seedbed.study.spec import folder_name
from seedbed.study.values import as_text

MAX_COLUMNS = 3
NOT_WRITTEN = ["detail", "spread"]
"""Columns that only the report itself reads."""
OF_SCORES = ("runs", "summary", "comparisons")
"""With `scored_by`, each of their rows names its variant and metric."""


def write_tables(analysis: Analysis, folder: Path) -> None:
    for name in TABLES:
        frame = getattr(analysis, name).drop(columns=NOT_WRITTEN, errors="ignore")
        if name == "runs":
            frame = _with_parameters(frame, analysis)
        if name in OF_SCORES and wording.has_unusual_scores(analysis):
            scored = {env: Quantity.scored(analysis.grid.study.env(env)) for env in analysis.envs}
            for field in Quantity._fields:
                frame[field] = [getattr(scored[env], field) for env in frame.env]
        write_atomically(folder / f"{name}.csv", as_csv(frame))
    _write_tuning(analysis.grid, *(folder / name for name in TUNING_FILES))
    study, summary = folder_name(analysis.grid.study.name), summary_table(analysis)
    # Programs read this one, so it has no marks for bold.
    plain = Table(summary.rows, summary_caption(analysis))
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


def summary_table(analysis: Analysis, digits: int | None = None, rows: str | None = None) -> Table:
    caption = f"{summary_caption(analysis)} {_bold_note(analysis)}".strip()
    return Table(summary_rows(analysis, digits, rows), caption)


def summary_rows(
    analysis: Analysis, digits: int | None = None, rows: str | None = None
) -> list[list[str]]:
    """The header and the body. Without `rows`, the longer of envs and algorithms runs down."""
    summary, names = analysis.summary, Names(analysis.grid)
    counts = summary.n[summary.n > 0]
    usual = counts.max() if counts.nunique() == 1 else None
    texts = {(row.algorithm, row.env): _cell(row, usual, digits) for row in summary.itertuples()}
    texts |= {cell: Best(texts[cell]) for cell in best_cells(analysis)}
    labels, envs = analysis.algorithms, analysis.envs
    if rows == "envs" or (not rows and len(labels) <= max(MAX_COLUMNS, len(envs))):
        body = [[names(env), *(texts[label, env] for label in labels)] for env in envs]
        return [["Env", *map(names, labels)], *body]
    body = [[names(label), *(texts[label, env] for env in envs)] for label in labels]
    return [["Algorithm", *map(names, envs)], *body]


def best_cells(analysis: Analysis) -> set[tuple[str, str]]:
    """On each env, the highest mean and all that no test puts below it."""
    pairs = analysis.comparisons[analysis.comparisons.verdict == "better"]
    beats, best = set(zip(pairs.env, pairs.algorithm, pairs.other, strict=True)), set()
    for env, rows in analysis.summary.dropna(subset="mean").groupby("env"):
        leaders = list(rows.algorithm[rows["mean"] == rows["mean"].max()])
        for label in rows.algorithm if len(rows) > 1 else ():
            if not any((env, leader, label) in beats for leader in leaders):
                best.add((label, env))
    return best


def _bold_note(analysis: Analysis) -> str:
    if not best_cells(analysis):
        return ""
    note = (
        "Bold: the highest mean on each env, and all that no test separates from it "
        f"({verdicts.rule(analysis)}, over all of the study's comparisons)."
    )
    if focus := analysis.grid.study.statistics.focus:
        note += f" Only pairs with {focus} were tested, so bold may also mean untested."
    return note


def aggregates_table(analysis: Analysis, digits: int | None = None) -> Table:
    frame, names = analysis.aggregates, Names(analysis.grid)
    rows = [["Algorithm", *wording.METRIC_NAMES.values(), "n"]]
    for label, metrics in frame.groupby("algorithm", sort=False):
        decimals = 3 if digits is None else digits
        values = [wording.with_interval(x.estimate, x, decimals) for x in metrics.itertuples()]
        notes = "; ".join(dict.fromkeys(filter(None, metrics.note)))
        rows.append([names(label), *values, f"{metrics.n.min()}{f' ({notes})' if notes else ''}"])
    sentences = [
        "" if analysis.is_complete else analysis.completeness,
        "The algorithms share no env."
        if frame.empty
        else wording.across_envs_footnote(analysis, frame.n),
    ]
    return Table(rows, " ".join(filter(None, sentences)))


def unevaluated(analysis: Analysis) -> pd.DataFrame:
    """As rows of `runs`, each with a reason that names what is lacking."""
    rows = analysis.unevaluated
    reasons = [f"No {Quantity(x.variant, x.metric)}: {x.reason}" for x in rows.itertuples()]
    return rows.assign(reason=reasons)


def evaluation_tables(analysis: Analysis) -> dict[str, list[list[str]]]:
    """For each env that measures more than its return, a column per metric."""
    found, names = {}, Names(analysis.grid)
    for env, rows in wording.further_evaluations(analysis).groupby("env", sort=False):
        metrics = list(dict.fromkeys(rows.metric))
        texts = {
            (x.variant, x.algorithm, x.metric): _cell(x, rows.n.max()) for x in rows.itertuples()
        }
        found[env] = [["Variant", "Algorithm", *map(names, metrics)]] + [
            [
                names(variant) or "as trained",
                names(label),
                *(texts[variant, label, x] for x in metrics),
            ]
            for variant in dict.fromkeys(rows.variant)
            for label in analysis.algorithms
        ]
    return found


def _cell(row: Any, usual_n: int | None, digits: int | None = None) -> str:
    if not row.n:
        return str(row.note)
    absent = "all equal, no interval" if row.spread == Spread.ALL_EQUAL else "no interval"
    text = wording.with_interval(row.mean, row, digits, absent)
    text += TIED_MARK if row.spread == Spread.MOSTLY_TIED else ""
    remarks = [f"{row.diverged} diverged"] if row.diverged else []
    if row.n < row.planned:
        remarks.insert(0, f"{row.n} of {row.planned} seeds")
    elif row.n != usual_n:
        remarks.insert(0, f"n = {row.n}")
    return f"{text} ({', '.join(remarks)})" if remarks else text


def summary_caption(analysis: Analysis) -> str:
    summary = analysis.summary
    sentences = [
        "" if analysis.is_complete else analysis.completeness,
        f"Score: {wording.score_name(analysis)}. Mean over {wording.seeds(summary.n)}, "
        f"with a {wording.per_env_method(analysis)} interval.",
    ]
    sentences.append(tied_note(summary).strip())
    sentences.append(wording.diverged_note(summary))
    return " ".join(filter(None, sentences))


def tied_note(rows: pd.DataFrame) -> str:
    """A further sentence for the caption of a table that has the mark."""
    is_marked = (rows.spread == Spread.MOSTLY_TIED).any()
    return f" {TIED_MARK} Most seeds tie, so the interval may be too narrow." if is_marked else ""
