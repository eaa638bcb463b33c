"""Every planned or imported run, in one form, whatever became of it."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seedbed.analysis import curves, measured
from seedbed.analysis.curves import Curve
from seedbed.analysis.job_costs import Job, job_of
from seedbed.analysis.measured import RECENT, Best, Measured, Quantity, Value
from seedbed.errors import SeedbedError
from seedbed.imports.env_names import loosely
from seedbed.imports.logs import PAST_BUDGET, Logs, lacks_measure
from seedbed.imports.metric_rows import read_metric_rows
from seedbed.runs.accepted import trained_after_edit
from seedbed.runs.model import Ancestry, Metrics, final_score
from seedbed.runs.parents import parent_of
from seedbed.runs.paths import REPLAY_FOLDER
from seedbed.runs.store import Failure, Run, why_diverged
from seedbed.study.env import ScoredBy
from seedbed.study.grid import Cell, Grid, Import
from seedbed.study.reads import Measure

if TYPE_CHECKING:
    from seedbed.imports.outcomes import ImportedRun

RESULT_STATUSES = ("completed", "diverged")
NOT_TUNED = "its tuning is not finished"


@dataclass
class RunResult:
    algorithm: str
    env: str
    seed: int | None
    status: str
    steps: int | None = None
    score: float | None = None
    wall_s: float | None = None
    path: str = ""
    pack_size: int | None = None
    share_s: float | None = None
    reason: str = ""
    log: str = ""
    detail: str = ""
    exact: bool = True
    """Another attempt would give the same bits."""
    diverged_at: int | None = None
    curves: dict[Measure, Curve] = field(default_factory=dict)
    """Of its returns."""
    score_curve: Curve | None = None
    values: dict[Quantity, Value] = field(default_factory=dict)
    metric_curves: dict[str, Curve] = field(default_factory=dict)
    losses: dict[str, Curve] = field(default_factory=dict)
    job: Job | None = None
    best: Best | None = None
    parent: Ancestry = field(default_factory=Ancestry)
    """`steps` includes its steps."""
    notices: list[str] = field(default_factory=list)


@dataclass
class Gathered:
    runs: list[RunResult] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What the user has to mend before the report is complete."""
    provenance: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each fact, how many runs had each value."""


def gather(grid: Grid) -> Gathered:
    gathered = Gathered()
    for cell in grid.cells:
        gathered.runs += [stored_run(grid, cell, seed, gathered) for seed in cell.seeds] or [
            RunResult(cell.label, cell.env, seed, "missing", reason=NOT_TUNED)
            for seed in grid.study.seeds
        ]
    why_absent = {
        variant.label: add_import(grid, variant.label, variant.imports, gathered)
        for variant in grid.variants
        if variant.imports
    }
    if not grid.study.envs:
        _join_spellings(gathered.runs)
    held = {(run.algorithm, run.env) for run in gathered.runs}
    gathered.runs += [
        RunResult(label, env, None, "missing", reason=reason)
        if grid.study.algorithms[label].runs_on(env)
        else RunResult(label, env, None, "not_applicable")
        for env in dict.fromkeys([*grid.study.envs, *(run.env for run in gathered.runs)])
        for label, reason in why_absent.items()
        if (label, env) not in held
    ]
    gathered.faults = list(dict.fromkeys(gathered.faults))
    return gathered


def _join_spellings(runs: list[RunResult]) -> None:
    """Names that differ only in `-` and `_` are one env, unless that would give a seed twice."""
    alike = defaultdict(list)
    for run in runs:
        alike[loosely(run.env)].append(run)
    for own in alike.values():
        if len({(run.algorithm, run.seed) for run in own}) == len(own):
            for run in own:
                run.env = own[0].env


def add_import(grid: Grid, label: str, source: Import, gathered: Gathered) -> str:
    """Returns the reason to give for an env on which it has no run."""
    from seedbed.imports.cache import import_runs  # loads pandas, which planning does without

    try:
        imported = import_runs(label, source, grid.study)
    except SeedbedError as error:
        gathered.faults.append(str(error))
        return str(error)
    gathered.notices += imported.notices
    gathered.faults += imported.faults
    gathered.runs += [_imported(label, run, grid, gathered) for run in imported.runs]
    gathered.runs += [
        RunResult(label, env, None, "not_applicable", reason=reason)
        for env, reason in imported.left_out.items()
    ]
    return "the import has no run on this env"


def stored_run(grid: Grid, cell: Cell, seed: int, gathered: Gathered) -> RunResult:
    result = RunResult(cell.label, cell.env, seed, "not_applicable")
    if cell.spec is None:
        return result
    run, measure = Run.of(cell.spec, seed, grid.results), grid.measure
    env = grid.study.env(cell.env)
    if not run.is_finished:
        if not (failure := _failure(run, grid.results)):
            return replace(result, status="missing", reason=run.why_unfinished())
        log = failure.log or ""
        return replace(
            result, status="failed", reason=failure.reason, detail=failure.detail, log=log
        )
    result.path = str(run.metrics_path)
    try:
        metrics = run.read()
        score = final_score(metrics.eval, metrics.train, measure)
        if score is None and metrics.status == "completed" and env.scored_by == ScoredBy():
            raise SeedbedError(_why_no_score(cell, measure))
    except SeedbedError as error:
        gathered.faults.append(str(error))
        return replace(result, status="failed", reason=str(error))
    for fact, value in _facts(metrics).items():
        gathered.provenance[fact][str(value)] += 1
    result = replace(
        result,
        status=metrics.status,
        steps=metrics.steps,
        score=score if metrics.status == "completed" else None,
        wall_s=metrics.usage.wall_s,
        pack_size=metrics.pack.size,
        share_s=metrics.usage.share_s,
        reason=why_diverged(metrics.diverged_at, metrics.not_finite)
        or ("" if metrics.exact else "another attempt may give other bits"),
        exact=metrics.exact,
        diverged_at=metrics.diverged_at,
        curves=_curves(metrics),
        losses=curves.of_losses(metrics.train),
        job=job_of(metrics),
        notices=[*_notices(metrics, metrics.steps, measure), *trained_after_edit(metrics.spec)],
    )
    if cell.spec.command:
        found = measured.of_logged(metrics.metrics, metrics.steps, result.path)
    else:
        found = measured.of_trained(run, metrics, cell, env)
    _add(result, metrics, found, measure, gathered)
    result.best = found.best
    return _after_parent(result, run, metrics.parent, grid.results) if metrics.parent else result


def _failure(run: Run, results: Path) -> Failure | None:
    """Its own, or that of a run which it waits for."""
    if (failure := run.failure()) or not run.spec.start_from:
        return failure
    parent = parent_of(run, results)
    if parent.is_finished:
        failure = replace(parent, folder=parent.folder / REPLAY_FOLDER).failure()
    else:
        failure = _failure(parent, results)
    return failure and failure.model_copy(update={"reason": f"its parent: {failure.reason}"})


def _after_parent(result: RunResult, run: Run, parent: Ancestry, results: Path) -> RunResult:
    def later(found: dict[Any, Curve]) -> dict[Any, Curve]:
        offsets = parent.steps_on_env, 0, parent.seconds_on_env
        return {key: Curve(*map(np.add, curve, offsets)) for key, curve in found.items()}

    with suppress(SeedbedError):
        if parent_of(run, results).read().weights_digest != parent.weights_digest:
            result.notices.append("it began from another run than the one now stored as its parent")
    result.parent, result.steps = parent, (result.steps or 0) + parent.steps
    result.curves, result.metric_curves = later(result.curves), later(result.metric_curves)
    result.losses = later(result.losses)
    if result.score_curve:
        (result.score_curve,) = later({"": result.score_curve}).values()
    if result.diverged_at is not None:
        result.diverged_at += parent.steps_on_env
    return result


def _add(
    result: RunResult, source: Metrics | Logs, found: Measured, measure: Measure, gathered: Gathered
) -> None:
    for last in source.last_eval if isinstance(source, Logs) else source.eval[-1:]:
        episodes = len(last.returns) or None
        result.values[Quantity()] = Value("completed", last.mean_return, episodes, result.path)
    result.values |= found.values
    result.score_curve, result.metric_curves = result.curves.get(measure), found.curves
    result.notices = [*result.notices, *found.notices]
    gathered.faults += found.faults


def _why_no_score(cell: Cell, measure: Measure) -> str:
    if cell.spec and cell.spec.command:
        return lacks_measure(cell.label, measure)
    return (
        f"{cell.label} finished no training episode on {cell.env}, so it has no train score. "
        "Set `score: eval`, or give it more steps."
    )


def _imported(label: str, run: "ImportedRun", grid: Grid, gathered: Gathered) -> RunResult:
    measure = grid.measure
    result = RunResult(
        label, run.env, run.seed, run.status, score=run.score, path=str(run.path), reason=run.reason
    )
    if run.logs:
        result.steps, result.diverged_at = run.logs.last_step, run.logs.diverged_at
        result.reason = result.reason or why_diverged(result.diverged_at, run.logs.not_finite)
        if "eval" in run.logs.returns:
            result.curves["eval"] = Curve(*run.logs.eval_curve())
        if "train" in run.logs.returns:
            result.curves["train"] = curves.of_training(run.logs.train)
        result.notices = _notices(run.logs, run.logs.last_step, measure)
        _add(result, run.logs, _logged_metrics(run.path, run.logs.last_step), measure, gathered)
        if label in grid.published:
            # A point is a mean, of episodes that were not published.
            result.values = {Quantity(): Value(value=run.score, path=result.path)}
    elif measure == "eval" and run.score is not None:
        result.values[Quantity()] = Value(value=run.score, path=result.path)
    return result


def _logged_metrics(path: Path, steps: int) -> Measured:
    """Up to where the import's returns were cut."""
    try:
        logged = read_metric_rows([path])
    except SeedbedError as error:
        return Measured(faults=[str(error)])
    kept = {name: [x for x in own if x.step <= PAST_BUDGET * steps] for name, own in logged.items()}
    return measured.of_logged({name: own for name, own in kept.items() if own}, steps, str(path))


def _notices(source: Metrics | Logs, steps: int, measure: Measure) -> list[str]:
    if isinstance(source, Logs):
        scored = source.returns[measure].steps[-1:].tolist() if measure in source.returns else []
    else:
        scored = [point.step for point in source.eval] if measure == "eval" else source.train.steps
    if source.diverged_at is not None or not scored or scored[-1] >= RECENT * steps:
        return source.notices
    stale = f"its score is from about {round(scored[-1] / steps, 1):.0%} of its steps"
    return [*source.notices, f"{stale}, since it has no later {measure} return"]


def _curves(source: Metrics) -> dict[Measure, Curve]:
    found: dict[Measure, Curve] = {}
    if source.eval:
        found["eval"] = curves.of_evaluations(source.eval)
    if source.train.returns:
        found["train"] = curves.of_training(source.train)
    return found


def _facts(metrics: Metrics) -> dict[str, Any]:
    known = metrics.provenance
    facts = {key: known.get(key) for key in ("seedbed", "code_fingerprint", "python", "cpu", "gpu")}
    if git := known.get("git"):
        facts["git"] = git["commit"][:12] + (" with changes" if git["dirty"] else "")
    return {fact: value for fact, value in (facts | known.get("packages", {})).items() if value}
