"""From a grid to its whole analysis, with the notices that a reader needs beside the numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from seedbed.analysis import distributions, metric_frames, per_env
from seedbed.analysis.aggregates import AcrossEnvs
from seedbed.analysis.cells import Cells
from seedbed.analysis.comparisons import comparisons, overall
from seedbed.analysis.gathering import Gathered, RunResult, gather
from seedbed.analysis.measured import Best
from seedbed.analysis.performance import Performance
from seedbed.analysis.results import Analysis
from seedbed.analysis.scoring import apply_scores, refuse_out_of_bounds
from seedbed.errors import counted, listed
from seedbed.imports.logs import PAST_BUDGET
from seedbed.runs import provenance
from seedbed.runs.model import CURVE_COLUMNS
from seedbed.statistics.intervals import mean_intervals
from seedbed.study.grid import Grid
from seedbed.study.model import UNKNOWN_STEPS
from seedbed.study.own_code import training_fingerprint

RUNS = ["algorithm", "env", "seed", "status", "steps", "score", "wall_s", "path"]
RUNS += ["pack_size", "share_s", "reason", "log", "detail"]


def scored_runs(grid: Grid) -> Gathered:
    gathered = gather(grid)
    apply_scores(grid, gathered)
    gathered.faults += refuse_out_of_bounds(grid, gathered.runs)
    return gathered


def analyse(grid: Grid) -> Analysis:
    gathered = scored_runs(grid)
    cells = Cells(grid, gathered.runs)
    losses, losses_left_out = metric_frames.loss_bands(cells)
    across, performance = AcrossEnvs(cells), Performance(cells)
    runs = [r for label in cells.algorithms for env in cells.envs for r in cells.runs[label, env]]
    notices = [
        *grid.notices,
        *gathered.notices,
        *_log_notices(runs),
        *_parent_notices(cells),
        *_best_notices(cells),
        *_budget_notices(cells),
        *_version_notices(gathered.provenance),
        *_bounds_notices(cells),
        *_run_notices(cells, across),
    ]
    return Analysis(
        grid=grid,
        algorithms=cells.algorithms,
        envs=cells.envs,
        shared_envs=across.envs,
        normalisation=across.normalisation,
        notices=notices,
        faults=gathered.faults,
        provenance={fact: dict(values) for fact, values in gathered.provenance.items()},
        runs=_runs(runs),
        curves=_curves(runs),
        bands=per_env.bands(cells),
        summary=per_env.summary(cells),
        evaluations=metric_frames.evaluations(cells),
        run_evaluations=metric_frames.run_values(cells),
        metric_curves=metric_frames.metric_bands(cells),
        losses=losses,
        losses_left_out=losses_left_out,
        aggregates=across.aggregates(),
        comparisons=comparisons(cells),
        overall=overall(cells),
        improvement=distributions.improvement(across),
        profiles=distributions.profiles(across),
        efficiency=across.efficiency(),
        cost=performance.totals(),
        performance=performance.speeds(),
        phases=performance.breakdown(),
        timers=performance.timers(),
        timer_tree=performance.tree(),
    )


def _runs(runs: list[RunResult]) -> pd.DataFrame:
    frame = pd.DataFrame([[getattr(run, name) for name in RUNS] for run in runs], columns=RUNS)
    if any(run.parent.steps for run in runs):
        frame["parent_steps"] = [run.parent.steps for run in runs]
        frame["parent_core_s"] = [run.parent.core_s for run in runs]
    if any(run.best for run in runs):
        best = pd.DataFrame([run.best or Best(None, None, None) for run in runs], dtype=float)
        frame["best_step"], frame["picked_with"] = best.step.astype("Int64"), best.picked_with
    whole = dict.fromkeys(["seed", "steps", "pack_size"], "Int64")
    return frame.astype(whole | dict.fromkeys(["score", "wall_s", "share_s"], "float"))


def _curves(runs: list[RunResult]) -> pd.DataFrame:
    held = [(run, measure, curve) for run in runs for measure, curve in run.curves.items()]
    keys = [(run.algorithm, run.env, run.seed, measure) for run, measure, _ in held]
    frame = pd.DataFrame(keys, columns=CURVE_COLUMNS[:4])
    frame = frame.loc[frame.index.repeat([len(curve.steps) for _, _, curve in held])]
    frame = frame.reset_index(drop=True)
    steps, returns, seconds = np.hstack([np.empty((3, 0)), *(curve for _, _, curve in held)])
    points = steps.astype(int), returns, seconds.round(4)
    return frame.assign(**dict(zip(CURVE_COLUMNS[4:], points, strict=True)))


def _log_notices(runs: list[RunResult]) -> Iterator[str]:
    alike: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for run in runs:
        for notice in run.notices:
            alike[run.algorithm, notice][f"seed {run.seed} on {run.env}"] = None
    for (label, notice), which in alike.items():
        yield f"{label}, {listed(which, 4)}: {notice}."


def _parent_notices(cells: Cells) -> Iterator[str]:
    told: dict[tuple[str, str, int], list[str]] = defaultdict(list)
    for cell in cells.grid.cells:
        if cell.parent and (runs := cells.completed(cell.label, cell.env)):
            label, env = cell.parent
            parent = label if env == cell.env else f"{label} on {env}"
            told[cell.label, parent, runs[0].parent.steps].append(cell.env)
    for (label, parent, steps), envs in told.items():
        yield (
            f"On {listed(envs, 3)}, {label} trains on from {parent}, after {steps:,} steps. "
            "Its steps and compute include those, so its budget differs from that of a run from "
            "scratch with the same `steps`."
        )


def _best_notices(cells: Cells) -> Iterator[str]:
    for label, env in product(cells.algorithms, cells.envs):
        picked = [run.best for run in cells.completed(label, env) if run.best]
        if gaps := [[(best.picked_with or 0) - (best.fresh or 0)] for best in picked]:
            mean, low, high = (x[0] for x in mean_intervals(np.array(gaps)))
            interval = "" if np.isnan(low) else f" [{low:.3g}, {high:.3g}]"
            yield (
                f"{label} on {env}: the evaluations that picked its best policies overstated them "
                f"by {mean:.3g}{interval} (mean of n = {len(gaps)}). Its scores are from "
                "fresh episodes."
            )


def _budget_notices(cells: Cells) -> Iterator[str]:
    unequal, given = {}, cells.grid.budgets
    for env in cells.envs:
        longest = {
            label: steps
            for label in cells.algorithms
            if (runs := cells.completed(label, env))
            and (steps := max(run.steps or given.get((label, env), 0) for run in runs))
        }
        if longest and max(longest.values()) > PAST_BUDGET * min(longest.values()):
            unequal[env] = listed(f"{label} {steps:,}" for label, steps in longest.items())
    if unequal:
        where = listed((f"{env} ({taken})" for env, taken in unequal.items()), 3)
        yield f"The algorithms are compared after different numbers of steps on {where}."


def _version_notices(facts: dict[str, Counter[str]]) -> Iterator[str]:
    for fact, values in facts.items():
        if fact in ("seedbed", "python", "cpu", "gpu", "git"):
            continue
        is_code = fact == "code_fingerprint"
        name = "Seedbed's training code" if is_code else fact
        now = training_fingerprint() if is_code else provenance.installed_version(fact)
        if len(values) > 1:
            spread = listed(f"{value} ({counted(n, 'run')})" for value, n in values.items())
            yield f"The runs differ in their version of {name}: {spread}."
        elif now and now not in values:
            yield f"The runs used {name} {next(iter(values))}; installed now is {now}."


def _bounds_notices(cells: Cells) -> Iterator[str]:
    unbounded: dict[str, None] = {}
    for env in cells.envs:
        for label in cells.algorithms:
            bounds = cells.bounds(label, env)
            diverged = sum(run.status == "diverged" for run in cells.runs[label, env])
            if cells.lacks_floor(label, env):
                yield (
                    f"{label} has no mean and no curve on {env}, and no aggregates: it has "
                    f"{counted(diverged, 'diverged run')}, which the tests rank below every "
                    f"finished run. To give a diverged run a score, set `score_range` or `bounds` "
                    f"under envs.{env}."
                )
            if cells.results(label, env) and not bounds.score.are_finite:
                unbounded[env] = None
    if unbounded and cells.method == "guaranteed":
        yield (
            f"Scores on {listed(unbounded)} lack intervals: `intervals: guaranteed` needs both "
            "ends of the env's `bounds`."
        )


def _run_notices(cells: Cells, across: AcrossEnvs) -> Iterator[str]:
    for cell in cells.grid.cells:
        runs = cells.results(cell.label, cell.env)
        steps = max(((run.steps or 0) - run.parent.steps for run in runs), default=0)
        if cell.spec and UNKNOWN_STEPS < cell.spec.steps < steps / PAST_BUDGET:
            yield (
                f"{cell.label} took {steps:,} steps on {cell.env}, well over its budget of "
                f"{cell.spec.steps:,}."
            )
    inexact = [
        label
        for label in across.labels
        if not all(run.exact for env in cells.envs for run in cells.results(label, env))
    ]
    if inexact:
        yield f"Not reproducible bit for bit: runs of {listed(inexact)} (`exact` in their JSON)."
    for label in across.with_fewer_envs:
        held = set(across.envs) & set(cells.shared_envs([label]))
        yield (
            f"{label} is left out of the aggregates, as it has {len(held)} of their "
            f"{counted(len(across.envs), 'env')}. To include it, name a table or figure with "
            "only its envs under `report`."
        )
    scored = [env for env in cells.envs if any(cells.results(x, env) for x in across.labels)]
    if across.envs and (unshared := [env for env in scored if env not in across.envs]):
        yield (
            f"The aggregates are over {len(across.envs)} of {counted(len(scored), 'env')}, as not "
            f"all algorithms have results on {listed(unshared, 4)}."
        )
    counted_in = {*across.labels, *across.without_floor, *across.with_fewer_envs}
    if absent := [label for label in cells.algorithms if label not in counted_in]:
        yield f"Left out of the aggregates, for want of any result: {listed(absent)}."
    if flat := [env for env in across.envs if cells.ranges[env][0] == cells.ranges[env][1]]:
        yield f"All runs score the same on {listed(flat)}; with no score_range that is 0.5."
