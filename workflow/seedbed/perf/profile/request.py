"""What is to be profiled, checked before any time is spent on it."""

from pydantic import BaseModel

from seedbed.errors import SeedbedError
from seedbed.perf.profile.names import full_name
from seedbed.perf.side_runs.choosing import dated_name, first_seeds, study_of
from seedbed.perf.side_runs.job import pack_of
from seedbed.study.grid import Cell, Grid
from seedbed.study.model import Profile, Profiler
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import RESULTS

PROFILES = RESULTS / "profiling"


class Request(BaseModel):
    pack: PlannedPack
    profiler: Profiler
    functions: list[str]
    by_process: bool
    top: int

    @classmethod
    def of(cls, grid: Grid, cell: Cell, settings: Profile) -> "Request":
        profiler = settings.profiler or ("line" if settings.functions else "cprofile")
        if settings.functions and profiler != "line":
            raise SeedbedError(f"functions are chosen for the line profiler; {profiler} sees all")
        seeds = first_seeds(grid.study, settings.pack_size)
        pack = pack_of(study_of(grid, cell, settings.steps), seeds)
        pack.label = cell.label
        functions = [full_name(name, pack.spec) for name in settings.functions]
        shown = settings.model_dump(include={"by_process", "top"})
        return cls(pack=pack, profiler=profiler, functions=functions, **shown)

    def new_name(self) -> str:
        return dated_name(self.pack.label, self.pack.spec.env, self.profiler)
