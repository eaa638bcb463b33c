"""A loaded table. It gives its columns as numbers or labels, or says which cell is at fault."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.imports.paths import MAX_WHOLE
from seedbed.imports.points import Floats, Ints, Mask
from seedbed.imports.tables.names import NAMES, folded
from seedbed.imports.tables.numbers import EMPTY, parsed, tidied
from seedbed.study.reads import Reads


class Numbers(NamedTuple):
    values: Floats
    filled: Mask
    """False for an empty cell, but not for one that says `nan`."""


class Labels(NamedTuple):
    codes: Ints
    texts: list[str]

    def at(self, row: int) -> str:
        return self.texts[int(self.codes[row])]

    def test(self, holds: Callable[[str], bool]) -> Mask:
        return np.array([holds(text) for text in self.texts], bool)[self.codes]


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    frame: Any
    """Its columns are numbered as in `header`. Its index counts the file's rows from 0."""
    unit: str = "row"
    number_of: Callable[[int], int] = (1).__add__
    """From the frame's index to the line, row or record that a user would look for."""
    has_semicolons: bool = False
    """Then 1.234 may well be a thousand and more."""

    @classmethod
    def of(cls, path: Path, frame: Any, **details: Any) -> "Sheet":
        header = [str(name).strip() or f"Unnamed: {at}" for at, name in enumerate(frame.columns)]
        return cls(path, header, frame.set_axis(range(len(header)), axis="columns"), **details)

    def __len__(self) -> int:
        return len(self.frame)

    def only(self, rows: Mask) -> "Sheet":
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def with_column(self, name: str, cells: Any) -> "Sheet":
        frame = self.frame.copy(deep=False)
        frame[len(self.header)] = cells
        return replace(self, header=[*self.header, name], frame=frame)

    def find_all(self, names: Sequence[str]) -> list[int]:
        wanted = set(map(folded, names))
        return [column for column, name in enumerate(self.header) if folded(name) in wanted]

    def find(self, names: Sequence[str]) -> int | None:
        """The column that has the first of these names or else, if only one does, another."""
        for found in map(self.find_all, (names[:1], names[1:])):
            if len(found) > 1:
                twins = listed(f"'{self.header[column]}'" for column in found)
                raise SeedbedError(
                    f"{self.path}: the columns {twins} could each be '{names[0]}'. "
                    "Rename one, or choose under `reads.columns`."
                )
            if found:
                return found[0]
        return None

    def named(self, name: str) -> int:
        if self.header.count(name) == 1:
            return self.header.index(name)
        if (column := self.find([name])) is None:
            raise SeedbedError(f"{self.path} has no column '{name}'. {suggest(name, self.header)}")
        return column

    def column_for(self, role: str, reads: Reads) -> int | None:
        name = getattr(reads.columns, role)
        return self.named(name) if name else self.find(NAMES[role])

    def place(self, row: int) -> int:
        return self.number_of(int(self.frame.index[row]))

    def refuse(self, rows: Mask, column: int, problem: str) -> None:
        """Raises for the first of these rows, if there is one."""
        if rows.any():
            row = int(rows.argmax())
            cell = f"'{self.labels(column).at(row)[:80]}' in column '{self.header[column]}'"
            raise SeedbedError(f"{self.path}, {self.unit} {self.place(row)}: {cell} {problem}")

    def labels(self, column: int) -> Labels:
        """The texts are in the order of their first rows."""
        cells = self.frame[column]
        codes, written = pd.factorize(cells.astype("string") if cells.dtype == object else cells)
        # An empty cell has the code -1, and so the last text.
        merged, texts = pd.factorize(pd.Series([*(str(x).strip() for x in written), ""]))
        return Labels(merged.astype(np.int32)[codes], list(texts))

    def numbers(self, column: int, decimal: str | None, whole: bool = False) -> Numbers:
        values, filled, is_text, texts = self._split(column)
        if len(texts):
            rows = np.flatnonzero(is_text)
            is_empty = texts.isin(EMPTY).to_numpy()
            mark = decimal or self._decimal_mark(column, texts[~is_empty], rows[~is_empty], whole)
            values[rows], filled[rows] = parsed(texts, mark)
            is_text[rows[is_empty]] = False
            self.refuse(is_text & ~filled, column, "is not a number")
        if whole:
            is_whole = values >= 0
            if self.frame[column].dtype.kind not in "iu":
                is_whole &= (values == np.floor(values)) & (values < np.inf)
            self.refuse(filled & ~is_whole, column, "is not a whole number from 0 up")
            self.refuse(values > MAX_WHOLE, column, f"is above the limit of {MAX_WHOLE:,}")
        return Numbers(values, filled)

    def any_numbers(self, column: int) -> Numbers:
        """For columns in which all that matters is whether a number is finite."""
        values, filled, is_text, texts = self._split(column)
        if len(texts):
            values[is_text], filled[is_text] = parsed(texts.str.replace(",", ""), ".")
        return Numbers(values, filled)

    def _split(self, column: int) -> tuple[Floats, Mask, Mask, Any]:
        """The cells that were loaded as numbers, and the others as text."""
        cells = self.frame[column]
        filled = cells.notna().to_numpy(copy=True)
        if cells.dtype.kind in "fiu":
            return cells.to_numpy(float, na_value=np.nan), filled, np.zeros(0, bool), []
        is_text = filled.copy()
        values = np.full(len(cells), np.nan)
        if cells.dtype == object:
            is_text &= ~cells.map(type).isin([float, int]).to_numpy()
            values[filled & ~is_text] = cells[filled & ~is_text].to_numpy(float)
        texts = cells[is_text].astype("string").reset_index(drop=True)
        return values, filled, is_text, tidied(texts)

    def _decimal_mark(self, column: int, texts: Any, rows: Ints, whole: bool) -> str:
        """The one under which all the column's numbers can be read."""
        if not self.has_semicolons and not texts.str.contains(",").any():
            return "."
        is_marked = texts.str.contains("[.,]").to_numpy(bool)
        readings = {mark: parsed(texts[is_marked], mark) for mark in ".,"}
        fits = {mark: is_number.sum() for mark, (_, is_number) in readings.items()}
        if not is_marked.any() or min(fits.values()) < is_marked.sum():
            return max(fits, key=fits.__getitem__)
        if not whole:
            both = " or ".join(f"{values[0]:g}" for values, _ in readings.values())
            remedy = "Set `reads: {decimal: '.'}` or `reads: {decimal: ','}`."
            first = np.arange(len(self)) == rows[is_marked][0]
            self.refuse(first, column, f"could be {both}. {remedy}")
        return "." if "," in texts[is_marked].iloc[0] else ","
