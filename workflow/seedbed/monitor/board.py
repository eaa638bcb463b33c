"""A call in a terminal: a line for each cell that is training, and one for the study."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from seedbed.monitor.progress import STALLED_S, Survey, clock
from seedbed.planning import rounds
from seedbed.study.grid import Grid

WIDE_ENOUGH_FOR_BARS = 80
BUSY_SHARE = 0.05
"""The most of a core that looking at a large study may take."""


@contextmanager
def showing(studies: Sequence[Callable[[], Grid]]) -> Iterator[None]:
    """Each study gives its grid as it is now."""
    # A descriptor of its own, since the usual one is diverted.
    console = Console(file=os.fdopen(os.dup(sys.stderr.fileno()), "w", errors="replace"))
    live = Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False)
    surveys, stopped = {study: Survey() for study in studies}, threading.Event()

    def watch() -> None:
        pause = 0.0
        while not stopped.wait(pause):
            began, (width, height) = time.thread_time(), console.size
            # A shared file system may fail for a moment, which the jobs can survive.
            with suppress(OSError):
                boards = (
                    _drawn(survey.look(grid()), width, height // len(surveys))
                    for grid, survey in surveys.items()
                )
                live.update(Group(*boards), refresh=True)
            pause = max(1, (time.thread_time() - began) / BUSY_SHARE)

    with live, _errors_above(console):
        (thread := threading.Thread(target=watch, daemon=True)).start()
        yield
        stopped.set()
        thread.join()


def _drawn(survey: Survey, width: int, height: int) -> Group:
    if not (survey.totals["running"] or survey.totals["missing"]):
        return Group()
    in_rounds = rounds.describe(survey.grid)[: height // 4]
    running, room = [x for x in survey.distinct if x.running], max(1, height - 6 - len(in_rounds))
    table = Table.grid(padding=(0, 2))
    for state in running[:room]:
        bar = ProgressBar(total=1, completed=state.share or 0, width=max(8, width // 8))
        names = (Text(name, overflow="fold") for name in (state.label, state.cell.env))
        bars = [bar] if width >= WIDE_ENOUGH_FOR_BARS else []
        table.add_row(*names, *bars, Text(state.remark(survey.grid.measure, STALLED_S)))
    more = [f"and {len(running) - room:,} more cells"] if len(running) > room else []
    counts = survey.counts.replace(" missing", " waiting").replace(", 0 failed", "")
    headline = f"{clock(time.monotonic() - survey.began)}  Runs: {counts}."
    if (left := survey.seconds_left()) >= 1:
        scope = " for the runs planned so far" if survey.grid.study.has_rounds else ""
        headline += f" About {clock(left)} left{scope}."
    return Group(table, *map(Text, [*more, *in_rounds, headline]))


@contextmanager
def _errors_above(console: Console) -> Iterator[None]:
    """Jobs write to this process's standard error, which would land amid the redrawn lines."""
    original, (reading, writing) = os.dup(2), os.pipe()
    os.dup2(writing, 2)
    os.close(writing)

    def forward() -> None:
        with os.fdopen(reading, errors="replace") as lines:
            for line in lines:
                console.out(line.rstrip("\n"), highlight=False)

    (thread := threading.Thread(target=forward, daemon=True)).start()
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        thread.join(0.5)
