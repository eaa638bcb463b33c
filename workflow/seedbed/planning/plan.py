"""Which of a grid's runs exist, and the jobs that will train the others."""

from collections.abc import Sequence
from dataclasses import dataclass

from seedbed.errors import counted
from seedbed.planning.packing import Capacity, make_packs
from seedbed.planning.similar import explain
from seedbed.runs.paths import missing_seeds
from seedbed.study.grid import Cell, Grid
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import Spec


@dataclass(frozen=True)
class Plan:
    grid: Grid
    packs: list[PlannedPack]
    reasons: Sequence[str] = ()
    """Why cells are trained although similar runs are stored."""

    @property
    def headline(self) -> str:
        planned = len(self.grid.specs) * len(self.grid.study.seeds)
        missing = sum(len(pack.seeds) for pack in self.packs)
        jobs = f" in {counted(len(self.packs), 'job')}" if self.packs else ""
        imports = sum(variant.imports is not None for variant in self.grid.variants)
        return (
            f"Study {self.grid.study.name}: {counted(planned, 'run')} planned, "
            f"{planned - missing:,} finished, {missing:,} to train{jobs}"
            + (f"; {counted(imports, 'import')}." if imports else ".")
        )


def missing_runs(grid: Grid) -> list[tuple[Cell, Spec, list[int]]]:
    missing: dict[str, tuple[Cell, Spec, list[int]]] = {}
    for cell in grid.cells:
        if (spec := cell.spec) and spec.digest not in missing:
            seeds = missing_seeds(grid.results, spec, grid.study.seeds)
            missing[spec.digest] = (cell, spec, seeds)
    return [item for item in missing.values() if item[2]]


def make_plan(grid: Grid, capacity: Capacity) -> Plan:
    missing = missing_runs(grid)
    return Plan(grid, make_packs(missing, grid, capacity), explain(grid, missing))
