"""Runs in a table: one final score per row, or curves of returns against steps."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from seedbed import log
from seedbed.errors import SeedbedError, listed, suggest
from seedbed.external.ambiguities import maybe_running_means, maybe_several_runs
from seedbed.external.logs import (
    Failed,
    Logs,
    Point,
    is_loss,
    it_wrote,
    latest_attempt,
    sounds_averaged,
)
from seedbed.external.spreadsheet import read_sheet
from seedbed.runs.model import CURVE_COLUMNS
from seedbed.study.model import Measure, Reads

NAMES = {
    "env": ["env", "env_id", "environment", "game", "task"],
    "seed": ["seed", "run", "trial"],
    "step": ["step", "steps", "timestep", "timesteps", "global_step"],
    "returns": ["return"],
    "score": ["score"],
}
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
FAILED = ("failed", "crashed", "killed")
Key = tuple[str | None, int | None]
"""A run's env and seed; None where the table has no such column."""


@dataclass(frozen=True)
class FinalScore:
    value: float | None
    """None for an empty cell."""
    measure: Measure


Runs = dict[Key, Logs | FinalScore | Failed]


def recognises(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES


def read(files: Sequence[Path], reads: Reads, measure: Measure) -> Logs:
    path = _only_table(files, reads)
    runs = list(read_table(path, reads, measure).values())
    if len(runs) != 1:
        raise SeedbedError(f"{path} holds {len(runs)} runs where one is expected")
    if isinstance(runs[0], Failed):
        raise SeedbedError(runs[0].reason)
    if not isinstance(runs[0], Logs):
        raise SeedbedError(f"{path} has no step column; name yours under `reads.columns`")
    return runs[0]


def _only_table(files: Sequence[Path], reads: Reads) -> Path:
    own = [path for path in files if path.name == log.FILE_NAME]
    tables = own or [path for path in files if reads.file or recognises(path)]
    tables = tables or [path for path in files if path.suffix == ".json"]
    if not tables:
        raise SeedbedError(f"it left no logs that Seedbed can read. {it_wrote(files)}")
    fitting = [path for path in tables if len(tables) == 1 or _has_returns(path, reads)]
    if len(fitting) > 1:
        names = listed(path.name for path in fitting)
        raise SeedbedError(f"several tables hold returns ({names}); choose one with `reads.file`")
    return (fitting or tables)[0]


def _has_returns(path: Path, reads: Reads) -> bool:
    try:
        return read_sheet(path, value_names(reads)).find(value_names(reads)) is not None
    except SeedbedError:
        return False


def value_names(reads: Reads) -> list[str]:
    named = [name for name in (reads.columns.returns, reads.columns.score) if name]
    return named or NAMES["returns"] + NAMES["score"]


def read_table(path: Path, reads: Reads, measure: Measure) -> Runs:
    """`measure` is the study's. The values are taken for it unless `reads` or a column says."""
    return _Table(path, reads, measure).runs()


def starts_over_after(line: int, path: Path, reads: Reads) -> bool:
    """Whether the rows below this line are a run of their own, as far as their steps tell."""
    try:
        table = _Table(path, reads, "eval")
    except SeedbedError:
        return False
    placed = [
        (at, x) for at, x in zip(table.sheet.lines, table.steps, strict=True) if x is not None
    ]
    above, below = [x for at, x in placed if at <= line], [x for at, x in placed if at > line]
    return bool(above and below) and (below[0] < above[-1] or below[0] <= above[0])


class _Table:
    def __init__(self, path: Path, reads: Reads, score: Measure) -> None:
        self.sheet = sheet = read_sheet(path, value_names(reads))
        self.reads, self.score, self.measure = reads, score, reads.measure or score
        self.is_own_log = path.name == log.FILE_NAME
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
        self.steps = self._whole_numbers(self.step)
        used = {self.step, value, self.measure_column, self._column("env"), self._column("seed")}
        self.unused = [column for column in range(len(sheet.header)) if column not in used]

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
        for name in ("algorithm", "algo", "agent", "method"):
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

    def runs(self) -> Runs:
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
        losses = [
            [_leniently(cells[column]) for cells in self.sheet.rows]
            for column in self.unused
            if is_loss(self.sheet.header[column])
        ]
        return {key: self._curves(rows, losses) for key, rows in rows_of.items()}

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

    def _final_score(self, key: Key, rows: list[int]) -> FinalScore | Failed:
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
        if status in (*FAILED, "running"):
            return Failed(f"its status is '{status}'")
        return FinalScore(math.nan if status == "diverged" else value, self._measure_of(rows[0]))

    def _curves(self, rows: list[int], losses: list[list[float | None]]) -> Logs | Failed:
        if (status := self._status_of(rows[-1])) in FAILED:
            return Failed(f"its status is '{status}'")
        logs = Logs()
        for measure in dict.fromkeys(map(self._measure_of, rows)):
            own = [row for row in rows if self._measure_of(row) == measure]
            returns = self._logged(logs.one_curve([self._points(self.values, own)]))
            logs.set_returns(measure, returns, self._is_averaged())
        if not logs.starts_over:
            logs.reach(self._last_step_with_a_number(rows))
        self._watch_losses(logs, [latest_attempt([self._points(loss, rows)]) for loss in losses])
        if any(self._status_of(row) == "diverged" for row in rows):
            logs.diverged_at = logs.last_step
        logs.notices += self._ambiguities(logs, rows)
        return logs

    def _points(self, values: list[float | None], rows: list[int]) -> list[Point]:
        pairs = ((self.steps[row], values[row]) for row in rows)
        return [Point(step, x) for step, x in pairs if step is not None and x is not None]

    def _logged(self, points: list[Point]) -> list[Point]:
        return points if self.is_own_log else _without_placeholders(points)

    def _watch_losses(self, logs: Logs, losses: list[list[Point]]) -> None:
        logged = list(map(self._logged, losses))
        # A loss that is NaN throughout may belong to another algorithm or phase, if there is one.
        for points in logged if any(logged) or self.reads.where else losses:
            logs.watch(points)

    def _last_step_with_a_number(self, rows: list[int]) -> int:
        """A table that was made from a wider one goes on with empty rows after a run's end."""
        for row in sorted(rows, key=lambda row: -(self.steps[row] or 0)):
            others = (_leniently(self.sheet.rows[row][column]) for column in self.unused)
            if any(number is not None and math.isfinite(number) for number in others):
                return self.steps[row] or 0
        return 0

    def _is_averaged(self) -> bool:
        if self.reads.averaged is not None:
            return self.reads.averaged
        return self.sheet.header == CURVE_COLUMNS or sounds_averaged(self.sheet.header[self.value])

    def _ambiguities(self, logs: Logs, rows: list[int]) -> Iterator[str]:
        sheet, rows = self.sheet, [row for row in rows if self.values[row] is not None]
        places = [(self._measure_of(row), self.steps[row]) for row in rows]
        others = ((sheet.header[c], [sheet.rows[row][c] for row in rows]) for c in self.unused)
        yield from maybe_several_runs(places, others)
        if self.score == "train" and not self.is_own_log and self.reads.averaged is None:
            yield from maybe_running_means(logs.train)


def _leniently(text: str) -> float | None:
    """For columns in which all that matters is whether a number is finite."""
    try:
        return float(text.replace(",", ""))
    except ValueError:
        return None


def _without_placeholders(points: list[Point]) -> list[Point]:
    """Some loggers write NaN for "nothing now". It means divergence only if it comes to stay."""
    logged = [i for i, point in enumerate(points) if not math.isnan(point.value)]
    longest_gap = max((after - before - 1 for before, after in pairwise(logged)), default=0)
    tail = points[logged[-1] + 1 :] if logged else []
    return [points[i] for i in logged] + (tail if len(tail) > 2 * longest_gap else [])
