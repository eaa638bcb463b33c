"""Text and tables as LaTeX, Markdown and plain text. A user's text stays text in each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from seedbed.report.names import PUBLISHED, Name, spans

WORSE, BETTER = "\N{DOWNWARDS ARROW}", "\N{UPWARDS ARROW}"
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
    WORSE: r"$\downarrow$",
    BETTER: r"$\uparrow$",
    PUBLISHED: r"$^\dagger$",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathord{o} pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_SYMBOLS = {chr(0x3B1 + index): name for index, name in enumerate(_GREEK.split())}
_SYMBOLS |= {symbol: _SYMBOLS[symbol.lower()].title() for symbol in "ΓΔΘΛΞΠΣΦΨΩ"}
_SYMBOLS |= {"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∞": "infty", "√": "surd"}
_LATEX |= {symbol: f"$\\{name}$" for symbol, name in _SYMBOLS.items()} | {"\N{MINUS SIGN}": "$-$"}
_CHARACTERS = {name: symbol for symbol, name in _SYMBOLS.items()} | {
    "times": "\N{MULTIPLICATION SIGN}",
    "pm": "\N{PLUS-MINUS SIGN}",
    "varepsilon": "\N{GREEK SMALL LETTER EPSILON}",
}
GENERATED = "% Written by Seedbed."
"""How each named figure's and table's .tex file begins."""


class Best(str):
    """A cell to set in bold."""

    is_bold = True


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]
    """The header and the body."""
    caption: str
    has_text: bool = False
    """Its cells hold text that may need several lines, in place of numbers."""
    rule_before: int = 0
    """A row of `rows` that begins a second part."""


def latex_text(text: str) -> str:
    def escaped(part: str) -> str:
        return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(c, c) for c in part))

    return "".join(f"${part}$" if is_maths else escaped(part) for part, is_maths in spans(text))


def markdown_text(text: str) -> str:
    return "".join(
        "${}$".format(re.sub(r"[|<>]", lambda x: _MATHS[x[0]], part))
        if is_maths
        else re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", part)
        for part, is_maths in spans(text)
    )


_MATHS = {"|": r"\vert ", "<": r"\lt ", ">": r"\gt "}


def plain_text(text: str) -> str:
    """For the page, which cannot set maths."""

    def spelt(maths: str) -> str:
        maths = re.sub(r"\\(?:math|text)[a-z]*|\\[,;!]", "", maths)
        return re.sub(
            "[{}]", "", re.sub(r"\\([A-Za-z]+)", lambda x: _CHARACTERS.get(x[1], x[1]), maths)
        )

    if not isinstance(text, Name):
        return text
    return "".join(spelt(part) if is_maths else part for part, is_maths in spans(text))


def as_markdown(table: Table, bold: bool = True) -> str:
    def cell(text: str) -> str:
        if table.has_text:
            return markdown_text(text)
        return f"**{text}**" if bold and isinstance(text, Best) else text

    header, *body = table.rows
    align = ":--" if table.has_text else "--:"
    lines = [[*map(markdown_text, header)], [":--", *[align] * (len(header) - 1)]]
    lines += [[markdown_text(name), *map(cell, cells)] for name, *cells in body]
    caption = markdown_text(table.caption)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption}\n"


def as_latex(tables: Sequence[Table], label: str, wide: bool = False) -> str:
    """A float for each. The first has the label, and the others have it with -2, -3 and so on."""
    lines = [rf"{GENERATED} It needs \usepackage{{booktabs}}."]
    environment = "table*" if wide else "table"
    for number, table in enumerate(tables, 1):
        lines += [
            rf"\begin{{{environment}}}",
            r"\centering\footnotesize" if table.has_text else r"\centering\small",
            rf"\caption{{{latex_text(table.caption)}}}",
            rf"\label{{tab:{label}{f'-{number}' if number > 1 else ''}}}",
            r"\smallskip",
            *_tabular(table),
            rf"\end{{{environment}}}",
        ]
    return "\n".join(lines) + "\n"


def _tabular(table: Table) -> list[str]:
    header, *body = table.rows
    count = len(header) - 1
    columns, cell = "@{}l" + "r" * count + "@{}", _number
    if table.has_text:
        widths = [0.28, *(0.72 / count for _ in range(count))]
        columns = "".join(rf"p{{\dimexpr{x:.3f}\linewidth-2\tabcolsep}}" for x in widths)
        cell = _paragraph
    first = _paragraph if table.has_text else latex_text
    lines = [" & ".join([first(name), *map(cell, cells)]) + r" \\" for name, *cells in body]
    if table.rule_before:
        lines.insert(table.rule_before - 1, r"\midrule")
    return [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        " & ".join(map(first, header)) + r" \\",
        r"\midrule",
        *lines,
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _number(text: str) -> str:
    signed = re.sub(r"-(?=\d)", "$-$", latex_text(text))
    return rf"\textbf{{\boldmath {signed}}}" if isinstance(text, Best) else signed


def _paragraph(text: str) -> str:
    """Ragged, and free to break within a path or a parameter's name."""
    breakable = re.sub(r"(\\_|/)(?=\w)", r"\1\\allowbreak{}", latex_text(text))
    return rf"\rightskip=0pt plus 1fil\relax {breakable}" if len(text) > 12 else breakable
