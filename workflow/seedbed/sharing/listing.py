"""`seedbed ls`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from seedbed.errors import counted
from seedbed.runs.paths import kept_files
from seedbed.sharing.stored_cells import (
    reported_studies,
    seeds_text,
    size_of,
    size_text,
    stored_cells,
)
from seedbed.study.grid import Grid


def users_of(studies: Iterable[tuple[str, Grid]]) -> dict[str, list[str]]:
    """By digest, the studies that use a cell, and what they call it if that is another name."""
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for name, grid in studies:
        for cell in grid.trained_cells:
            if spec := cell.spec:
                label = "" if cell.label == spec.algorithm else f" (as {cell.label})"
                label = label if cell.trial is None else f" (trial {cell.trial} of {cell.label})"
                users[spec.digest][name + label] = None
    return {digest: list(names) for digest, names in users.items()}


def listing(results: Path, given: Sequence[Grid]) -> Iterator[str]:
    studies = dict(reported_studies(results))
    for grid in given:
        studies.pop(grid.study.name, None)
    users = users_of([*studies.items(), *((grid.study.name, grid) for grid in given)])
    cells, runs, total = stored_cells(results), 0, 0
    for cell in cells:
        finished, size = cell.finished, size_of(cell.path)
        parts = [seeds_text(finished)] if finished else []
        if unfinished := cell.runs.keys() - finished:
            parts.append(f"unfinished {seeds_text(unfinished)}")
        kept = [path for run in cell.runs.values() for path in kept_files(run).items()]
        sizes = Counter[str]()
        for path, step in kept:
            sizes["kept policies" if step else "states"] += path.stat().st_size
        shares = " and ".join(f"{size_text(x)} {kind}" for kind, x in sizes.items())
        parts.append(size_text(size) + f", of which {shares}" * bool(shares))
        used = ", ".join(users.get(cell.path.name, ["no known study"]))
        yield cell.words
        yield f"    {'; '.join(parts)}; used by {used}"
        yield f"    {cell.path}"
        runs, total = runs + len(finished), total + size
    if cells:
        yield f"{counted(len(cells), 'cell')}, {counted(runs, 'finished run')}, {size_text(total)}."
    else:
        yield f"No runs are stored in {(results / 'runs').absolute()}."
