"""`summary.txt`: the table, the findings and the diverged runs, as a call prints them."""

from pathlib import Path

from rich.cells import cell_len

from seedbed.analysis.results import Analysis
from seedbed.errors import listed
from seedbed.files import write_atomically
from seedbed.report import findings
from seedbed.report.ending import SUMMARY_FILE, TABLE_INDENT
from seedbed.report.tables import score_tables

MAX_WIDTH = 80
MAX_ROWS = 40
MAX_SENTENCES = 8


def write_summary(analysis: Analysis, folder: Path) -> None:
    by_env = [f"{env}: {text}" for env, text in findings.by_env(analysis).items()]
    parts = [
        [*_table(score_tables.summary_rows(analysis)), "", score_tables.summary_caption(analysis)],
        [*_first(findings.overall(analysis), MAX_SENTENCES), *_first(by_env, MAX_SENTENCES)],
        _first(_diverged(analysis), MAX_SENTENCES),
        _first(analysis.notices, MAX_SENTENCES),
    ]
    if not analysis.summary.n.any():
        del parts[0]
    text = "\n\n".join("\n".join(part) for part in parts if part)
    write_atomically(folder / SUMMARY_FILE, text + "\n")


def _first(lines: list[str], limit: int) -> list[str]:
    more = len(lines) - limit
    return [*lines[:limit], f"The report has {more:,} more."] if more > 1 else lines


def _table(rows: list[list[str]]) -> list[str]:
    """With a row for each cell, if it is too wide otherwise."""
    lines, (header, *body) = _aligned(rows), rows
    if max(map(cell_len, lines)) > MAX_WIDTH and len(header) > 2:
        lines = _aligned(
            [
                ["" if column else name, header[column + 1], text]
                for name, *texts in body
                for column, text in enumerate(texts)
            ]
        )
    return _first(lines, MAX_ROWS)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = (
        (text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
        for row in rows
    )
    return [TABLE_INDENT + "   ".join(row).rstrip() for row in padded]


def _diverged(analysis: Analysis) -> list[str]:
    runs = analysis.runs[analysis.runs.status == "diverged"]
    return [
        f"Diverged: {label} on {env}, seed {listed(alike.seed)}"
        + "".join(f": {reason}" for reason in alike.reason[:1] if reason)
        for (label, env), alike in runs.groupby(["algorithm", "env"], sort=False)
    ]
