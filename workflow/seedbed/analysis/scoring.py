"""Giving each run a value or a reason for all that its env measures, and the score of those."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from seedbed.analysis.bounds import CellBounds
from seedbed.analysis.gathering import RESULT_STATUSES, Gathered, RunResult, add_import, stored_run
from seedbed.analysis.measured import Quantity, Value
from seedbed.errors import listed
from seedbed.study.env import RETURN, Env, ScoredBy
from seedbed.study.grid import Cell, Grid
from seedbed.study.reads import Measure

NO_POLICY = "Seedbed has no policy of it to evaluate on a variant"


def run_scores(grid: Grid, cell: Cell, seeds: Iterable[int] | None = None) -> list[RunResult]:
    """The cell's seeds, or those given, under `scored_by`. A diverged run has no score.

    The cell need not be one of the grid's.
    """
    gathered = Gathered()
    wanted = cell.seeds if seeds is None else seeds
    gathered.runs = [stored_run(grid, cell, seed, gathered) for seed in wanted]
    apply_scores(grid.model_copy(update={"cells": [cell]}), gathered)
    return gathered.runs


def imported_scores(grid: Grid, label: str) -> list[RunResult]:
    gathered = Gathered()
    for variant in grid.variants:
        if variant.label == label and variant.imports:
            add_import(grid, label, variant.imports, gathered)
    apply_scores(grid, gathered)
    return gathered.runs


def refuse_out_of_bounds(grid: Grid, runs: Iterable[RunResult]) -> list[str]:
    """Fails the runs that pass their env's declared `bounds`, and returns a fault for each cell."""
    outside: dict[tuple[str, str], list[RunResult]] = defaultdict(list)
    for run in runs:
        entry = grid.study.env(run.env)
        if not entry.bounds or run.status not in RESULT_STATUSES:
            continue
        bounds = CellBounds(entry, None)
        if passed := next(_beyond(run, bounds, grid.measure), None):
            low, high = bounds.declared
            reason = f"{passed}, outside the env's bounds [{low:.8g}, {high:.8g}]"
            outside[run.algorithm, run.env].append(run)
            run.status, run.score, run.reason, run.score_curve = "failed", None, reason, None
            run.values = dict.fromkeys(run.values, Value("failed", path=run.path, reason=reason))
    return [
        f"envs.{env}.bounds: {label}, seed {first.seed} ({first.path}): {first.reason}"
        + (f"; so is seed {listed(run.seed for run in more)}" if more else "")
        + f". Correct the bounds, which describe the {Quantity.scored(grid.study.env(env))}."
        for (label, env), (first, *more) in outside.items()
    ]


def _beyond(run: RunResult, bounds: CellBounds, measure: Measure) -> Iterator[str]:
    found: dict[str, ArrayLike] = {"its score is": [math.nan if run.score is None else run.score]}
    if run.score_curve:
        found["its curve reaches"] = run.score_curve.returns
    for quantity, value in run.values.items() if measure == "eval" else []:
        if value.value is not None and bounds.are_declared_for(quantity):
            found[f"its {quantity} is"] = [value.value]
    for what, values in found.items():
        numbers = np.asarray(values, float)
        yield from (f"{what} {x:.8g}" for x in numbers[bounds.declared.are_passed(numbers)])


def apply_scores(grid: Grid, gathered: Gathered) -> None:
    cells: dict[tuple[str, str], list[RunResult]] = defaultdict(list)
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for run in gathered.runs:
        cells[run.algorithm, run.env].append(run)
        names[run.env] |= {quantity.metric: None for quantity in run.values}
    specs = {(cell.label, cell.env): cell.spec for cell in grid.cells}
    unscored: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (label, env), runs in cells.items():
        entry, spec = grid.study.env(env), specs.get((label, env))
        is_command, has_policies = bool(spec and spec.command), bool(spec and not spec.command)
        scored = Quantity.scored(entry)
        metrics = dict.fromkeys([RETURN, *entry.metrics, scored.metric, *names[env]])
        for quantity in (Quantity(x, name) for x in ["", *entry.evaluate_on] for name in metrics):
            _fill(runs, quantity, _why_never(runs, quantity, entry, has_policies))
        _keep_whole_curves(runs, entry, has_policies, gathered.notices)
        if grid.measure == "train":
            continue
        for run in runs:
            if run.status in RESULT_STATUSES:
                _rescore(run, entry)
                if (
                    is_command
                    and entry.scored_by == ScoredBy(metric=scored.metric)
                    and run.status not in RESULT_STATUSES
                ):
                    _fail_command(run, scored, gathered)
                elif not is_command and run.status == "not_applicable":
                    unscored[label, f"it is scored by {scored}, and {run.reason}"].append(env)
    for (label, why), envs in unscored.items():
        gathered.notices.append(f"{label} has no score on {listed(dict.fromkeys(envs))}: {why}.")
    for env in dict.fromkeys(env for _, env in cells):
        has_curves = any(run.score_curve for run in gathered.runs if run.env == env)
        if not ((entry := grid.study.env(env)).has_score_curves or has_curves):
            gathered.notices.append(
                f"{env} is scored by {Quantity.scored(entry)}, which only the final policies are "
                "evaluated on. So it has no learning curve, area or sample efficiency without "
                "`keep_policies: all`."
            )


def _why_never(runs: list[RunResult], quantity: Quantity, env: Env, has_policies: bool) -> str:
    """Why none of a cell's runs can have this quantity; "" if they can."""
    if has_policies:
        is_defined = quantity.metric in (RETURN, *env.metrics)
        return "" if is_defined else f"'{quantity.metric}' is not under the env's metrics"
    if quantity.variant:
        return NO_POLICY
    if env.scored_by.policy == "best":
        return "Seedbed has no policies of it to pick the best from"
    if any(quantity in run.values for run in runs) or all(r.status != "completed" for r in runs):
        return ""
    if quantity.metric == RETURN:
        return "it has no evaluation returns"
    return f"it did not log {quantity.metric} with RunLog.metric"


def _fill(runs: list[RunResult], quantity: Quantity, why_never: str) -> None:
    for run in runs:
        if why_never:
            run.values[quantity] = Value("not_applicable", reason=why_never)
        elif run.status != "completed":
            run.values[quantity] = Value(run.status, path=run.path, reason=run.reason)
        elif quantity not in run.values:
            reason = f"it did not log {quantity.metric}, though other seeds did"
            run.values[quantity] = Value("failed", path=run.path, reason=reason)


def _keep_whole_curves(
    runs: list[RunResult], env: Env, has_policies: bool, notices: list[str]
) -> None:
    """A curve of some of a cell's seeds would pass for the cell's."""
    quantities = {str(quantity): quantity for quantity in runs[0].values}
    for name in dict.fromkeys([*env.metrics, *(x for run in runs for x in run.metric_curves)]):
        having = [run for run in runs if run.values[quantities[name]].status == "completed"]
        if lacking := [run for run in having if name not in run.metric_curves]:
            for run in runs:
                run.metric_curves.pop(name, None)
            notices.append(
                f"{runs[0].algorithm} has no curve of {name} on {runs[0].env}: it was not "
                f"recorded while seed {listed(run.seed for run in lacking)} trained."
                + " `keep_policies: all` adds it."
                * has_policies
            )


def _rescore(run: RunResult, env: Env) -> None:
    scored = Quantity.scored(env)
    value = run.values[scored]
    run.status, run.score = value.status, value.value
    if value.status not in RESULT_STATUSES:
        run.reason, run.log, run.detail = value.reason, value.log, value.detail
    if not env.has_score_curves:
        run.score_curve = run.metric_curves.get(str(scored))
    elif scored.metric != RETURN:
        run.score_curve = run.metric_curves.get(scored.metric)


def _fail_command(run: RunResult, scored: Quantity, gathered: Gathered) -> None:
    run.status = "failed"
    run.values[scored] = replace(run.values[scored], status="failed")
    fault = f"{run.algorithm} is scored by {scored} on {run.env}, but {run.reason}."
    if fault not in gathered.faults:
        gathered.faults.append(fault)
