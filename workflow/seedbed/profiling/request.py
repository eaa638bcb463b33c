"""What is to be profiled, checked before any time is spent on it."""

import sys
from pathlib import Path

from pydantic import BaseModel

from seedbed.errors import SeedbedError, suggest
from seedbed.profiling.injected.sitecustomize import function_names
from seedbed.study.fingerprint import find_module
from seedbed.study.grid import Cell, Grid
from seedbed.study.model import Profile, Profiler
from seedbed.study.packing import Pack
from seedbed.study.spec import RESULTS
from seedbed.trials.choosing import dated_name, first_seeds, study_of
from seedbed.trials.job import pack_of

PROFILES = RESULTS / "profiling"


class Request(BaseModel):
    pack: Pack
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
        functions = [name.replace(":", ".") for name in settings.functions]
        for name in functions:
            _refuse_unknown(name, pack)
        shown = settings.model_dump(include={"by_process", "top"})
        return cls(pack=pack, profiler=profiler, functions=functions, **shown)

    def new_name(self) -> str:
        return dated_name(self.pack.label, self.pack.spec.env, self.profiler)


def _refuse_unknown(name: str, pack: Pack) -> None:
    scripts = [Path(file).parent for file in pack.spec.code] if pack.spec.command else []
    # A command may have an interpreter of its own, whose libraries cannot be seen from here.
    roots: list[str | Path] = [*scripts, Path.cwd(), *([] if pack.spec.command else sys.path)]
    own = Path(__file__).parents[2] if name.startswith("seedbed.") else None
    module = name
    while module and not (file := find_module(module, [own] if own else roots)):
        module = module.rpartition(".")[0]
    if not module and not pack.spec.command:
        raise SeedbedError(
            f"'{name}' does not start with a module's name. Give the whole path, as in "
            "seedbed.algorithms.ppo.PPO.iterate."
        )
    if not module or module == name or not file or file.suffix != ".py":
        return
    try:
        code = compile(file.read_bytes(), file, "exec", dont_inherit=True)
    except SyntaxError:
        return
    known = [found.removeprefix(f"{module}.") for found in function_names(code, module)]
    if (rest := name.removeprefix(f"{module}.")) not in known:
        raise SeedbedError(
            f"{file} does not define '{rest}'. {suggest(rest, known)} "
            "An inherited or imported function goes by the place that defines it."
        )
