"""Where a study stands, read from the runs' folders, so it also sees jobs on other nodes."""

import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from statistics import fmean

from seedbed.runs.store import Progress, Run
from seedbed.runs.unfinished import damage_of
from seedbed.study.grid import Cell, Grid, RunningCurve
from seedbed.study.model import UNKNOWN_STEPS
from seedbed.study.reads import Measure

STATES = ("finished", "running", "failed", "missing")
DAMAGED = "damaged"
STALLED_S = 60


@dataclass
class Running:
    """What one running run has shown of itself."""

    run: Run
    progress: Progress | None
    written: float | None
    """When it last did."""

    @classmethod
    def of(cls, run: Run, measure: Measure) -> "Running":
        if run.spec.command:
            from seedbed.commands.log_progress import command_progress

            return cls(run, *command_progress(run, measure))
        written = None
        with suppress(FileNotFoundError):
            written = (run.folder / "progress.json").stat().st_mtime
        # The file is rewritten in place, so for a moment it is empty.
        return cls(run, run.progress() or run.progress(), written)

    def curve(self, measure: Measure) -> list[tuple[int, float]]:
        return self.progress.curves.get(measure, []) if self.progress else []


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@dataclass
class CellState:
    """Of a cell, or of all the trials that tune it."""

    cell: Cell
    runs: dict[str, list[Run]] = field(default_factory=lambda: {x: [] for x in (*STATES, DAMAGED)})
    running: list[Running] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.cell.label + ("" if self.cell.trial is None else " (tuning)")

    @property
    def folders(self) -> list[Path]:
        return [run.folder for runs in self.runs.values() for run in runs]

    @property
    def share(self) -> float | None:
        """Of the running runs' steps."""
        steps = [x.progress.step for x in self.running if x.progress]
        if not (steps and self.cell.spec) or self.cell.spec.steps == UNKNOWN_STEPS:
            return None
        return min(1, sum(steps) / len(self.running) / self.cell.spec.steps)

    @property
    def seconds_left(self) -> float:
        return max((x.progress.seconds_left or 0 for x in self.running if x.progress), default=0)

    @property
    def silent_s(self) -> float | None:
        """The longest that any of the running runs has shown no progress."""
        times = [x.written for x in self.running if x.written]
        return max(0, time.time() - min(times)) if times else None

    def latest_return(self, measure: Measure) -> str:
        """The mean over the running runs. Until they have the study's measure, the other one."""
        for shown in (measure, "train" if measure == "eval" else "eval"):
            if latest := [curve[-1][1] for x in self.running if (curve := x.curve(shown))]:
                mean = fmean(latest)
                return (
                    f"{shown} return {mean:,.1f}"
                    if abs(mean) >= 10
                    else f"{shown} return {mean:.3g}"
                )
        return ""

    def remark(self, measure: Measure, silent_from_s: float) -> str:
        share, left, silent = self.share, self.seconds_left, self.silent_s
        parts = ["" if share is None else f"{share:.0%}", self.latest_return(measure)]
        if left and (silent or 0) < STALLED_S:
            parts.append(f"{clock(left)} left")
        if silent is not None and silent >= silent_from_s:
            parts.append(f"last progress {clock(silent)} ago")
        return ", ".join(filter(None, parts)) or ("started" if self.running else "")


class Survey:
    """Looks at a study again and again, and at each finished run only once."""

    def __init__(self) -> None:
        self._finished: set[Path] = set()
        self.damage: dict[Path, str] = {}
        self.began = time.monotonic()
        self._first: tuple[float, float] | None = None
        """When the first steps were seen, and how many of the study's were done by then."""

    def look(self, grid: Grid) -> "Survey":
        trials = defaultdict(list)
        for trial in grid.trial_cells:
            trials[trial.label, trial.env].append(trial)
        groups = (x for cell in grid.cells for x in (trials[cell.label, cell.env], [cell]) if x)
        self.grid, self.cells = grid, [self._of(cells, grid) for cells in groups]
        # Each once, though two labels may share their runs.
        self.distinct = list({frozenset(x.folders): x for x in self.cells if x.folders}.values())
        states = {
            run.folder: x for cell in self.cells for x, own in cell.runs.items() for run in own
        }
        self.totals = Counter(states.values())
        return self

    @property
    def states(self) -> tuple[str, ...]:
        return (*STATES, DAMAGED) if self.totals[DAMAGED] else STATES

    @property
    def counts(self) -> str:
        return ", ".join(f"{self.totals[state]:,} {state}" for state in self.states)

    def seconds_left(self) -> float:
        """At the pace so far, but no less than the running runs need; 0 while that is unknown."""
        done = waiting = 0.0
        for state in self.distinct:
            assert state.cell.spec
            running, budget = len(state.running), state.cell.spec.steps
            done += budget * (len(state.runs["finished"]) + running * (state.share or 0))
            waiting += budget * (len(state.runs["missing"]) + running * (1 - (state.share or 0)))
        now, least = time.monotonic(), max((x.seconds_left for x in self.distinct), default=0)
        if self._first is None and any(state.share is not None for state in self.distinct):
            self._first = now, done
        if not self.totals["missing"]:
            return least
        if not self._first or done <= self._first[1]:
            return 0
        return max(least, waiting * (now - self._first[0]) / (done - self._first[1]))

    def _of(self, cells: list[Cell], grid: Grid) -> CellState:
        state = CellState(cells[0])
        runs = (Run.of(x.spec, seed, grid.results) for x in cells if x.spec for seed in x.seeds)
        # Two trials may have the same values.
        for run in {run.folder: run for run in runs}.values():
            state.runs[self._state(run)].append(run)
        state.running = [Running.of(run, grid.measure) for run in state.runs["running"]]
        return state

    def _state(self, run: Run) -> str:
        if run.folder in self._finished:
            return "finished"
        # In this order, or a run that finishes in between would seem to be missing.
        is_running = run.is_running
        if not run.is_finished:
            return "running" if is_running else "failed" if run.failure() else "missing"
        if damage := damage_of(run):
            self.damage[run.folder] = damage
            return DAMAGED
        self._finished.add(run.folder)
        return "finished"


def with_running_curves(grid: Grid) -> Grid:
    """For a report that is built while the study trains."""
    curves = []
    for cell in grid.cells:
        for seed in cell.seeds if cell.spec else []:
            assert cell.spec
            run = Run.of(cell.spec, seed, grid.results)
            if not run.is_finished and run.is_running:
                points = Running.of(run, grid.measure).curve(grid.measure)
                curves.append(
                    RunningCurve(label=cell.label, env=cell.env, seed=seed, points=points)
                )
    return grid.model_copy(update={"running": [curve for curve in curves if curve.points]})
