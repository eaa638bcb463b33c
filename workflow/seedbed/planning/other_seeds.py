"""Seeds that are stored for a study's cells, but are not among its own."""

from collections import defaultdict

from seedbed.errors import listed
from seedbed.runs.paths import cell_folder, finished_runs
from seedbed.study.grid import Grid
from seedbed.study.tuning import TUNING_SEEDS

MAX_LINES = 5


def own_seeds(grid: Grid) -> dict[str, set[int]]:
    """By digest: those that the study uses, or would use if a comparison needed more."""
    seeds: dict[str, set[int]] = defaultdict(set)
    possible = grid.study.possible_seeds
    for cell in grid.trained_cells:
        assert cell.spec
        seeds[cell.spec.digest].update(cell.seeds, possible if cell.trial is None else [])
    return dict(seeds)


def other_seeds(grid: Grid) -> list[str]:
    """A line for each set of such seeds."""
    own, cells = own_seeds(grid), defaultdict(list)
    for cell in grid.cells:
        if cell.spec and cell.seeds:
            others = (
                finished_runs(cell_folder(grid.results, cell.spec)).keys() - own[cell.spec.digest]
            )
            if stored := tuple(seed for seed in sorted(others) if seed not in TUNING_SEEDS):
                cells[stored].append(f"{cell.label} on {cell.env}")
    lines = [
        f"Stored but not in the study: seed {listed(seeds, 12)} of {listed(names, 3)}."
        for seeds, names in cells.items()
    ]
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = ["Likewise for further cells: see `seedbed ls`."]
    if lines:
        lines[-1] += " To count them, add them to `seeds`."
    return lines
