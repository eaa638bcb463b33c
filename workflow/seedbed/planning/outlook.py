"""The runs that a study's further rounds must train, and those that they may."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from seedbed.planning.rounds import unfinished_envs
from seedbed.runs.paths import missing_seeds
from seedbed.study.grid import Cell, Grid, Search
from seedbed.study.spec import Spec


class Pending(NamedTuple):
    """Runs that one round may have to train."""

    round: int
    is_certain: bool
    cell: Cell
    spec: Spec
    seeds: list[int]


def outlook(grid: Grid) -> list[str]:
    """A line on the least and the most that all further rounds may train."""
    left = list(left_to_train(grid)) if grid.study.has_rounds else []
    if not left:
        return []
    ends = [x for x in left if x.is_certain], left
    least, most = (sum(len(x.seeds) for x in end) for end in ends)
    fewest_steps, most_steps = (sum(len(x.seeds) * x.spec.steps for x in end) for end in ends)
    is_tuning = any(search.chosen is None for search in grid.searches)
    return [
        f"Over all rounds, at least {least:,} and at most {most:,} runs are left to train "
        f"({fewest_steps:,} to {most_steps:,} env steps)."
        + " A trial that is invalid or repeats stored runs is not trained."
        * is_tuning
    ]


def left_to_train(grid: Grid) -> Iterator[Pending]:
    study, unfinished = grid.study, unfinished_envs(grid)
    searches = {(search.label, env): search for search in grid.searches for env in search.envs}
    looks = study.sequential.looks if study.sequential else [len(study.seeds)]
    counted_runs: set[tuple[str, int]] = set()
    for cell in grid.cells:
        if not (spec := cell.spec) or cell.env not in unfinished:
            continue
        if not (cell.seeds or cell.parent):
            yield from _trials_left(grid, cell, spec, searches[cell.label, cell.env])
        is_tuned = any(cell.env in search.envs for search in grid.searches)
        first_round = len(study.tuning.batches) if is_tuned else 0
        certain = len(cell.seeds or study.seeds)
        ends = [certain, *(look for look in looks if look > certain)]
        for number, (start, end) in enumerate(pairwise([0, *ends])):
            seeds = study.possible_seeds[start:end]
            if cell.seeds:
                # Two labels may share their runs.
                missing = missing_seeds(grid.results, spec, seeds)
                seeds = [seed for seed in missing if (spec.digest, seed) not in counted_runs]
                counted_runs.update((spec.digest, seed) for seed in seeds)
            # The first seeds of a cell that is not tuned train alongside the first trials.
            waits = number > 0 or not cell.seeds
            if seeds:
                yield Pending(first_round + number if waits else 0, number == 0, cell, spec, seeds)


def _trials_left(grid: Grid, cell: Cell, spec: Spec, search: Search) -> Iterator[Pending]:
    """The cell's own settings stand in for the trials', most of which are not yet proposed."""
    tuning = grid.study.tuning
    for batch, numbers in enumerate(tuning.batches):
        for number in numbers:
            seeds = tuning.seed_list
            if number < len(search.trials):
                runs = search.trials[number].runs
                seeds = [x.seed for x in runs if x.status == "missing" and x.env == cell.env]
            if seeds:
                params = spec.params | {"trial": number}
                stand_in = spec.replace(params=params, steps=tuning.steps or spec.steps)
                yield Pending(
                    batch, True, cell.model_copy(update={"trial": number}), stand_in, seeds
                )
