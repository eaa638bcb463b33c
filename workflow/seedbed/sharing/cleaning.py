"""`seedbed clean`: finding the runs that some studies have no use for, and removing them."""

import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from seedbed import files
from seedbed.commands.pack_logs import holder_of
from seedbed.errors import SeedbedError, counted
from seedbed.imports.paths import matches
from seedbed.planning.other_seeds import own_seeds
from seedbed.planning.plan import missing_runs
from seedbed.planning.resolving import resolve
from seedbed.planning.rounds import advance
from seedbed.runs.kept import lacking
from seedbed.runs.parents import parent_of
from seedbed.runs.paths import (
    EVALUATIONS_FOLDER,
    REPLAY_FOLDER,
    cell_folder,
    kept_files,
)
from seedbed.runs.store import Run
from seedbed.sharing.listing import users_of
from seedbed.sharing.stored_cells import (
    CellFolder,
    reported_studies,
    seeds_text,
    size_of,
    size_text,
    stored_cells,
)
from seedbed.study.grid import Grid
from seedbed.study.spec import Spec

TRASH = ".removed-"
HOLDS_FILES = "one of its seeds holds the files of those that were trained with it"
_Uses = dict[tuple[str, int], str]
"""By a run's digest and seed, why it stays."""


@dataclass
class Unused:
    cell: CellFolder
    seeds: list[int]


class _Needs:
    """All that the studies use, or could come to use without an edit to their files."""

    def __init__(self, grids: Sequence[Grid]) -> None:
        self.seeds: dict[str, set[int]] = defaultdict(set)
        self._reasons: dict[str, str] = {}
        self._read_otherwise: set[str] = set()
        self._awaited: set[str] = set()
        self.being_tuned: set[Path] = set()
        self._imported: set[Path] = set()
        self._text = " ".join(grid.study.model_dump_json() for grid in grids)
        for grid in grids:
            self._add(grid)

    def _add(self, grid: Grid) -> None:
        for digest, seeds in own_seeds(grid).items():
            self.seeds[digest] |= seeds
        retraining = grid.study.model_copy(update={"retrain_outdated": True})
        for spec in advance(resolve(retraining, grid.results)).specs:
            self._reasons[spec.digest] = "`retrain_outdated` would use it"
        for spec in grid.specs:
            self._read_otherwise.add(spec.work_digest)
            if spec.edited_code is not None:
                edited = spec.replace(code=spec.edited_code, edited_code=None)
                self._reasons[edited.digest] = "it would count if the accepted edit were undone"
        for cell, spec, _ in missing_runs(grid):
            self._awaited.update(map(_settings_alone, [spec, *cell.outdated]))
        self.being_tuned |= _being_tuned(grid)
        for variant in grid.variants:
            with suppress(SeedbedError):
                paths = matches(variant.imports) if variant.imports else []
                self._imported.update(path.resolve() for path, _, _ in paths)

    def why_whole(self, cell: CellFolder) -> str | None:
        """Why none of a cell's runs may go, whatever their seeds."""
        place, digest = cell.path.resolve(), cell.path.name
        if any(place.is_relative_to(x) or x.is_relative_to(place) for x in self._imported):
            return "a study imports from it"
        if digest in self._text:
            return "a study names its folder"
        if cell.path.parent in self.being_tuned:
            return "tuning is unfinished and may yet come to it"
        if digest in self.seeds:
            return None
        if cell.spec and cell.spec.command and cell.spec.work_digest in self._read_otherwise:
            return "it may hold the logs of runs that are now read in another way"
        if cell.spec and _settings_alone(cell.spec) in self._awaited:
            return "a cell with missing seeds differs from it only in code, revision or evaluation"
        return self._reasons.get(digest)


def _being_tuned(grid: Grid) -> set[Path]:
    return {cell_folder(grid.results, x.spec).parent for x in grid.cells if x.spec and not x.seeds}


def _settings_alone(spec: Spec) -> str:
    return spec.replace(code={}, revision=1, evaluation=None).work_digest


def _is_busy(run: Path) -> bool:
    """Training, or being evaluated."""
    locks = [run / ".lock", run / REPLAY_FOLDER / ".lock"]
    return any(map(files.is_locked, [*locks, *(run / EVALUATIONS_FOLDER).glob(".*.lock")]))


def _is_link(run: Path, results: Path) -> bool:
    """Or lies in one, beneath `runs/`."""
    return run.resolve() != (results / "runs").resolve() / run.relative_to(results / "runs")


def _in_other_use(results: Path, grids: Sequence[Grid], running: Sequence[Grid]) -> _Uses:
    """What the study files do not show."""
    given = {grid.study.name for grid in grids}
    reported = (x for name, x in reported_studies(results) if name in given or x.has_overrides)
    users = [(x, f"the last report of {x.study.name} used it") for x in reported]
    users += [(x, f"{x.study.name} is running and uses it") for x in running]
    uses: _Uses = {}
    for grid, why in users:
        uses |= {(digest, x): why for digest, seeds in own_seeds(grid).items() for x in seeds}
    return uses


def find_unused(
    results: Path, grids: Sequence[Grid], running: Sequence[Grid] = ()
) -> tuple[list[Unused], list[str]]:
    """And a line for each cell that no study uses now, but that stays."""
    needs, unused, kept = _Needs(grids), [], []
    uses = _in_other_use(results, grids, running)
    needs.being_tuned.update(*map(_being_tuned, running))
    for cell in stored_cells(results):
        if not (seeds := sorted(cell.runs.keys() - needs.seeds.get(cell.path.name, set()))):
            continue
        used = {seed: uses[key] for seed in seeds if (key := (cell.path.name, seed)) in uses}
        staying = (run for seed, run in cell.runs.items() if seed in used or seed not in seeds)
        holders = {holder_of(x).parent for run in staying for x in run.glob("attempt-*")}
        used |= {x: HOLDS_FILES for x in seeds if holders and cell.runs[x].resolve() in holders}
        kept += [f"Kept, as {x}: {cell.words} ({cell.path})" for x in set(used.values())]
        if not (seeds := [seed for seed in seeds if seed not in used]):
            continue
        why = needs.why_whole(cell)
        if any(_is_busy(cell.runs[seed]) for seed in seeds):
            why = "a job is working on it"
        elif any(_is_link(cell.runs[seed], results) for seed in seeds):
            why = "it is a link to another place"
        if why:
            kept.append(f"Kept, as {why}: {cell.words} ({cell.path})")
        else:
            unused.append(Unused(cell, seeds))
    return unused, kept


def unused_kept(results: Path, grids: Sequence[Grid]) -> list[Path]:
    """Of finished runs: policies that no study asks for, and states that no child waits for."""
    wanted: set[tuple[Path, int | None]] = set()
    for cell, seeds in ((x, grid.study.possible_seeds) for grid in grids for x in grid.cells):
        for run in (Run.of(cell.spec, seed, results) for seed in seeds if cell.spec):
            wanted.update((run.folder, step) for step in cell.kept_policies)
            if run.spec.start_from and (
                not run.is_finished or lacking(run, cell.kept_policies, False)
            ):
                wanted.add((parent_of(run, results).folder, None))
    runs = (cell.runs[seed] for cell in stored_cells(results) for seed in cell.finished)
    idle = (run for run in runs if not (_is_busy(run) or _is_link(run, results)))
    return [x for run in idle for x, step in kept_files(run).items() if (run, step) not in wanted]


def described_kept(paths: list[Path]) -> str:
    size = size_text(sum(path.stat().st_size for path in paths))
    return (
        f"Kept policies and states that are not in use: {counted(len(paths), 'file')}, {size}.\n"
        "Only exact runs can make them again."
    )


def described(results: Path, unused: list[Unused], grids: Sequence[Grid]) -> Iterator[str]:
    given = {grid.study.name for grid in grids}
    others = users_of(x for x in reported_studies(results) if x[0] not in given)
    total = 0
    for item in unused:
        total += (size := sum(size_of(item.cell.runs[seed]) for seed in item.seeds))
        is_part = len(item.seeds) < len(item.cell.runs)
        yield item.cell.words
        yield f"    {'only ' if is_part else ''}{seeds_text(item.seeds)}; {size_text(size)}"
        yield f"    {item.cell.path}"
        if users := others.get(item.cell.path.name):
            yield f"    Warning: used by the report of {', '.join(users)}, which you did not name."
    runs = counted(sum(len(item.seeds) for item in unused), "run")
    yield f"Not used by {', '.join(sorted(given))}: {runs}, {size_text(total)}."


def remove(results: Path, unused: list[Unused]) -> Iterator[str]:
    """A run leaves its place in one step and under its lock, so none is ever seen in part."""
    removed = 0
    for item in unused:
        for run in (item.cell.runs[seed] for seed in item.seeds):
            if not run.exists():
                continue
            # A job may have started while the question was waiting.
            if _is_busy(run) or not (lock := files.lock(run / ".lock", wait=False)):
                yield f"Kept, as a job is working on it: {run}"
                continue
            with lock:
                run.rename(run.with_name(TRASH + secrets.token_hex(4)))
            removed += 1
    # Also what an interrupted call has left.
    for trash in list((results / "runs").glob(f"*/*/*/{TRASH}*")):
        shutil.rmtree(trash)
        with suppress(OSError):
            for folder in trash.parents[:3]:
                folder.rmdir()
    yield f"Removed {counted(removed, 'run')}."
