"""`summary.txt`: the verdicts, the scores and the doubts on one screen, as a call prints them."""

from pathlib import Path

from rich.cells import cell_len

from seedbed.analysis.results import Analysis
from seedbed.errors import first_lines
from seedbed.files import write_atomically
from seedbed.report import findings, wording
from seedbed.report.markup import plain_text
from seedbed.report.names import joined
from seedbed.report.outputs import MAX_WIDTH, SUMMARY_FILE, TABLE_INDENT
from seedbed.report.standing import ranking
from seedbed.report.tables.scores import ScoreTable

MAX_ROWS = 11
MAX_DOUBTS = 6


def write_summary(analysis: Analysis, folder: Path) -> None:
    parts = [
        findings.overall(analysis),
        _scores(analysis) if analysis.summary.n.any() else [],
        findings.on_single_envs(analysis),
        first_lines(findings.doubts(analysis), MAX_DOUBTS),
    ]
    text = "\n\n".join("\n".join(part) for part in parts if part)
    write_atomically(folder / SUMMARY_FILE, text + "\n")


def _scores(analysis: Analysis) -> list[str]:
    """Whichever way round they fit, or else only what sums up the envs."""
    table = ScoreTable(analysis)
    for rows in (table.rows(), table.rows("algorithms"), table.rows("envs")):
        lines = _aligned(rows)
        if len(lines) <= MAX_ROWS and max(map(cell_len, lines)) <= MAX_WIDTH:
            return [*lines, plain_text(table.caption(is_brief=True))]
    header, *body = ([x[0], *x[-(len(table.last) or 1) :]] for x in table.rows("algorithms"))
    by_label = dict(zip(analysis.algorithms, body, strict=True))
    rows = [header, *(by_label[x] for x in dict.fromkeys([*ranking(analysis), *by_label]))]
    brief = joined(table.caption_of_last(), wording.budget_note(analysis))
    shown = brief if table.last else table.caption(is_brief=True)
    caption = f"{plain_text(shown).strip()} summary.md has the whole table."
    if table.last and not analysis.is_complete:
        caption = f"{analysis.completeness} {caption}"
    return [*first_lines(_aligned(rows), MAX_ROWS), caption]


def _aligned(rows: list[list[str]]) -> list[str]:
    rows = [list(map(plain_text, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = (
        (text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
        for row in rows
    )
    return [TABLE_INDENT + "   ".join(row).rstrip() for row in padded]
