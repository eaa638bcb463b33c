"""A long table whose columns have their roles: env, seed, step, value, measure and status."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from seedbed.errors import SeedbedError
from seedbed.imports.ambiguities import telling_apart
from seedbed.imports.points import Floats, Ints, Mask
from seedbed.imports.tables import names
from seedbed.imports.tables.reshaping import POSITION, stacked, unrolled, wanted_rows
from seedbed.imports.tables.sheet import Labels, Sheet
from seedbed.study.reads import Measure, Reads

_EMPTY = "is empty; every row needs one"


class Table:
    def __init__(self, sheet: Sheet, reads: Reads, score: Measure) -> None:
        """The values are taken for `score`, the study's, unless `reads` or a column says."""
        sheet, reads = stacked(wanted_rows(sheet, reads), reads)
        self.reads, self.score, self.measure = reads, score, reads.measure or score
        self.env, self.seed, self.step = (
            sheet.column_for(role, reads) for role in ("env", "seed", "step")
        )
        self.has_curves = self.step is not None or reads.step_size is not None
        roles = ["returns", "score"] if self.has_curves else ["score", "returns"]
        roles.sort(key=lambda role: getattr(reads.columns, role) is None)
        self.role, self.value = next(
            (role, at) for role in roles if (at := sheet.column_for(role, reads)) is not None
        )
        self.sheet = sheet = unrolled(sheet, self.value, self.step)
        self._refuse_mean_of_seeds()
        self.values, self.filled = sheet.numbers(self.value, reads.decimal)
        self.position = sheet.find([POSITION])
        measure = sheet.find(["measure"])
        self.is_train = self._is_train(measure)
        self._statuses = {at: sheet.labels(at) for at in sheet.find_all(names.STATUS)}
        used = {self.env, self.seed, self.step, self.value, self.position, measure}
        self.unused = [column for column in range(len(sheet.header)) if column not in used]
        self._labels = cache(sheet.labels)

    def _refuse_mean_of_seeds(self) -> None:
        header = self.sheet.header
        if self.seed is not None or self.reads.repeats == "attempts":
            return
        if (seeds := names.pattern_of_seeds(header)) and self.value not in names.fitting(
            seeds, header
        ):
            key = "return" if self.has_curves else "score"
            raise SeedbedError(
                f"{self.sheet.path} has a column per seed, so '{header[self.value]}' is probably "
                f"not a single run. To read the seeds, set `{key}: '{seeds}'` under "
                "`reads.columns`. If it is one run, set `reads.repeats: attempts`."
            )

    def _is_train(self, column: int | None) -> Mask:
        if column is None:
            return np.full(len(self.sheet), self.measure == "train")
        labels = self.sheet.labels(column)
        is_odd = labels.test(lambda text: text.casefold() not in ("eval", "train", ""))
        self.sheet.refuse(is_odd, column, "is neither 'eval' nor 'train'")
        return labels.test(lambda text: (text.casefold() or self.measure) == "train")

    def _whole_numbers(self, column: int) -> Floats:
        """NaN for an empty cell, which only a row without a value may have."""
        numbers = self.sheet.numbers(column, self.reads.decimal, whole=True)
        self.sheet.refuse(self.filled & ~numbers.filled, column, _EMPTY)
        return numbers.values

    @cached_property
    def steps(self) -> Floats | None:
        """In the table's own unit; None if they follow from the order of the rows."""
        column = self.position if self.step is None else self.step
        if column is None or column == self.position or not self.reads.step_size:
            return None if column is None else self._whole_numbers(column)
        # A unit such as a million steps comes in fractions.
        steps, filled = self.sheet.numbers(column, self.reads.decimal)
        self.sheet.refuse(self.filled & ~filled, column, _EMPTY)
        is_step = (steps >= 0) & np.isfinite(steps)
        self.sheet.refuse(filled & ~is_step, column, "is not a number from 0 up")
        return steps

    def envs(self) -> Labels | None:
        if self.env is None:
            return None
        envs = self.sheet.labels(self.env)
        self.sheet.refuse(self.filled & ~envs.test(bool), self.env, _EMPTY)
        return envs

    def seeds(self) -> Floats | None:
        if self.seed is None:
            return None
        if not self.reads.columns.seed or self.sheet.any_numbers(self.seed).filled.any():
            return self._whole_numbers(self.seed)
        # Runs that go by names are numbered in the order of their first rows.
        runs = self.sheet.labels(self.seed)
        self.sheet.refuse(self.filled & ~runs.test(bool), self.seed, _EMPTY)
        is_summary = runs.test(lambda name: name.casefold() in names.SUMMARIES)
        self.sheet.refuse(is_summary, self.seed, "does not look like a run")
        return np.where(runs.test(bool), runs.codes + 1, np.nan)

    @cached_property
    def row_numbers(self) -> Floats | None:
        """Each value's place in its list, or the index that pandas wrote."""
        column = self.sheet.find([names.INDEX]) if self.position is None else self.position
        return None if column is None else self.sheet.any_numbers(column).values

    def statuses(self, row: int) -> dict[str, str]:
        """From what each column of statuses says to the reason that it gives a run."""
        said = {self.sheet.header[at]: x.at(row).casefold() for at, x in self._statuses.items()}
        return {text: f"its {name.casefold()} is '{text}'" for name, text in said.items()}

    @cached_property
    def says_diverged(self) -> Mask:
        rows = np.zeros(len(self.sheet), bool)
        for statuses in self._statuses.values():
            rows |= statuses.test(lambda text: text.casefold() == "diverged")
        return rows

    def telling_apart(self, rows: Ints) -> Iterator[str]:
        """The unused columns in which rows with the same step differ as runs would."""
        if self.unused and self.steps is not None:
            rows = rows[self.filled[rows]]
            places = np.unique(self.steps[rows], return_inverse=True)[1] * 2 + self.is_train[rows]
            columns = ((self.sheet.header[c], self._labels(c).codes[rows]) for c in self.unused)
            yield from telling_apart(places, columns)
