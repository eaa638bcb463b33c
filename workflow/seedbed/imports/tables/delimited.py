"""CSV and its kin, as people save them: any separator, titles above, a header that repeats."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from seedbed.errors import SeedbedError
from seedbed.imports.paths import stamp
from seedbed.imports.points import Mask
from seedbed.imports.tables import names
from seedbed.imports.tables.kinds import OPENERS
from seedbed.imports.tables.sheet import Sheet
from seedbed.study.reads import Reads
from seedbed.study.values import NUMBER

HEADER_WITHIN = 50


def open_text(path: Path) -> TextIO:
    opener: Callable[..., Any] = OPENERS.get(path.suffix.lower(), open)
    file: TextIO = opener(path, "rt", encoding="utf-8-sig")
    return file


def _rows(file: TextIO, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it begins."""
    reader, line = csv.reader(file, delimiter=delimiter, skipinitialspace=True), 1
    for cells in reader:
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def _head(path: Path, delimiter: str) -> list[list[str]]:
    head = []
    with open_text(path) as file:
        try:
            for _, cells in islice(_rows(file, delimiter), HEADER_WITHIN):
                head.append(cells)
        except csv.Error:
            pass  # Under the wrong separator, a quote may never close.
    return head


def find_header(path: Path, heads: dict[str, list[list[str]]], reads: Reads) -> tuple[str, int]:
    """The separator and row under which the returns are named. Titles above it are skipped."""
    rows = [(key, at, cells) for key, head in heads.items() for at, cells in enumerate(head)]

    def rank(row: tuple[str, int, list[str]]) -> tuple[bool, int, bool, int]:
        _, at, cells = row
        is_named = not all(NUMBER.fullmatch(cell) for cell in cells if cell)
        fits = names.count_values(cells, reads)
        return fits > 0, len(cells), is_named and sum(map(bool, cells)) > 1, -at

    key, at, cells = max(rows, key=rank, default=("", 0, []))
    if not names.count_values(cells, reads):
        raise names.no_values(path, cells, reads)
    return key, at


def load(path: Path, reads: Reads) -> Sheet:
    heads = {delimiter: _head(path, delimiter) for delimiter in ",;\t|"}
    plain = [cells for cells in heads[","] if any(cells)]
    # A number per line, as numpy.savetxt writes them. A first 0 may be pandas' name for a column.
    is_bare = all(len(cells) == 1 and NUMBER.fullmatch(cells[0]) for cells in plain[:2])
    if reads.file and plain and is_bare and plain[0] != ["0"]:
        delimiter, skipped, header = ",", 0, names.value_names(reads)[:1]
    else:
        delimiter, at = find_header(path, heads, reads)
        skipped, header = at + 1, heads[delimiter][at]
    width = max(map(len, heads[delimiter][max(skipped - 1, 0) :]))
    wanted = names.text_names(reads)
    labels = tuple(at for at, name in enumerate(header) if names.folded(name) in wanted)
    # Where 1.234 may be a thousand and more, pandas must take nothing for a number.
    texts = range(len(header)) if delimiter == ";" or reads.decimal == "," else labels
    return _parse(path, stamp(path), delimiter, skipped, tuple(header), width, texts)


# Several entries of a study often take their rows from one table.
@lru_cache(maxsize=1)
def _parse(
    path: Path,
    _: object,
    delimiter: str,
    skipped: int,
    header: tuple[str, ...],
    width: int,
    texts: Sequence[int],
) -> Sheet:
    def line_of(row: int) -> int:
        with open_text(path) as file:
            return next(islice(_rows(file, delimiter), skipped + row, None))[0]

    def read(width: int, as_text: Iterable[int]) -> Any:
        with open_text(path) as file:
            list(islice(_rows(file, delimiter), skipped))
            # From a path pandas reads in threads, but it skips too far at old Mac line ends.
            source, skip = (path, skipped) if file.newlines in ("\n", "\r\n") else (file, 0)
            return pd.read_csv(
                source, sep=delimiter, skiprows=skip, names=range(width), index_col=False,
                dtype=dict.fromkeys(as_text, "str") or None, skipinitialspace=True,
                skip_blank_lines=False, keep_default_na=False, na_values=[""],
            )  # fmt: skip

    try:
        frame = read(width, texts if texts == range(len(header)) else [])
    except pd.errors.ParserError:
        frame = read(width := _widest_row(path, delimiter), texts)
    # Naming their types at once would slow down the usual case, in which pandas finds them.
    if not all(isinstance(frame[column].dtype, pd.StringDtype) for column in texts):
        frame = read(width, texts)
    frame.columns = [*header, *[""] * (frame.shape[1] - len(header))]
    sheet = Sheet.of(path, frame, unit="line", number_of=line_of, has_semicolons=delimiter == ";")
    return _checked(without_remarks(sheet), len(header), delimiter)


def _open_quote(path: Path, line: int) -> SeedbedError:
    return SeedbedError(f"{path}, line {line}: a quote is never closed")


def _widest_row(path: Path, delimiter: str) -> int:
    """Raises if what stopped pandas is a quote."""
    widest, line = 0, 1
    with open_text(path) as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                widest, line = max(widest, len(cells)), reader.line_num + 1
        except csv.Error:
            raise _open_quote(path, line) from None
    return widest


def _rows_where(cells: Any, part: str, holds: Callable[[str], bool]) -> Mask:
    """Of the texts that contain `part`, which is quick to search for, those that pass a test."""
    rows = np.zeros(len(cells), bool)
    if cells.dtype == object:
        rows[:] = [isinstance(cell, str) and part in cell for cell in cells.to_numpy()]
    elif cells.dtype.kind not in "fiub":
        rows[:] = cells.str.contains(part, regex=False, na=False)
    rows[rows] = [holds(text.strip()) for text in cells[rows]]
    return rows


def without_remarks(sheet: Sheet) -> Sheet:
    """Drops comments, and the header where it comes again."""
    again = np.ones(len(sheet), bool)
    # From the right, where a column of numbers is likelier to end the search at once.
    for column, name in reversed(list(enumerate(sheet.header))):
        if again.any() and not name.startswith("Unnamed: "):
            again &= _rows_where(sheet.frame[column], name, name.__eq__)
    is_remark = _rows_where(sheet.frame[0], "#", lambda text: text.startswith("# "))
    return sheet.only(~(is_remark | again))


def _checked(sheet: Sheet, width: int, delimiter: str) -> Sheet:
    def has_rows(text: str) -> bool:
        """A note of several lines is fine; a cell that swallowed whole rows is not."""
        return any(line.count(delimiter) >= max(2, width - 1) for line in text.splitlines()[1:])

    for column in sheet.frame:
        if (rows := _rows_where(sheet.frame[column], "\n", has_rows)).any():
            raise _open_quote(sheet.path, sheet.place(int(rows.argmax())))
        if column >= width and (rows := sheet.labels(column).test(bool)).any():
            raise SeedbedError(
                f"{sheet.path}, line {sheet.place(int(rows.argmax()))}: has more cells than the "
                f"header's {width}. Put values that contain '{delimiter}' in quotes."
            )
    return sheet
