"""`seedbed ls`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from seedbed.errors import counted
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
        used = ", ".join(users.get(cell.path.name, ["no known study"]))
        yield cell.words
        yield f"    {'; '.join([*parts, size_text(size)])}; used by {used}"
        yield f"    {cell.path}"
        runs, total = runs + len(finished), total + size
    if cells:
        yield f"{counted(len(cells), 'cell')}, {counted(runs, 'finished run')}, {size_text(total)}."
    else:
        yield f"No runs are stored in {(results / 'runs').absolute()}."
