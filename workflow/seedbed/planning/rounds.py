"""Planning in rounds: first batches of trials, then looks that add seeds.

Where a study stands is a function of the study and the stored runs alone, so any interruption
resumes to the same result. A fixed grid has one round.
"""

from collections import Counter
from collections.abc import Collection

from seedbed.errors import counted, listed
from seedbed.runs.paths import missing_seeds
from seedbed.runs.store import Run
from seedbed.runs.stored_evaluations import evaluations_of
from seedbed.study.grid import Grid, Search
from seedbed.study.spec import folder_name

ALL_ENVS = "all-envs"


def chains(grid: Grid) -> dict[str, list[str]]:
    """The envs whose rounds go together, by a name for folders."""
    if not grid.study.has_rounds:
        return {}
    crosses_envs = any(cell.parent and cell.parent[1] != cell.env for cell in grid.cells)
    if _until_overall(grid) or crosses_envs or any(len(x.envs) > 1 for x in grid.searches):
        return {ALL_ENVS: list(grid.study.envs)}
    return {folder_name(env): [env] for env in grid.study.envs}


def _until_overall(grid: Grid) -> bool:
    return bool(grid.study.sequential and grid.study.sequential.until == "overall")


def advance(grid: Grid, envs: Collection[str] | None = None) -> Grid:
    """As far as the stored runs take it, on these envs or on all."""
    envs = grid.study.envs if envs is None else envs
    if grid.searches:
        grid = _tuned(grid, envs)
    tuning = {cell.env for cell in grid.cells if not cell.seeds}
    if grid.adds_seeds and not (tuning and _until_overall(grid)):
        from seedbed.analysis.sequential import seeds_wanted

        wanted = seeds_wanted(grid, [env for env in envs if env not in tuning])
        parents = {(cell.label, cell.env): cell.parent for cell in grid.cells}
        for key, needed in list(wanted.items()):
            while parent := parents.get(key):
                key, wanted[parent] = parent, max(needed, wanted.get(parent, 0))
        cells = [
            cell.model_copy(update={"seeds": list(range(1, count + 1))})
            if (count := wanted.get((cell.label, cell.env)))
            else cell
            for cell in grid.cells
        ]
        grid = grid.model_copy(update={"cells": cells})
    return grid


def _tuned(grid: Grid, envs: Collection[str]) -> Grid:
    from seedbed.planning.tuner import Tuner

    tuner = Tuner(grid)
    searches = [tuner.replay(x) if x.envs[0] in envs else x for x in grid.searches]
    chosen = {
        (search.label, env): search.trials[search.chosen].values
        for search in searches
        for env in search.envs
        if search.chosen is not None
    }
    cells = [
        tuner.final_cell(cell, chosen[key])
        if (key := (cell.label, cell.env)) in chosen and not cell.seeds
        else cell
        for cell in grid.cells
    ]
    grid = grid.model_copy(update={"searches": searches, "cells": tuner.with_children(cells)})
    grid.notices = list(dict.fromkeys([*grid.notices, *tuner.notices(grid.trained_cells)]))
    return grid


def why_failed(search: Search) -> str:
    runs = [run for trial in search.trials for run in trial.runs if run.status != "completed"]
    reason, _ = Counter(run.reason or run.status for run in runs).most_common(1)[0]
    return f"No trial of {search} gave a score. The most common cause: {reason}"


def forget_failures(grid: Grid, search: Search) -> None:
    """Where no trial gave a score, the settings are hardly the cause, so all are tried again."""
    for cell in (cell for trial in search.trials for cell in trial.cells):
        assert cell.spec
        for run in (Run.of(cell.spec, seed, grid.results) for seed in cell.seeds):
            # Claiming a result clears its record of failure.
            locks = [each.claim(wait=False) for each in evaluations_of(run, cell.evaluations)]
            for lock in filter(None, [run.claim(wait=False), *locks]):
                lock.close()


def describe(grid: Grid, envs: Collection[str] | None = None) -> list[str]:
    """A line for each round that some of the envs are in."""
    envs = grid.study.envs if envs is None else envs
    alike: dict[str, list[str]] = {}
    for env in envs if grid.study.has_rounds else []:
        alike.setdefault(_round(grid, env), []).append(env)
    return [f"{listed(own, 4)}: {text}." for text, own in alike.items()]


def _round(grid: Grid, env: str) -> str:
    study, searches = grid.study, [search for search in grid.searches if env in search.envs]
    batches = study.tuning.batches if searches else []
    looks = study.sequential.looks if study.sequential else [len(study.seeds)]
    of_all = f"of {'at most ' * (len(looks) > 1)}{len(batches) + len(looks)}"
    if failed := [search.label for search in searches if search.has_failed]:
        return f"stopped, as no trial of {', '.join(failed)} gave a score"
    if proposed := [len(search.trials) for search in searches if search.chosen is None]:
        index = sum(batch.start < min(proposed) for batch in batches)
        done = sum(not trial.is_open for search in searches for trial in search.trials)
        trials = counted(len(searches) * study.tuning.trials, "trial")
        return f"round {index} {of_all}, tuning, with {done:,} of {trials} done"
    count = max((len(cell.seeds) for cell in grid.cells if cell.env == env), default=looks[0])
    number, seeds = len(batches) + looks.index(count) + 1, counted(count, "seed")
    if env in unfinished_envs(grid):
        return f"round {number} {of_all}, training up to {seeds}"
    return f"finished after round {number} {of_all}, with up to {seeds}"


def unfinished_envs(grid: Grid) -> set[str]:
    """With those that wait for them."""
    envs = {
        cell.env
        for cell in grid.cells
        if cell.spec and (not cell.seeds or missing_seeds(grid.results, cell.spec, cell.seeds))
    }
    return set(grid.study.envs) if envs and _until_overall(grid) else envs
