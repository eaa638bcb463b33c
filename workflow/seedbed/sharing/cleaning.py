"""`seedbed clean`: finding the runs that some studies have no use for, and removing them."""

import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from seedbed import files
from seedbed.errors import SeedbedError, counted
from seedbed.imports.paths import matches
from seedbed.planning.other_seeds import own_seeds
from seedbed.planning.plan import missing_runs
from seedbed.planning.resolving import resolve
from seedbed.planning.rounds import advance
from seedbed.runs.paths import EVALUATIONS_FOLDER, cell_folder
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
        self._being_tuned: set[Path] = set()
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
            self._read_otherwise.add(_without_reads(spec).digest)
            if spec.edited_code is not None:
                edited = spec.replace(code=spec.edited_code, edited_code=None)
                self._reasons[edited.digest] = "it would count if the accepted edit were undone"
        for cell, spec, _ in missing_runs(grid):
            self._awaited.update(map(_settings_alone, [spec, *cell.outdated]))
        for cell in grid.cells:
            if cell.spec and not cell.seeds:
                self._being_tuned.add(cell_folder(grid.results, cell.spec).parent)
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
        if cell.path.parent in self._being_tuned:
            return "tuning is unfinished and may yet come to it"
        if digest in self.seeds:
            return None
        if (
            cell.spec
            and cell.spec.command
            and _without_reads(cell.spec).digest in self._read_otherwise
        ):
            return "it may hold the logs of runs that are now read in another way"
        if cell.spec and _settings_alone(cell.spec) in self._awaited:
            return "a cell with missing seeds differs from it only in code, revision or evaluation"
        return self._reasons.get(digest)


def _without_reads(spec: Spec) -> Spec:
    return spec.replace(reads=None, reads_code={})


def _settings_alone(spec: Spec) -> str:
    return _without_reads(spec).replace(code={}, revision=1, evaluation=None).digest


def _is_busy(run: Path) -> bool:
    """Training, or being evaluated."""
    locks = [run / ".lock", *(run / EVALUATIONS_FOLDER).glob(".*.lock")]
    return any(map(files.is_locked, locks))


def find_unused(results: Path, grids: Sequence[Grid]) -> tuple[list[Unused], list[str]]:
    """And a line for each cell that no study uses now, but that stays."""
    needs, unused, kept = _Needs(grids), [], []
    inside = (results / "runs").resolve()
    for cell in stored_cells(results):
        if not (seeds := sorted(cell.runs.keys() - needs.seeds.get(cell.path.name, set()))):
            continue
        why = needs.why_whole(cell)
        if any(_is_busy(cell.runs[seed]) for seed in seeds):
            why = "a job is working on it"
        elif any(
            cell.runs[seed].resolve() != inside / cell.runs[seed].relative_to(results / "runs")
            for seed in seeds
        ):
            why = "it is a link to another place"
        if why:
            kept.append(f"Kept, as {why}: {cell.words} ({cell.path})")
        else:
            unused.append(Unused(cell, seeds))
    return unused, kept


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
