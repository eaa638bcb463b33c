"""`seedbed accept`: letting stored runs count again after an edit that changes no result."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from seedbed.errors import SeedbedError, counted, listed
from seedbed.files import copy_atomically
from seedbed.planning.plan import missing_runs
from seedbed.planning.resolving import resolve
from seedbed.planning.rounds import advance
from seedbed.planning.similar import StoredCell, explain, with_neighbours
from seedbed.runs.accepted import AcceptedEdits, Edit, edited_files, trained_after_edit
from seedbed.runs.model import Metrics
from seedbed.runs.paths import POLICY_FILE, UNTRUSTED_FILE, cell_folder, finished_runs, kept_files
from seedbed.runs.store import Run, read_spec
from seedbed.study.grid import Cell, Grid
from seedbed.study.spec import Spec, digest_of

SAME_BITS_WITH = ("cpu", "cpu_model", "kernels", "packages", "python", "code_fingerprint")
"""The provenance that must agree before two runs' difference can be blamed on an edit."""


class LastReport(NamedTuple):
    digests: Collection[str] = ()
    written: float = 0


@dataclass
class _Edited:
    """A cell with missing seeds, and the stored cells that differ from it in code alone."""

    cell: Cell
    spec: Spec
    candidates: list[StoredCell]

    def __str__(self) -> str:
        return f"{self.cell.label} on {self.cell.env}"


def accept(grid: Grid, cells: list[Cell], last: LastReport, versions: Collection[str]) -> list[str]:
    """Says what it accepted. `versions` name the stored code, where there are several."""
    names = {(cell.label, cell.env) for cell in cells}
    lines: dict[str, list[str]] = defaultdict(list)
    trials: dict[str, Counter[str]] = defaultdict(Counter)
    while True:
        missing = [item for item in missing_runs(grid) if (item[0].label, item[0].env) in names]
        chosen, open_cells = _choose(list(_edited_cells(grid, missing)), last, versions)
        for item, stored in chosen:
            _refuse_other_results(item, stored, grid)
        for item, stored, joined in _record(chosen, grid):
            what = edited_files(stored.spec.code, item.spec.code)
            lines[what] += [f"  {item}: {joined}"] if item.cell.trial is None else []
            trials[what][str(item)] += item.cell.trial is not None
        # The trials that count again may lead to further stored ones, and to the final runs.
        # So may a parent lead to its children.
        if not (chosen and (grid.searches or any(cell.parent for cell in grid.cells))):
            break
        grid = advance(resolve(grid.study, grid.results))
    if open_cells and not lines:
        raise SeedbedError("\n".join(_choices(open_cells)))
    if not lines:
        why = "no stored runs differ from the missing ones in code alone"
        nothing = f"Nothing to accept: {why if missing else 'no run is missing'}."
        return [nothing, *explain(grid, missing)]
    said = []
    for what, own in lines.items():
        said += [f"Accepted the edit to {what}:", *own]
        said += [f"  {cell}: {counted(n, 'trial')}" for cell, n in trials[what].items() if n]
    said.append("The report will say so. To take it back, run `seedbed accept --undo`.")
    return [*said, *_choices(open_cells)]


def _record(
    chosen: list[tuple[_Edited, StoredCell]], grid: Grid
) -> list[tuple[_Edited, StoredCell, str]]:
    """With what each cell now holds."""
    if not chosen:
        return []
    by_edit = defaultdict(list)
    for item, stored in chosen:
        by_edit[_version(stored.spec), _version(item.spec)].append((item, stored))
    with AcceptedEdits.changing(grid.results) as edits:
        for pairs in by_edit.values():
            before, after = pairs[0][1].spec.code, pairs[0][0].spec.code
            covered = {stored.spec.digest for _, stored in pairs}
            edits.all.append(Edit(before=before, after=after, cells=covered))
        return [(item, stored, _join(item, stored, grid)) for item, stored in chosen]


def _version(spec: Spec) -> str:
    return digest_of(spec.code)[:8]


def _edited_cells(grid: Grid, missing: list[tuple[Cell, Spec, list[int]]]) -> Iterator[_Edited]:
    for cells, stored in with_neighbours(grid, missing):
        by_settings = defaultdict(list)
        for other in stored:
            by_settings[other.spec.replace(code={}).digest].append(other)
        for cell, spec, seeds in cells:
            for own in (spec, *cell.outdated):
                alike = by_settings[own.replace(code={}).digest]
                alike = [other for other in alike if other.spec.code != own.code]
                if any(other.runs.keys() & seeds for other in alike):
                    yield _Edited(cell, own, alike)
                    break


def _choose(
    edited: list[_Edited], last: LastReport, versions: Collection[str]
) -> tuple[list[tuple[_Edited, StoredCell]], list[_Edited]]:
    """Among several versions of some code, the newest need not be the one that was edited."""
    stored_versions: dict[str, set[str]] = defaultdict(set)
    for item in edited:
        stored_versions[_version(item.spec)] |= {_version(x.spec) for x in item.candidates}
    chosen, open_cells = [], []
    for item in edited:
        fitting = item.candidates
        if versions:
            fitting = [other for other in fitting if _version(other.spec) in versions]
        elif len(stored_versions[_version(item.spec)]) > 1:
            is_recent = all(other.last_stored <= last.written for other in fitting)
            fitting = [
                other for other in fitting if is_recent and other.spec.digest in last.digests
            ]
        if len(fitting) == 1:
            chosen.append((item, fitting[0]))
        else:
            open_cells.append(item)
    return chosen, open_cells


def _choices(open_cells: list[_Edited]) -> list[str]:
    if not open_cells:
        return []
    by_version = defaultdict(list)
    for item in open_cells:
        for other in item.candidates:
            by_version[_version(other.spec)].append((item, other))
    lines = [f"Not accepted for {listed(open_cells, 3)}. Say which stored code you edited:"]
    for version, pairs in by_version.items():
        item, other = max(pairs, key=lambda pair: pair[1].last_stored)
        lines.append(
            f"  --from {version}  {counted(sum(len(x.runs) for _, x in pairs), 'run')}, the last "
            f"of {datetime.fromtimestamp(other.last_stored):%Y-%m-%d %H:%M:%S}; "
            f"differs in {edited_files(other.spec.code, item.spec.code)}"
        )
    return lines


def _refuse_other_results(item: _Edited, stored: StoredCell, grid: Grid) -> None:
    """Seeds that have been trained with both versions put the claim to the test."""
    if item.spec.command:
        return  # Nothing says that a script repeats its results.
    for seed in finished_runs(cell_folder(grid.results, item.spec)).keys() & stored.runs.keys():
        then, now = (Run.of(spec, seed, grid.results).read() for spec in (stored.spec, item.spec))
        is_alike = all(then.provenance.get(x) == now.provenance.get(x) for x in SAME_BITS_WITH)
        if is_alike and then.exact and now.exact and _returns(then) != _returns(now):
            raise SeedbedError(
                f"the edit to {edited_files(stored.spec.code, item.spec.code)} does change "
                f"results: seed {seed} of {item} has other returns with it than without. Nothing "
                "was accepted. To accept it for other cells, name them with --algorithm or --env."
            )


def _returns(metrics: Metrics) -> Any:
    return metrics.train.returns, [point.returns for point in metrics.eval]


def _join(item: _Edited, stored: StoredCell, grid: Grid) -> str:
    """Copy in the seeds that only the edited code has trained, or they would be trained again."""
    filed, copied = stored.spec.replace(edited_code=item.spec.code), []
    for seed in sorted(finished_runs(cell_folder(grid.results, item.spec)).keys() - stored.runs):
        source, target = (Run.of(spec, seed, grid.results) for spec in (item.spec, filed))
        metrics = source.read()
        if lock := target.claim(wait=False):
            with lock:
                target.forget_kept()
                beside = (source.folder / name for name in (UNTRUSTED_FILE, POLICY_FILE))
                for path in filter(Path.exists, [*beside, *kept_files(source.folder)]):
                    copy_atomically(path, target.folder / path.name)
                spec = filed.replace(edited_code=metrics.spec.code_in_use)
                target.publish(metrics.model_copy(update={"spec": spec}))
            copied.append(seed)
    count = len(stored.runs.keys() & grid.study.possible_seeds)
    joined = f", joined by copies of seed {listed(copied)} from after the edit" if copied else ""
    return f"{counted(count, 'run')} in {cell_folder(grid.results, filed)}{joined}"


def undo(grid: Grid, cells: list[Cell]) -> list[str]:
    """Take back every edit that was accepted for these cells' stored runs."""
    names = {(cell.label, cell.env) for cell in cells}
    cells = [cell for cell in grid.trained_cells if (cell.label, cell.env) in names]
    by_digest = {cell.spec.digest: (cell, cell.spec) for cell in cells if cell.spec}
    accepted = (edit for edit in AcceptedEdits(grid.results).all if not edit.is_automatic)
    if not any(by_digest.keys() & edit.cells for edit in accepted):
        return ["Nothing to undo: no edit has been accepted for these runs."]
    lines, later, affected = [], [], set()
    with AcceptedEdits.changing(grid.results) as edits:
        for edit in edits.all:
            if not edit.is_automatic and (undone := sorted(by_digest.keys() & edit.cells)):
                edit.cells.difference_update(undone)
                affected.update(undone)
                which = listed(f"{by_digest[x][0].label} on {by_digest[x][0].env}" for x in undone)
                what = edited_files(edit.before, edit.after)
                lines.append(f"The edit to {what} is no longer accepted for {which}.")
    for digest in sorted(affected):
        runs = finished_runs(cell_folder(grid.results, by_digest[digest][1])).values()
        later += [f"  {path.parent}" for path in runs if trained_after_edit(read_spec(path))]
    if later:
        lines.append(
            "These runs were trained with edited code, but lie among those of the earlier code. "
            "If the edit changed results, delete them before you go back to that code:"
        )
    return lines + later
