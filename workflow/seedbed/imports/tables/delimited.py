"""CSV and its kin, as people save them: any separator, titles above, a header that repeats."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from seedbed.errors import SeedbedError
from seedbed.files import stamp
from seedbed.imports.points import Mask
from seedbed.imports.tables import names
from seedbed.imports.tables.kinds import OPENERS
from seedbed.imports.tables.sheet import Sheet
from seedbed.study.reads import Reads
from seedbed.study.values import NUMBER

HEADER_WITHIN = 50
Rows = list[list[str]]


def open_text(path: Path) -> TextIO:
    opener: Callable[..., Any] = OPENERS.get(path.suffix.lower(), open)
    file: TextIO = opener(path, "rt", encoding="utf-8-sig")
    return file


def _rows(file: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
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


def load(path: Path, reads: Reads, usual: Sequence[str] = ()) -> Sheet:
    """`usual` are the names of the columns, should the file have no header."""
    heads = {delimiter: _head(path, delimiter) for delimiter in ",;\t|"}
    delimiter = max(heads, key=lambda key: len(_first_row(heads[key])))
    skipped, header = 0, _by_position(path, heads[delimiter], reads, usual)
    if not header:
        delimiter, at = find_header(path, heads, reads)
        skipped, header = at + 1, heads[delimiter][at]
    if delimiter == "\t" and _is_lined_up(header, heads[delimiter][skipped:]):
        return _lined_up(path, [name for name in header if name], skipped)
    width = max(map(len, heads[delimiter][max(skipped - 1, 0) :]))
    wanted = names.text_names(reads)
    labels = tuple(at for at, name in enumerate(header) if names.folded(name) in wanted)
    # Where 1.234 may be a thousand and more, pandas must take nothing for a number.
    texts = range(len(header)) if delimiter == ";" or reads.decimal == "," else labels
    return _parse(path, stamp(path), delimiter, skipped, tuple(header), width, texts)


def _first_row(head: Rows) -> list[str]:
    return next((cells for cells in head if any(cells) and not cells[0].startswith("#")), [])


def _by_position(path: Path, head: Rows, reads: Reads, usual: Sequence[str]) -> list[str]:
    """The names for a table that has no header, and none for one that has."""
    first = _first_row(head)
    positions, value = [str(at) for at in range(len(first))], names.value_names(reads)[0]
    is_named = any(names.folded(cell) in names.KNOWN for cells in head for cell in cells)
    # pandas names its columns 0, 1, 2, beside an index that has no name.
    if is_named or not first or first in (positions, ["", *positions[:-1]]):
        return []
    if value.isdecimal():
        return positions
    if not (all(map(NUMBER.fullmatch, filter(None, first))) and (reads.file or usual)):
        return []
    if names.count_values([cell for cells in head for cell in cells], reads) and len(first) > 1:
        return []
    # Two numbers could also be a seed and its score, unless the path names the seed.
    is_curve = len(first) == 2 and reads.repeats == "attempts"
    if known := list(usual) or {1: [value], 2: ["step", value] * is_curve}.get(len(first)):
        return [*known, *positions[len(known) :]]
    raise names.NoValues(
        f"{path} has no header. Name its columns by their positions from 0, as in "
        "`reads: {columns: {step: 0, return: 1}}` or `reads: {columns: {seed: 0, score: 1}}`."
    )


def _is_lined_up(header: list[str], body: Rows) -> bool:
    """Whether several tabs in a row only fill space, and do not stand for empty cells."""
    last = max(at for at, name in enumerate(header) if name)
    gaps = [at for at in range(1, last) if not header[at]]
    rows = [cells for cells in body if sum(map(bool, cells)) > 1]
    if gaps:
        return any(len(x) <= last or any(x[at] for at in gaps) or any(x[last + 1 :]) for x in rows)
    return any("" in x[: last + 1] and any(x[last + 1 :]) for x in rows)


def _lined_up(path: Path, header: list[str], skipped: int) -> Sheet:
    """A title such as `Env: Hopper-v4` names the env of the rows beneath it."""
    rows, env = {}, []
    with open_text(path) as file:
        for line, cells in _rows(file, "\t"):
            cells = [cell for cell in cells if cell]
            key, _, name = " ".join(cells).partition(":")
            if name and names.folded(key) in names.NAMES["env"]:
                env = [name.strip()]
            elif line > skipped and cells != header and re.match(r"[^#]*\w", " ".join(cells)):
                if len(cells) != len(header):
                    raise _misfit(path, line, len(cells), len(header))
                rows[line] = [*cells, *env]
    frame = pd.DataFrame(rows.values(), columns=[*header, "env"] if env else header, dtype="str")
    return Sheet.of(path, frame, unit="line", number_of=list(rows).__getitem__)


def _misfit(path: Path, line: int, cells: int, width: int) -> SeedbedError:
    return SeedbedError(
        f"{path}, line {line}: has {cells} cells, but the header has {width}, so it is not "
        "known which is which. Write `nan` or leave an empty cell where there is no value."
    )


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
        frame = read(width := _widest_row(path, delimiter, skipped), texts)
    # Naming their types at once would slow down the usual case, in which pandas finds them.
    if not all(isinstance(frame[column].dtype, pd.StringDtype) for column in texts):
        frame = read(width, texts)
    frame.columns = [*header, *[""] * (frame.shape[1] - len(header))]
    sheet = Sheet.of(path, frame, unit="line", number_of=line_of, has_semicolons=delimiter == ";")
    sheet = _checked(without_remarks(sheet), len(header), delimiter)
    _refuse_short_rows(sheet, delimiter, skipped)
    return sheet


def _refuse_short_rows(sheet: Sheet, delimiter: str, skipped: int) -> None:
    """pandas fills them up at the end. A row may stop before its notes, but not its numbers."""
    numeric = (x for x in reversed(sheet.frame.columns) if sheet.any_numbers(x).filled.any())
    if (last := next(numeric, None)) is None or sheet.frame[last].notna().all():
        return
    suspects = set(sheet.frame.index[sheet.frame[last].isna()])
    with open_text(sheet.path) as file:
        # Not the last line without its end, which a crash may have cut off.
        whole = (line for line in file if line.endswith("\n"))
        for row, (line, cells) in enumerate(islice(_rows(whole, delimiter), skipped, None)):
            if row in suspects and len(cells) <= last and sum(map(bool, cells)) > 1:
                raise _misfit(sheet.path, line, len(cells), len(sheet.header))


def _open_quote(path: Path, line: int) -> SeedbedError:
    return SeedbedError(f"{path}, line {line}: a quote is never closed")


def _widest_row(path: Path, delimiter: str, skipped: int) -> int:
    """Raises if what stopped pandas is a quote."""
    with open_text(path) as file:
        *_, (first, _) = islice(_rows(file, delimiter), skipped + 1)
    widest, line = 0, first
    with open_text(path) as file:
        list(islice(file, first - 1))
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                widest, line = max(widest, len(cells)), reader.line_num + first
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
