"""The progress of a call: a line for the study, and one for each cell that is training."""

import time
from collections import Counter

from rich.console import Group
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from seedbed.monitor.progress import STALLED_S, CellState, Survey, clock, counts_text, totals_of
from seedbed.planning import rounds
from seedbed.study.grid import Grid

MAX_PIPED_CELLS = 10
WIDE_ENOUGH_FOR_BARS = 80


class Board:
    def __init__(self) -> None:
        self._survey = Survey()
        self._began = time.monotonic()
        self._first: tuple[float, float] | None = None
        """When the first steps were seen, and how many of the study's were done by then."""

    def look(self, grid: Grid) -> None:
        cells = self._survey.cells(grid)
        self._grid, self._rounds = grid, rounds.describe(grid)
        self._totals: Counter[str] = totals_of(cells)
        # Each once, though two labels may share their runs.
        distinct = {frozenset(x.folders): x for x in cells if x.folders}
        self._cells = list(distinct.values())

    def _time_left(self) -> str:
        """At the pace of this call so far, but no less than the running runs need."""
        done = waiting = 0.0
        for state in self._cells:
            assert state.cell.spec
            running, budget = len(state.running), state.cell.spec.steps
            done += budget * (len(state.runs["finished"]) + running * (state.share or 0))
            waiting += budget * (len(state.runs["missing"]) + running * (1 - (state.share or 0)))
        now, least = time.monotonic(), max((x.seconds_left for x in self._cells), default=0)
        if self._first is None and any(state.share is not None for state in self._cells):
            self._first = now, done
        if self._totals["missing"]:
            if not self._first or done <= self._first[1]:
                return ""
            least = max(least, waiting * (now - self._first[0]) / (done - self._first[1]))
        scope = " for the runs planned so far" if self._grid.study.has_rounds else ""
        return f" About {clock(least)} left{scope}." if least >= 1 else ""

    def _headline(self) -> str:
        counts = counts_text(self._totals).replace(" missing", " waiting").replace(", 0 failed", "")
        return f"Runs: {counts}.{self._time_left()}"

    def _rows(self, room: int) -> tuple[list[CellState], list[str]]:
        running = [state for state in self._cells if state.running]
        more = len(running) - room
        return running[:room], [f"and {more:,} more cells"] if more > 0 else []

    def _remark(self, state: CellState) -> str:
        return state.remark(self._grid.measure, silent_from_s=STALLED_S)

    def lines(self) -> list[str]:
        """For a pipe."""
        rows, more = self._rows(MAX_PIPED_CELLS)
        cells = (f"  {x.label} on {x.cell.env}: {self._remark(x)}" for x in rows)
        return [self._headline(), *cells, *more]

    def drawn(self, width: int, height: int) -> Group:
        in_rounds = self._rounds[: height // 4]
        rows, more = self._rows(max(1, height - 6 - len(in_rounds)))
        table = Table.grid(padding=(0, 2))
        for state in rows:
            bar = ProgressBar(total=1, completed=state.share or 0, width=max(8, width // 8))
            names = (Text(name, overflow="fold") for name in (state.label, state.cell.env))
            bars = [bar] if width >= WIDE_ENOUGH_FOR_BARS else []
            table.add_row(*names, *bars, Text(self._remark(state)))
        elapsed = clock(time.monotonic() - self._began)
        return Group(table, *map(Text, [*more, *in_rounds]), Text(f"{elapsed}  {self._headline()}"))
