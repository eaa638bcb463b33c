"""Tables as CSV, Markdown and LaTeX. A user's text stays text in each."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from seedbed.analysis.measured import Quantity
from seedbed.analysis.per_env import Spread
from seedbed.analysis.results import Analysis
from seedbed.files import write_atomically
from seedbed.report import wording
from seedbed.report.outputs import TABLES, TUNING_FILES
from seedbed.report.tuning_files import trial_runs, tuned_study
from seedbed.study.grid import Grid

MAX_COLUMNS = 3
NOT_WRITTEN = ["detail", "spread"]
"""Columns that only the report itself reads."""
OF_SCORES = ("runs", "summary", "comparisons")
"""With `scored_by`, each of their rows names its variant and metric."""
TIED_MARK = "\N{DAGGER}"
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's `\\`, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "]": "{]}",
    TIED_MARK: r"\textdagger{}",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathord{o} pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_SYMBOLS = {chr(0x3B1 + index): name for index, name in enumerate(_GREEK.split())}
_SYMBOLS |= {symbol: _SYMBOLS[symbol.lower()].title() for symbol in "ΓΔΘΛΞΠΣΦΨΩ"}
_SYMBOLS |= {"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∞": "infty", "√": "surd"}
_LATEX |= {symbol: f"$\\{name}$" for symbol, name in _SYMBOLS.items()} | {"\N{MINUS SIGN}": "$-$"}


def write_tables(analysis: Analysis, folder: Path) -> None:
    for name in TABLES:
        frame = getattr(analysis, name).drop(columns=NOT_WRITTEN, errors="ignore")
        if name in OF_SCORES and wording.has_unusual_scores(analysis):
            scored = {env: Quantity.scored(analysis.grid.study.env(env)) for env in analysis.envs}
            for field in Quantity._fields:
                frame[field] = [getattr(scored[env], field) for env in frame.env]
        write_atomically(folder / f"{name}.csv", as_csv(frame))
    _write_tuning(analysis.grid, *(folder / name for name in TUNING_FILES))
    rows, caption = summary_rows(analysis), summary_caption(analysis)
    write_atomically(
        folder / "summary.md", as_markdown(rows, summary_caption(analysis, markdown_text))
    )
    write_atomically(folder / "summary.tex", as_latex(rows, caption))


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


def summary_rows(analysis: Analysis) -> list[list[str]]:
    """The header and the body. The longer of envs and algorithms runs down the page."""
    summary = analysis.summary
    counts = summary.n[summary.n > 0]
    usual = counts.max() if counts.nunique() == 1 else None
    texts = {(row.algorithm, row.env): _cell(row, usual) for row in summary.itertuples()}
    labels, envs = analysis.algorithms, analysis.envs
    if len(labels) <= max(MAX_COLUMNS, len(envs)):
        return [["Env", *labels], *([env, *(texts[a, env] for a in labels)] for env in envs)]
    return [["Algorithm", *envs], *([label, *(texts[label, e] for e in envs)] for label in labels)]


def unevaluated(analysis: Analysis) -> pd.DataFrame:
    """As rows of `runs`, each with a reason that names what is lacking."""
    rows = analysis.unevaluated
    reasons = [f"No {Quantity(x.variant, x.metric)}: {x.reason}" for x in rows.itertuples()]
    return rows.assign(reason=reasons)


def evaluation_tables(analysis: Analysis) -> dict[str, list[list[str]]]:
    """For each env that measures more than its return, a column per metric."""
    found = {}
    for env, rows in wording.further_evaluations(analysis).groupby("env", sort=False):
        metrics = list(dict.fromkeys(rows.metric))
        texts = {
            (x.variant, x.algorithm, x.metric): _cell(x, rows.n.max()) for x in rows.itertuples()
        }
        found[env] = [["Variant", "Algorithm", *metrics]] + [
            [variant or "as trained", label, *(texts[variant, label, x] for x in metrics)]
            for variant in dict.fromkeys(rows.variant)
            for label in analysis.algorithms
        ]
    return found


def _cell(row: Any, usual_n: int | None) -> str:
    if not row.n:
        return str(row.note)
    absent = "all equal, no interval" if row.spread == Spread.ALL_EQUAL else "no interval"
    text = wording.with_interval(row.mean, row, absent=absent)
    text += TIED_MARK if row.spread == Spread.MOSTLY_TIED else ""
    remarks = [f"{row.diverged} diverged"] if row.diverged else []
    if row.n < row.planned:
        remarks.insert(0, f"{row.n} of {row.planned} seeds")
    elif row.n != usual_n:
        remarks.insert(0, f"n = {row.n}")
    return f"{text} ({', '.join(remarks)})" if remarks else text


def summary_caption(analysis: Analysis, escape: Callable[[str], str] = str) -> str:
    summary = analysis.summary
    sentences = [
        "" if analysis.is_complete else analysis.completeness,
        f"Score: {escape(wording.score_name(analysis))}. Mean over {wording.seeds(summary.n)}, "
        f"with a {wording.per_env_method(analysis)} interval.",
    ]
    sentences.append(tied_note(summary).strip())
    if summary.diverged.any():
        sentences.append("A diverged run scores the low end of its env's range.")
    return " ".join(filter(None, sentences))


def tied_note(rows: pd.DataFrame) -> str:
    """A further sentence for the caption of a table that has the mark."""
    is_marked = (rows.spread == Spread.MOSTLY_TIED).any()
    return f" {TIED_MARK} Most seeds tie, so the interval may be too narrow." if is_marked else ""


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", text)


def as_markdown(rows: list[list[str]], caption: str) -> str:
    header, *body = rows
    lines = [[*map(markdown_text, header)], [":--", *["--:"] * (len(header) - 1)]]
    lines += [[markdown_text(name), *cells] for name, *cells in body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption}\n"


def as_latex(rows: list[list[str]], caption: str) -> str:
    def escaped(text: str) -> str:
        return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(c, c) for c in text))

    def numbers(text: str) -> str:
        return re.sub(r"-(?=\d)", "$-$", escaped(text))

    header, *body = rows
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{escaped(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"\toprule",
        " & ".join(map(escaped, header)) + r" \\",
        r"\midrule",
        *(" & ".join([escaped(name), *map(numbers, cells)]) + r" \\" for name, *cells in body),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
