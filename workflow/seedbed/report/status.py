"""`seedbed status`: the grid, read from the runs' folders, so it also sees jobs on other nodes."""

import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from seedbed.errors import SeedbedError, counted, listed
from seedbed.external.imports import import_runs
from seedbed.planning.plan import missing_runs
from seedbed.planning.similar import explain
from seedbed.runs.evaluations import evaluations_of
from seedbed.runs.store import Failure, Run
from seedbed.study.grid import Grid

STATES = ("finished", "running", "failed", "missing")
REFRESH_S = 2
MAX_FAILURES_SHOWN = 10


def _state(run: Run) -> str:
    if run.is_finished:
        return "finished"
    if run.is_running:
        return "running"
    return "failed" if run.failure() else "missing"


def _progress(runs: list[Run]) -> str:
    known = [progress for run in runs if (progress := run.progress())]
    if not known:
        return ""
    share = min(1, sum(progress.step for progress in known) / len(runs) / runs[0].spec.steps)
    left = max(progress.seconds_left or 0 for progress in known)
    return f"{share:.0%}" + (f", {timedelta(seconds=round(left))} left" if left else "")


def _evaluations(grid: Grid) -> tuple[list[str], bool]:
    """A line on the finished runs' policies, if any are to be evaluated; and if none waits."""
    failed: dict[Path, Failure | None] = {}
    for cell in grid.cells:
        for seed in cell.seeds if cell.spec and cell.evaluations else []:
            assert cell.spec
            for each in evaluations_of(Run.of(cell.spec, seed, grid.results), cell.evaluations):
                for key in each.missing:
                    failed[each.run.folder] = failed.get(each.run.folder) or each.failure(key)
    failures = [failure for failure in failed.values() if failure]
    line = f"To evaluate: {counted(len(failed), 'finished run')}"
    line += f", of which {len(failures):,} failed: {failures[0].reason}" if failures else "."
    return [line] if failed else [], len(failures) == len(failed)


def _add_imports(grid: Grid, table: Table, failures: dict[str, list[int]]) -> Counter[str]:
    """Returns how many imported runs are in each state."""
    totals: Counter[str] = Counter()
    for variant in grid.variants:
        if not variant.imports:
            continue
        try:
            runs = import_runs(variant.label, variant.imports, grid.study).runs
        except SeedbedError as error:
            table.add_row(Text(variant.label), "", *[""] * len(STATES), "cannot be read")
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
            numbers = (str(counts[state] or ".") for state in STATES)
            table.add_row(Text(variant.label), Text(env), *numbers, "imported")
            totals += counts
    return totals


def _view(grid: Grid) -> tuple[Group, bool]:
    """And whether no run is running or waiting to."""
    table = Table("algorithm", "env", *STATES, "", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    states: dict[tuple[str, int], str] = {}
    failures: dict[str, list[int]] = {}
    for cell in grid.cells:
        names = Text(cell.label), Text(cell.env)
        if cell.spec is None:
            table.add_row(*names, *[""] * len(STATES), "not applicable")
            continue
        runs: dict[str, list[Run]] = {state: [] for state in STATES}
        for seed in cell.seeds:
            run = Run.of(cell.spec, seed, grid.results)
            states[cell.spec.digest, seed] = state = _state(run)
            runs[state].append(run)
        for run in runs["failed"]:
            if failure := run.failure():
                log = f"\n  log: {failure.log}" if failure.log else ""
                text = f"{cell.label} on {cell.env}: {failure.reason}{log}"
                failures.setdefault(text, []).append(run.seed)
        remark = _progress(runs["running"])
        if not remark and any(run.checkpoint_path.exists() for run in runs["missing"]):
            remark = "will resume"
        if not remark and cell.spec.edited_code is not None:
            remark = "edit accepted"
        table.add_row(*names, *(str(len(runs[state]) or ".") for state in STATES), remark)
    totals = Counter(states.values())
    is_done = not (totals["running"] or totals["missing"])
    totals += _add_imports(grid, table, failures)
    counts = ", ".join(f"{totals[state]:,} {state}" for state in STATES)
    lines = [
        f"Failed: seed {listed(seeds)} of {text}" if seeds else text
        for text, seeds in failures.items()
    ]
    if len(lines) > MAX_FAILURES_SHOWN:
        lines[MAX_FAILURES_SHOWN:] = [f"and {len(lines) - MAX_FAILURES_SHOWN:,} more"]
    evaluations, are_settled = _evaluations(grid)
    lines += [*evaluations, f"Study {grid.study.name}: {counts}."]
    texts = (Text(line, no_wrap=True, overflow="ignore") for line in lines)
    return Group(table, *texts), are_settled and is_done


def show(grid: Grid, watch: bool) -> None:
    console = Console()
    view, is_done = _view(grid)
    for reason in explain(grid, missing_runs(grid)):
        print(reason)
    if watch and not is_done:
        with Live(view, console=console, auto_refresh=False, transient=True) as live:
            while not is_done:
                time.sleep(REFRESH_S)
                view, is_done = _view(grid)
                live.update(view, refresh=True)
                if not console.is_terminal and not is_done:
                    console.print(view, crop=False)
    console.print(view, crop=False)
