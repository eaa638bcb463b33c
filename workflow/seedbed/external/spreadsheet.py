"""Cells of a CSV or JSON Lines file, taken as people save them."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from seedbed.errors import SeedbedError, listed
from seedbed.study.loading import read_text

MAX_MB = 200
HEADER_WITHIN = 50
MAX_WHOLE = 2**53 - 1
"""Larger whole numbers would be rounded, and two seeds could become one."""
EMPTY = {"", "na", "n/a", "#n/a", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}
_SPACES = re.compile(r"(?<=\d)[\s'_\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")


def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().strip('"').lstrip("#").strip().casefold())


@dataclass
class Sheet:
    path: Path
    header: list[str]
    lines: list[int]
    rows: list[list[str]]
    delimiter: str

    def find(self, names: Sequence[str]) -> int | None:
        """The column that has the first of these names or else, if only one does, another."""
        header = [folded(name) for name in self.header]
        for wanted in ([folded(names[0])], [folded(name) for name in names[1:]]):
            found = [column for column, name in enumerate(header) if name in wanted]
            if len(found) > 1:
                twins = listed(f"'{self.header[column]}'" for column in found)
                raise SeedbedError(
                    f"{self.path}: the columns {twins} could each be '{names[0]}'. "
                    "Rename one, or choose under `reads.columns`."
                )
            if found:
                return found[0]
        return None

    def error(self, row: int, column: int, problem: str) -> SeedbedError:
        cell = f"'{self.rows[row][column]}' in column '{self.header[column]}'"
        return SeedbedError(f"{self.path}, line {self.lines[row]}: {cell} {problem}")

    def numbers(self, column: int, decimal: str | None, whole: bool = False) -> list[float | None]:
        """None for an empty cell."""
        texts = [_SPACES.sub("", row[column]).replace("\N{MINUS SIGN}", "-") for row in self.rows]
        mark = decimal or self._decimal_mark(column, texts, whole)
        numbers: list[float | None] = []
        for row, text in enumerate(texts):
            value = None if text.casefold() in EMPTY else _number(text, mark)
            if value is None and text.casefold() not in EMPTY:
                raise self.error(row, column, "is not a number")
            if whole and value is not None and not (value >= 0 and value.is_integer()):
                raise self.error(row, column, "is not a whole number from 0 up")
            if whole and value is not None and value > MAX_WHOLE:
                raise self.error(row, column, f"is above the limit of {MAX_WHOLE:,}")
            numbers.append(value)
        return numbers

    def _decimal_mark(self, column: int, texts: list[str], whole: bool) -> str:
        """The one under which all the column's numbers can be read."""
        marked = {row: text for row, text in enumerate(texts) if "." in text or "," in text}
        if self.delimiter != ";" and not any("," in text for text in marked.values()):
            return "."
        fitting = [m for m in ".," if all(_number(x, m) is not None for x in marked.values())]
        if len(fitting) < 2 or not marked:
            return fitting[0] if fitting else "."
        row, text = next(iter(marked.items()))
        if whole:
            return "." if "," in text else ","
        readings = f"could be {_number(text, '.'):g} or {_number(text, ','):g}."
        remedy = "Set `reads: {decimal: '.'}` or `reads: {decimal: ','}`."
        raise self.error(row, column, f"{readings} {remedy}")


def _number(text: str, decimal: str) -> float | None:
    group = "," if decimal == "." else "."
    if group in text:
        grouped = rf"[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{decimal}\d*)?"
        if not re.fullmatch(grouped, text):
            return None
    try:
        return float(text.replace(group, "").replace(decimal, "."))
    except ValueError:
        return None


def read_sheet(path: Path, value_names: Sequence[str]) -> Sheet:
    """The header is the first row that has one of `value_names`; titles above it are skipped."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise SeedbedError(f"{path} is a workbook; save the sheet as CSV (UTF-8)")
    if path.is_file() and path.stat().st_size > MAX_MB * 10**6:
        raise SeedbedError(f"{path} is larger than the limit of {MAX_MB} MB")
    text = read_text(path)
    if text.lstrip().startswith("{"):
        return _from_json_lines(path, text)
    wanted = {folded(name) for name in value_names}
    candidates = [
        (len(cells), -line, delimiter)
        for delimiter in ",;\t|"
        for line, cells in islice(_records(path, text, delimiter, strict=False), HEADER_WITHIN)
        if wanted.intersection(map(folded, cells))
    ]
    if not candidates:
        first = next((line for line in text.splitlines() if line.strip()), "")
        raise SeedbedError(
            f"{path} has no column {' or '.join(map(repr, value_names))}; name yours under "
            f"`reads.columns`. The file begins: {first[:300]!r}"
        )
    _, header_line, delimiter = max(candidates)
    records = [item for item in _records(path, text, delimiter, True) if item[0] >= -header_line]
    header = records[0][1]
    width = max(column for column, name in enumerate(header) if name) + 1
    sheet = Sheet(path, header, [], [], delimiter)
    for line, cells in records[1:]:
        if cells == header or cells[0].startswith("# "):
            continue
        if any(cells[len(header) :]):
            raise SeedbedError(
                f"{path}, line {line}: has more cells than the header's {width}. "
                f"Put values that contain '{delimiter}' in quotes."
            )
        sheet.lines.append(line)
        sheet.rows.append(cells + [""] * (len(header) - len(cells)))
    return sheet


def _records(
    path: Path, text: str, delimiter: str, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if strict and any(delimiter in cell.partition("\n")[2] for cell in cells):
                # A multi-line note is fine; a cell that swallowed whole rows is not.
                _refuse_open_quote(path, cells, delimiter, reader.line_num)
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        if strict:
            raise SeedbedError(f"{path}, line {reader.line_num}: {error}") from None


def _refuse_open_quote(path: Path, cells: list[str], delimiter: str, last_line: int) -> None:
    inner = [line for cell in cells for line in cell.splitlines()[1:]]
    if any(line.count(delimiter) >= max(2, len(cells) - 1) for line in inner):
        raise SeedbedError(f"{path}, line {last_line - len(inner)}: a quote is never closed")


def _from_json_lines(path: Path, text: str) -> Sheet:
    records: dict[int, dict[str, str]] = {}
    for line, content in enumerate(text.split("\n"), start=1):
        try:
            if content.strip():
                records[line] = dict(_flattened(json.loads(content)))
        except (ValueError, AttributeError):
            raise SeedbedError(f"{path}, line {line}: is not one JSON object") from None
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    rows = [[record.get(name, "") for name in header] for record in records.values()]
    return Sheet(path, header, list(records), rows, "")


def _flattened(record: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}/")
        elif value is not None:
            yield prefix + name, str(value)
