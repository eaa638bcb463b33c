"""What a call shows while it runs. In a terminal, progress takes the place of Snakemake's log."""

import atexit
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from seedbed.orchestration import frozen
from seedbed.report.ending import print_summary
from seedbed.report.outputs import ReportFiles
from seedbed.study.grid import Grid

if TYPE_CHECKING:
    from rich.console import Console
    from rich.live import Live

TERMINAL_EVERY_S = 1.0
PIPE_EVERY_S = 60.0
BUSY_SHARE = 0.05
"""The most of a core that looking at a large study may take."""
WORK_RULES = ("train", "evaluate")
REPORT_RULES = ("collect", "aggregate", "plot")
WORTH_SHOWING = ("Will exit after", "Trying to restart", "Nothing to be", "Creating conda")
SAID_OTHERWISE = ("Exiting because a job", "WorkflowError:\nAt least one job")


class Display:
    """A filter of Snakemake's log, whose events also tell it when the jobs start and end."""

    def __init__(self, grid: Grid, call: str, is_reported: bool) -> None:
        self._grid, self._call, self._was_reported = grid, call, is_reported
        self._page = ReportFiles.of(grid).page
        self._is_terminal = False
        self._live: Live | None = None
        self._thread: threading.Thread | None = None
        self._stopped = threading.Event()
        self._has_started = self._has_failed = False
        self._on_stop = ExitStack()

    def attach(self, console: logging.Handler | None) -> None:
        if console and sys.stderr.isatty():
            from rich.console import Console

            # A descriptor of its own, since the usual one is diverted while progress is shown.
            terminal = os.fdopen(os.dup(sys.stderr.fileno()), "w", errors="replace")
            self._console, self._format = Console(file=terminal), console.format
            self._is_terminal = self._console.is_interactive
        if console:
            console.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        event, rule = getattr(record, "event", None), getattr(record, "rule_name", None)
        message = str(record.msg)
        # After a failure, the report is built by a handler and not by the rules.
        is_reporting = event == "job_info" and rule in REPORT_RULES
        is_reporting |= message.startswith("Exiting because") and bool(self._thread)
        if event == "job_info" and rule in WORK_RULES:
            self._start()
        elif is_reporting and not self._stopped.is_set():
            self.stop()
            self._say("Building the report...")
        # Options such as --list-rules answer through the log too, and start no workflow.
        self._has_started |= event == "workflow_started"
        if not (self._is_terminal and self._has_started):
            return True
        if message.startswith("Nothing to be") and self._was_reported and self._page.exists():
            self.show_result()
        elif event == "job_info" and rule == "profile_cell":
            self._say("Profiling...")
        elif event == "job_error":
            self._job_failed(record)
        elif record.levelno >= logging.WARNING:
            # The job's own error follows that one.
            is_exit_code = message.startswith("RuleException:\nCalledProcessError")
            if not (is_exit_code or message.startswith(SAID_OTHERWISE)):
                self._say(self._format(record))
        elif message.startswith("Terminating processes"):
            # The jobs that now end have not failed.
            self.stop()
            self._say("Stopping, and reporting on the finished runs. The next call goes on.")
        elif message.startswith(WORTH_SHOWING):
            self._say(message)
        elif message.startswith("Complete log") and self._has_failed:
            self._say(message.replace("Complete log(s)", "Snakemake's log"))
        return False

    def _job_failed(self, record: logging.LogRecord) -> None:
        """Of a run, the call ends with the reason. Snakemake repeats each error at its end."""
        job, self._has_failed = vars(record), True
        if job["rule_name"] not in WORK_RULES:
            self._say(self._format(record))
        elif not self._stopped.is_set():
            why = f" {job['rule_msg'].strip()}" if job["rule_msg"] else ""
            self._say(f"A job failed.{why} Log: {', '.join(job['log'])}")

    def _say(self, text: str) -> None:
        if self._is_terminal:
            self._console.out(text, highlight=False)

    def _start(self) -> None:
        if self._thread or self._stopped.is_set():
            return
        if self._is_terminal:
            from rich.live import Live

            self._live = Live(
                console=self._console, transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._on_stop.enter_context(self._live)
            self._on_stop.enter_context(_errors_above_progress(self._console))
            # Or an error in Snakemake would leave the cursor hidden.
            atexit.register(self.stop)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def _watch(self) -> None:
        pause = every = TERMINAL_EVERY_S if self._live else PIPE_EVERY_S
        if not self._live and self._stopped.wait(pause):
            return
        from seedbed.monitor.board import Board

        board, last = Board(), None
        while True:
            began = time.thread_time()
            try:
                board.look(frozen.latest_grid(self._grid, self._call))
            except OSError:
                # A shared file system may fail for a moment, which the jobs can survive.
                pass
            else:
                if self._live:
                    self._live.update(board.drawn(*self._console.size), refresh=True)
                elif last != (last := board.lines()):
                    print(*last, sep="\n", file=sys.stderr, flush=True)
            pause = max(every, (time.thread_time() - began) / BUSY_SHARE)
            if self._stopped.wait(pause):
                return

    def stop(self) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()
        self._on_stop.close()

    def show_result(self) -> None:
        print_summary(self._page.parent, sys.stderr)
        print(f"\nReport: {self._page.absolute()}", file=sys.stderr)


@contextmanager
def _errors_above_progress(console: "Console") -> Iterator[None]:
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
