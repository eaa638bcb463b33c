"""`seedbed status`: a row for each cell, and what needs the user's attention."""

import time
from collections import Counter
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from seedbed.errors import SeedbedError, counted, first_lines, listed
from seedbed.imports.cache import import_runs
from seedbed.monitor.progress import DAMAGED, STATES, CellState, Survey
from seedbed.planning import rounds
from seedbed.planning.other_seeds import other_seeds
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from seedbed.runs import checkpoints
from seedbed.runs.accepted import trained_after_edit
from seedbed.runs.store import Failure, Run
from seedbed.runs.stored_evaluations import evaluations_of
from seedbed.study.grid import Grid

REFRESH_S = 2
MAX_FAILURES_SHOWN = 10


def _evaluations(grid: Grid) -> tuple[list[str], bool]:
    """A line on the finished runs' policies, if any are to be evaluated; and if none waits."""
    failed: dict[Path, Failure | None] = {}
    for cell in grid.trained_cells:
        for seed in cell.seeds if cell.spec and cell.evaluations else []:
            assert cell.spec
            for each in evaluations_of(Run.of(cell.spec, seed, grid.results), cell.evaluations):
                for key in each.missing:
                    failed[each.run.folder] = failed.get(each.run.folder) or each.failure(key)
    failures = [failure for failure in failed.values() if failure]
    line = f"To evaluate: {counted(len(failed), 'finished run')}"
    line += f", of which {len(failures):,} failed: {failures[0].reason}" if failures else "."
    return [line] if failed else [], len(failures) == len(failed)


def _add_imports(
    grid: Grid, table: Table, columns: tuple[str, ...], failures: dict[str, list[int]]
) -> Counter[str]:
    """Returns how many imported runs are in each state."""
    totals: Counter[str] = Counter()
    for variant in grid.variants:
        if not variant.imports:
            continue
        try:
            runs = import_runs(variant.label, variant.imports, grid.study).runs
        except SeedbedError as error:
            table.add_row(Text(variant.label), "", *[""] * len(columns), "cannot be read")
            failures[str(error)] = []
            continue
        by_env: dict[str, Counter[str]] = {env: Counter() for env in grid.study.envs}
        for run in runs:
            state = run.status if run.status in STATES else "finished"
            by_env.setdefault(run.env, Counter())[state] += 1
            if state == "failed":
                text = f"{variant.label} on {run.env}: {run.reason}"
                failures.setdefault(text, []).append(run.seed)
        for env, counts in by_env.items():
            numbers = (str(counts[state] or ".") for state in columns)
            table.add_row(Text(variant.label), Text(env), *numbers, "imported")
            totals += counts
    return totals


def _remark(state: CellState, grid: Grid) -> str:
    if state.running:
        return state.remark(grid.measure, silent_from_s=0)
    if not state.cell.seeds:
        return "after tuning"
    if why := next(filter(None, (run.why_unfinished() for run in state.runs["missing"])), ""):
        return why
    if stopped := [run for run in state.runs["missing"] if run.checkpoint_path.exists()]:
        why = checkpoints.why_unusable(stopped[0])
        return f"will start over, as {why}" if why else "will resume"
    return "edit accepted" if state.cell.spec and trained_after_edit(state.cell.spec) else ""


def _view(grid: Grid, survey: Survey) -> tuple[Group, bool]:
    """And whether no run is running or waiting to."""
    cells, totals, columns = survey.look(grid).cells, survey.totals, survey.states
    table = Table("algorithm", "env", *columns, "", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    failures: dict[str, list[int]] = {}
    for state in cells:
        cell, runs = state.cell, state.runs
        names = Text(state.label), Text(cell.env)
        if cell.spec is None:
            table.add_row(*names, *[""] * len(columns), "not applicable")
            continue
        for run in runs["failed"]:
            if failure := run.failure():
                log = f"\n  log: {failure.log}" if failure.log else ""
                text = f"{state.label} on {cell.env}: {failure.reason}{log}"
                failures.setdefault(text, []).append(run.seed)
        counts = (str(len(runs[x]) or ".") for x in columns)
        table.add_row(*names, *counts, Text(_remark(state, grid)))
    is_done = not (totals["running"] or totals["missing"])
    survey.totals += _add_imports(grid, table, columns, failures)
    failed = [
        f"Failed: seed {listed(seeds)} of {text}" if seeds else text
        for text, seeds in failures.items()
    ]
    damaged = dict.fromkeys(survey.damage[run.folder] for x in cells for run in x.runs[DAMAGED])
    evaluations, are_settled = _evaluations(grid)
    lines = [*first_lines([*failed, *damaged], MAX_FAILURES_SHOWN), *evaluations]
    lines += rounds.describe(grid)
    lines.append(f"Study {grid.study.name}: {survey.counts}.")
    texts = (Text(line, no_wrap=True, overflow="ignore") for line in lines)
    return Group(table, *texts), are_settled and is_done


def show(grid: Grid, watch: bool) -> None:
    console, survey = Console(), Survey()
    if not console.is_terminal:
        # A row stays one line, for whatever reads it.
        console.width = 1_000
    view, is_done = _view(grid, survey)
    for line in [*make_plan(grid, Capacity(1)).reasons, *other_seeds(grid)]:
        print(line)
    if watch and not is_done:
        with Live(view, console=console, auto_refresh=False, transient=True) as live:
            while not is_done:
                time.sleep(REFRESH_S)
                view, is_done = _view(grid := rounds.advance(grid), survey)
                # A round may have ended just now.
                is_done = is_done and rounds.advance(grid).trained_cells == grid.trained_cells
                live.update(view, refresh=True)
                if not console.is_terminal and not is_done:
                    console.print(view, crop=False)
    console.print(view, crop=False)
