"""Which of a grid's runs exist, and the jobs that will train the others and evaluate them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from seedbed.errors import counted, listed
from seedbed.planning.keeping import Keeping
from seedbed.planning.packing import Capacity, make_packs, make_trial_packs
from seedbed.planning.similar import Missing, explain
from seedbed.runs import checkpoints
from seedbed.runs.paths import cell_folder, missing_seeds
from seedbed.runs.store import Run
from seedbed.runs.stored_evaluations import evaluations_of
from seedbed.study.grid import Cell, Grid
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import Spec


@dataclass(frozen=True)
class Plan:
    grid: Grid
    capacity: Capacity
    packs: list[PlannedPack]
    evaluation_packs: Sequence[PlannedPack] = ()
    reasons: Sequence[str] = ()
    """Why cells are trained although similar runs, or checkpoints, are stored."""

    @property
    def headline(self) -> str:
        planned = sum(len(cell.seeds) for cell, _ in _distinct(self.grid.trained_cells))
        new = [pack for pack in self.packs if not pack.is_replay]
        missing = sum(len(pack.seeds) * (len(pack.trials) or 1) for pack in new)
        jobs = f" in {counted(len(new), 'job')}" if new else ""
        replays = [pack for pack in self.packs if pack.is_replay]
        for work, packs in (("play again", replays), ("evaluate", self.evaluation_packs)):
            if runs := sum(len(pack.seeds) for pack in packs):
                jobs += f", {runs:,} to {work} in {counted(len(packs), 'job')}"
        imports = sum(variant.imports is not None for variant in self.grid.variants)
        return (
            f"Study {self.grid.study.name}: {counted(planned, 'run')} planned, "
            f"{planned - missing:,} finished, {missing:,} to train{jobs}"
            + (f"; {counted(imports, 'import')}." if imports else ".")
        )


def missing_runs(grid: Grid) -> list[tuple[Cell, Spec, list[int]]]:
    """A trial's run that has failed is not among them: that is its result."""
    finals = [
        (cell, spec, seeds)
        for cell, spec in _distinct(grid.cells)
        if (seeds := missing_seeds(grid.results, spec, cell.seeds))
    ]
    trials: dict[str, tuple[Cell, Spec, list[int]]] = {}
    for trial in (trial for search in grid.searches for trial in search.trials):
        for cell in trial.cells:
            seeds = [x.seed for x in trial.runs if x.env == cell.env and x.status == "missing"]
            if cell.spec and seeds:
                trials.setdefault(cell.spec.digest, (cell, cell.spec, seeds))
    return [*finals, *trials.values()]


def make_plan(grid: Grid, capacity: Capacity) -> Plan:
    """The jobs of the round that the grid is in."""
    missing = missing_runs(grid)
    keeping = Keeping(grid, _distinct(grid.cells), [x for x in missing if x[0].trial is None])
    packs = keeping.packs(capacity)
    trials = make_trial_packs([x for x in missing if x[0].trial is not None], grid, capacity)
    unevaluated = [
        (cell, spec, seeds)
        for cell, spec in _distinct(grid.cells)
        if (seeds := _unevaluated_seeds(grid, cell, spec))
    ]
    # In packs apart from the stored runs, which a seed that keeps failing must not hold up.
    after_training = [
        pack
        for pack in packs
        if not pack.is_replay
        and not all(x.spec.is_protocol_of(pack.spec) and not x.best_by for x in pack.evaluations)
    ]
    evaluating = [*make_packs(unevaluated, grid, capacity), *after_training]
    # Other trials than the first are meant to differ from the stored ones.
    reasons = explain(grid, [x for x in missing if not x[0].trial])
    return Plan(
        grid,
        capacity,
        [*packs, *trials],
        evaluating,
        [*reasons, *_restarts(grid, missing), *keeping.reasons()],
    )


def _restarts(grid: Grid, missing: Missing) -> list[str]:
    cells: dict[str, dict[str, None]] = defaultdict(dict)
    for cell, spec, seeds in missing:
        for seed in seeds if cell_folder(grid.results, spec).exists() else []:
            if why := checkpoints.why_unusable(Run.of(spec, seed, grid.results)):
                cells[why][f"seed {seed} of {cell.label} on {cell.env}"] = None
    return [f"Starting over, as {why}: {listed(runs, 3)}." for why, runs in cells.items()]


def _distinct(cells: Sequence[Cell]) -> list[tuple[Cell, Spec]]:
    """Of cells that share their runs the first, with all that any of them wants evaluated."""
    found: dict[tuple[str, bool], tuple[Cell, Spec]] = {}
    for cell in cells:
        if (spec := cell.spec) and cell.seeds:
            first = found.get(key := (spec.digest, cell.trial is None), (cell,))[0]
            if more := [each for each in cell.evaluations if each not in first.evaluations]:
                first = first.model_copy(update={"evaluations": first.evaluations + more})
            if cell.kept_policies != first.kept_policies:
                kept = sorted({*first.kept_policies, *cell.kept_policies})
                first = first.model_copy(update={"kept_policies": kept})
            if len(cell.seeds) > len(first.seeds):
                first = first.model_copy(update={"seeds": cell.seeds})
            found[key] = first, spec
    return list(found.values())


def _unevaluated_seeds(grid: Grid, cell: Cell, spec: Spec) -> list[int]:
    runs = (Run.of(spec, seed, grid.results) for seed in cell.seeds if cell.evaluations)
    return [r.seed for r in runs if any(x.missing for x in evaluations_of(r, cell.evaluations))]
