"""Runs in a table: one final score per row, or curves of returns against steps."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from pathlib import Path

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.external.logs import Logs, Point, is_loss, latest_attempt, sounds_averaged
from seedbed.external.spreadsheet import Sheet, read_sheet
from seedbed.study.model import Measure, Reads

NAMES = {
    "env": ["env", "env_id", "environment", "game", "task"],
    "seed": ["seed", "run"],
    "step": ["step", "steps", "timestep", "timesteps", "global_step"],
    "returns": ["return"],
    "score": ["score"],
}
MIN_ATTEMPT_ROWS = 10
Key = tuple[str | None, int | None]
"""A run's env and seed; None where the table has no such column."""


@dataclass(frozen=True)
class FinalScore:
    value: float | None
    """None for an empty cell."""
    measure: Measure


def value_names(reads: Reads) -> list[str]:
    named = [name for name in (reads.columns.returns, reads.columns.score) if name]
    return named or NAMES["returns"] + NAMES["score"]


def read_table(path: Path, reads: Reads, measure: Measure) -> dict[Key, Logs | FinalScore]:
    """`measure` is what the values are taken for unless `reads` or a `measure` column says."""
    return _Table(read_sheet(path, value_names(reads)), reads, reads.measure or measure).runs()


class _Table:
    def __init__(self, sheet: Sheet, reads: Reads, measure: Measure) -> None:
        self.sheet, self.reads, self.measure = sheet, reads, measure
        self._keep_wanted_rows()
        self.step = self._column("step")
        roles = ["score", "returns"] if self.step is None else ["returns", "score"]
        roles.sort(key=lambda role: getattr(reads.columns, role) is None)
        found = (column for role in roles if (column := self._column(role)) is not None)
        if (value := next(found, None)) is None:
            raise self._no_column(value_names(reads)[0])
        self.value = value
        self.values = sheet.numbers(value, reads.decimal)
        self.measure_column = sheet.find(["measure"])
        self.status_column = sheet.find(["status"])

    def _no_column(self, name: str) -> SeedbedError:
        hint = suggest(name, self.sheet.header)
        return SeedbedError(f"{self.sheet.path} has no column '{name}'. {hint}")

    def _column(self, role: str) -> int | None:
        named = getattr(self.reads.columns, role)
        column = self.sheet.find([named] if named else NAMES[role])
        if named and column is None:
            raise self._no_column(named)
        return column

    def _keep_wanted_rows(self) -> None:
        sheet = self.sheet
        for name, wanted in self.reads.where.items():
            if (column := sheet.find([name])) is None:
                raise self._no_column(name)
            kept = [row for row, cells in enumerate(sheet.rows) if cells[column] == wanted]
            if not kept:
                hint = suggest(wanted, {cells[column]: None for cells in sheet.rows})
                raise SeedbedError(f"{sheet.path}: no row has {name} '{wanted}'. {hint}")
            sheet.lines, sheet.rows = [sheet.lines[r] for r in kept], [sheet.rows[r] for r in kept]
        if not sheet.rows:
            raise SeedbedError(f"{sheet.path} has no rows below its header")
        for name in ("algorithm", "algo", "agent"):
            column = sheet.find([name])
            held = sorted({row[column] for row in sheet.rows} - {""}) if column is not None else []
            if len(held) > 1:
                raise SeedbedError(
                    f"{sheet.path} holds several algorithms ({listed(held)}). Give each an entry "
                    f"of its own, with `reads: {{where: {{{name}: {held[0]}}}}}`."
                )

    def _whole_numbers(self, column: int | None) -> list[int | None]:
        """A cell may be empty only in a row that has no value either."""
        if column is None:
            return [None] * len(self.values)
        numbers = self.sheet.numbers(column, self.reads.decimal, whole=True)
        for row, number in enumerate(numbers):
            if number is None and self.values[row] is not None:
                raise self.sheet.error(row, column, "is empty; every row needs one")
        return [None if number is None else int(number) for number in numbers]

    def runs(self) -> dict[Key, Logs | FinalScore]:
        env_column, seed_column = self._column("env"), self._column("seed")
        rows_of: dict[Key, list[int]] = defaultdict(list)
        for row, seed in enumerate(self._whole_numbers(seed_column)):
            env = None if env_column is None else self.sheet.rows[row][env_column]
            if env_column is not None and not env and self.values[row] is not None:
                raise self.sheet.error(row, env_column, "is empty; every row needs one")
            if env != "" and (seed is not None or seed_column is None):
                rows_of[env, seed].append(row)
        if self.step is None:
            return {key: self._final_score(key, rows) for key, rows in rows_of.items()}
        steps = self._whole_numbers(self.step)
        losses = [
            [_leniently(cells[column]) for cells in self.sheet.rows]
            for column, name in enumerate(self.sheet.header)
            if is_loss(name) and column != self.value
        ]
        return {key: self._curves(rows, steps, losses) for key, rows in rows_of.items()}

    def _measure_of(self, row: int) -> Measure:
        if self.measure_column is None:
            return self.measure
        match self.sheet.rows[row][self.measure_column].casefold():
            case "eval":
                return "eval"
            case "train":
                return "train"
            case "":
                return self.measure
        raise self.sheet.error(row, self.measure_column, "is neither 'eval' nor 'train'")

    def _status_of(self, row: int) -> str:
        column = self.status_column
        return "" if column is None else self.sheet.rows[row][column].casefold()

    def _final_score(self, key: Key, rows: list[int]) -> FinalScore:
        rows = [row for row in rows if self._measure_of(row) == self.measure] or rows
        for row in rows[1:]:
            if key[1] is None or repr(self.values[row]) != repr(self.values[rows[0]]):
                cause = "has no seed column" if key[1] is None else "gives one run two scores"
                raise SeedbedError(
                    f"{self.sheet.path} {cause}: see lines {self.sheet.lines[rows[0]]} and "
                    f"{self.sheet.lines[row]}. Give each run one row with its own seed or, for "
                    "curves, add a step column or name it under `reads.columns`."
                )
        status, value = self._status_of(rows[0]), self.values[rows[0]]
        by_status = {"diverged": math.nan, "failed": None, "crashed": None}
        return FinalScore(by_status.get(status, value), self._measure_of(rows[0]))

    def _curves(
        self, rows: list[int], steps: list[int | None], losses: list[list[float | None]]
    ) -> Logs:
        logs = Logs()

        def points(values: list[float | None], rows: list[int]) -> list[Point]:
            pairs = ((steps[row], values[row]) for row in rows)
            logged = [Point(s, value) for s, value in pairs if s is not None and value is not None]
            attempts = _attempts(logged)
            if len(attempts) > 1 and values is self.values:
                logs.notices.append("its steps start over, so its last attempt counts")
            return latest_attempt(attempts)

        averaged = self.reads.averaged
        if averaged is None:
            averaged = sounds_averaged(self.sheet.header[self.value])
        for measure in dict.fromkeys(map(self._measure_of, rows)):
            own = [row for row in rows if self._measure_of(row) == measure]
            logs.set_returns(measure, _without_placeholders(points(self.values, own)), averaged)
        for loss in losses:
            logged = points(loss, rows)
            # Before the first update there is no loss, for which some loggers write NaN.
            logs.watch(list(dropwhile(lambda point: math.isnan(point.value), logged)) or logged)
        if not logs.notices:
            logs.reach(max(steps[row] or 0 for row in rows))
        if any(self._status_of(row) == "diverged" for row in rows):
            logs.diverged_at = logs.last_step
        return logs


def _leniently(text: str) -> float | None:
    """For losses, where all that matters is whether they are finite."""
    try:
        return float(text.replace(",", ""))
    except ValueError:
        return None


def _attempts(points: list[Point]) -> list[list[Point]]:
    """Split where a log starts over. Rows that are merely out of order are one attempt."""
    starts = [i + 1 for i, (a, b) in enumerate(pairwise(points)) if b.step < a.step]
    parts = [points[a:b] for a, b in pairwise([0, *starts, len(points)])]
    steps = [{point.step for point in part} for part in parts]
    repeats = len(set().union(*steps)) < sum(map(len, steps))
    are_long = all(len(part) >= MIN_ATTEMPT_ROWS for part in parts)
    is_mostly_rising = len(starts) <= max(1, len(set().union(*steps)) // 4)
    if starts and ((repeats and is_mostly_rising) or are_long):
        return parts
    return [sorted(points, key=lambda point: point.step)]


def _without_placeholders(points: list[Point]) -> list[Point]:
    """Some loggers write NaN for "nothing yet". It means divergence only if it comes to stay."""
    logged = [i for i, point in enumerate(points) if not math.isnan(point.value)]
    has_gaps = bool(logged) and logged[-1] - logged[0] >= len(logged)
    tail = points[logged[-1] + 1 :] if logged and not has_gaps else []
    return [points[i] for i in logged] + tail
