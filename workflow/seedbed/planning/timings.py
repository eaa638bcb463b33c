"""How long a cell's jobs take, from its stored runs or else from `seedbed try`."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from seedbed.errors import SeedbedError
from seedbed.files import write_atomically
from seedbed.planning.packing import pack_effort, trains_together
from seedbed.runs.model import Metrics
from seedbed.runs.paths import cell_folder, finished_runs
from seedbed.runs.store import read_metrics
from seedbed.study.grid import Cell, Grid
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import Spec

TRIED = Path(".snakemake/seedbed/timings")
RUNS_READ = 3
"""Of a cell. Each may have megabytes."""


class Timing(BaseModel):
    """Of a job that trains `seeds` seeds together."""

    seeds: int
    startup_s: float
    """Python and its imports, setting up, and compiling."""
    import_s: float = 0
    """The first of those."""
    fixed_s: float = 0
    """Whatever the budget, as for evaluations. Quick steps before learning starts lower it."""
    step_s: float

    @classmethod
    def of_run(cls, metrics: Metrics) -> Self | None:
        if metrics.status != "completed" or metrics.resumes or not metrics.usage.wall_s:
            return None
        startup_s = metrics.timers.get("startup", {}).get("total", 0)
        step_s = (metrics.usage.wall_s - startup_s) / metrics.spec.steps
        return cls(seeds=metrics.pack.size, startup_s=startup_s, import_s=startup_s, step_s=step_s)

    def job_s(self, pack: PlannedPack) -> float:
        training_s = max(0, self.fixed_s + self.step_s * pack.spec.steps)
        effort = pack_effort(pack.spec, len(pack.seeds)) / pack_effort(pack.spec, self.seeds)
        # Trials that share a job share only its imports, and so do an agent's or a script's seeds.
        setups = 1 if trains_together(pack.spec) else len(pack.seeds)
        each_s = setups * (self.startup_s - self.import_s) + effort * training_s
        return self.import_s + (len(pack.trials) or 1) * each_s

    def keep(self, spec: Spec) -> None:
        write_atomically(TRIED / f"{spec.digest}.json", self.model_dump_json())


def timing_of(grid: Grid, cell: Cell) -> Timing | None:
    """A tuned cell has other settings in each trial, so any trial's timing stands for all."""
    assert cell.spec
    stored, tried = _of_stored_runs(grid.results, cell.spec), None
    with suppress(OSError, ValidationError):
        tried = Timing.model_validate_json((TRIED / f"{cell.spec.digest}.json").read_bytes())
    if stored and tried and not cell.spec.command:
        # A run's own clock leaves out the checks before it, and compiling.
        return stored.model_copy(update=tried.model_dump(include={"startup_s", "import_s"}))
    if stored or tried:
        return stored or tried
    trials = (x.spec for x in grid.trial_cells if (x.label, x.env) == (cell.label, cell.env))
    return next(filter(None, (_of_stored_runs(grid.results, x) for x in trials if x)), None)


def _of_stored_runs(results: Path, spec: Spec) -> Timing | None:
    timings: list[Timing] = []
    for path in finished_runs(cell_folder(results, spec)).values():
        # A damaged file is for the report to name.
        with suppress(SeedbedError):
            timings += filter(None, [Timing.of_run(read_metrics(path))])
        if len(timings) == RUNS_READ:
            break
    timings.sort(key=lambda timing: timing.step_s / pack_effort(spec, timing.seeds))
    return timings[len(timings) // 2] if timings else None
