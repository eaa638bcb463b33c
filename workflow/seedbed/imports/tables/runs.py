"""Which rows of a table are which run: one final score per row, or curves against steps."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from seedbed.errors import SeedbedError
from seedbed.imports.logs import Failed, FinalScore, Found
from seedbed.imports.points import FROM_SCRATCH, Floats, Ints, falls
from seedbed.imports.tables.curves import FAILED, Curves
from seedbed.imports.tables.sheet import Sheet
from seedbed.imports.tables.table import Table
from seedbed.study.reads import Measure, Reads

UNFINISHED = (*FAILED, "running", "pending", "preempted", "cancelled", "error", "fail", "pruned")
"""Beside a final score. A curve shows for itself how far its run got."""
_SPACING = (
    "give the env steps between them and of the first, as in "
    "`reads: {step_size: 5000, first_step: 0}`, or name a step column under `reads.columns`"
)


def runs_in(sheet: Sheet, reads: Reads, score: Measure) -> list[Found]:
    table = Table(sheet, reads, score)
    curves = Curves(table) if table.has_curves else None
    found = []
    for env, given, rows in _groups(table):
        runs, notice = ({given: rows}, None) if given is not None else _without_seeds(table, rows)
        for seed, own in runs.items():
            results = [curves.of(own)] if curves else _final_scores(table, own)
            found += [Found(result, env, seed, notice=notice) for result in results]
    return found


def _groups(table: Table) -> Iterator[tuple[str | None, int | None, Ints]]:
    """The rows of each env and seed, in the file's order. Rows that name neither are left out."""
    envs, seeds, size = table.envs(), table.seeds(), len(table.sheet)
    seeds = None if seeds is None else np.fmax(seeds, -1)  # for NaN, which equals nothing
    keys = [key for key in (seeds, envs and envs.codes) if key is not None]
    order, starts = np.arange(size), _starts(keys, size)
    if pd.DataFrame({at: key[starts] for at, key in enumerate(keys)}).duplicated().any():
        order = np.lexsort(keys)
        starts = _starts([key[order] for key in keys], size)
    for rows in np.split(order, starts[1:]):
        env, seed = envs.at(rows[0]) if envs else None, None if seeds is None else seeds[rows[0]]
        if env != "" and seed != -1:
            yield env, None if seed is None else int(seed), rows


def _starts(keys: Sequence[Ints | Floats], size: int) -> Ints:
    """The first row of each stretch in which no key changes."""
    differs = np.zeros(size, bool)
    differs[0] = True
    for key in keys:
        differs[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(differs)


def _without_seeds(table: Table, rows: Ints) -> tuple[dict[int | None, Ints], str | None]:
    """Rows that nothing tells apart are one run, unless they plainly are several."""
    repeats, sheet = table.reads.repeats, table.sheet
    if repeats == "attempts" or len(rows) == 1:
        return {None: rows}, None
    if table.has_curves:
        parts = _curves_in_turn(table, rows)
        if len(parts) == 1 or not (repeats or _are_whole_runs(table, rows, parts)):
            return {None: rows}, None
        notice = (
            f"{sheet.path} has no seeds and its steps start over, so each pass is taken for a run; "
            "set `reads.repeats` to `runs`, or to `attempts` if only the last counts"
        )
        return dict(enumerate(parts, 1)), None if repeats else notice
    if table.row_numbers is not None and (repeats or table.role == "score"):
        numbers = table.row_numbers[rows]
        if (numbers % 1 == 0).all() and numbers.min() >= 0 and len(set(numbers)) == len(rows):
            notice = (
                f"{sheet.path} has no seeds and no steps, so each score is taken for a run; "
                "set `reads.repeats: runs`, or `reads.step_size` if they are a curve"
            )
            runs = zip(map(int, numbers), rows[:, None], strict=True)
            return dict(runs), None if repeats else notice
    return dict(enumerate(rows[:, None], 1)) if repeats else {None: rows}, None


def _curves_in_turn(table: Table, rows: Ints) -> list[Ints]:
    if table.steps is None:
        return [rows]
    steps = table.steps[rows]
    if falls(steps).size or table.reads.repeats != "runs":
        return np.split(rows, falls(steps))
    # Sorted by step, so that each run has the same place among the rows of a step.
    places = np.arange(len(rows)) - np.searchsorted(steps, steps)
    return [rows[places == place] for place in range(places.max() + 1)]


def _are_whole_runs(table: Table, rows: Ints, parts: list[Ints]) -> bool:
    """A run that is started again has seldom been finished before."""
    assert table.steps is not None
    starts, ends = (table.steps[[part[at] for part in parts]] for at in (0, -1))
    span = ends.max() - starts.min()
    if (starts - starts.min() > FROM_SCRATCH * span).any() or any(table.telling_apart(rows)):
        return False
    has_one_measure = len(set(table.is_train[rows])) == 1
    return has_one_measure and bool((ends >= table.reads.min_fraction * ends.max()).sum() > 1)


def _final_scores(table: Table, rows: Ints) -> list[FinalScore | Failed]:
    """The attempts at one run. Of those that finished there may be only one."""
    wanted = rows[table.is_train[rows] == (table.measure == "train")]
    failed: list[FinalScore | Failed] = []
    scores: dict[str, tuple[int, FinalScore]] = {}
    for row in wanted if len(wanted) else rows:
        statuses = table.statuses(row)
        reasons = [reason for status, reason in statuses.items() if status in UNFINISHED]
        if reasons and (table.seed is not None or len(rows) == 1):
            failed.append(Failed(reasons[0]))
            continue
        value = float(table.values[row]) if table.filled[row] else None
        value = math.nan if "diverged" in statuses else value
        has_seed = table.seed is not None
        score = FinalScore(value, "train" if table.is_train[row] else "eval")
        scores.setdefault(repr(value if has_seed else row), (row, score))
        if len(scores) > 1:
            raise _several_scores(table, [row for row, _ in scores.values()])
    return [*failed, *(score for _, score in scores.values())]


def _several_scores(table: Table, rows: list[int]) -> SeedbedError:
    sheet = table.sheet
    see = f"see {sheet.unit}s {sheet.place(rows[0])} and {sheet.place(rows[1])}"
    if table.reads.repeats == "attempts" or (table.seed is not None and table.position is not None):
        return SeedbedError(f"{sheet.path} has no steps for its values: {_SPACING}")
    if table.seed is not None:
        cause = f"gives one run two scores: {see}. Give each run one row with its own seed"
    else:
        cause = (
            f"has no seed column and no steps: {see}. If each value is a run's final score, set "
            "`reads: {repeats: runs}`"
        )
    return SeedbedError(f"{sheet.path} {cause}. If the values are a curve, {_SPACING}.")
