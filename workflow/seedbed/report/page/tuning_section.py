"""What the page says about tuning."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from seedbed.analysis.results import Analysis
from seedbed.analysis.trial_ranking import env_score
from seedbed.errors import counted, listed
from seedbed.report import wording
from seedbed.study.builtin import RANDOM
from seedbed.study.grid import Grid
from seedbed.study.tuning import RANDOM_TRIALS
from seedbed.study.values import as_text

ALL = 10**6
"""A limit for `listed` where a paper needs every item."""


def section(analysis: Analysis) -> dict[str, Any]:
    grid = analysis.grid
    is_shorter = any(
        grid.study.tuning.steps not in (None, cell.spec.steps)
        for cell in grid.cells
        if cell.spec and cell.tuned
    )
    return {
        "outcomes": _outcomes(analysis),
        "has_other_steps": is_shorter,
        "chosen": _chosen(grid),
        "appendix": list(appendix(grid)),
        "failures": list(_failures(grid)),
    }


def unequal_effort(grid: Grid) -> Iterator[str]:
    tuned = dict.fromkeys(search.label for search in grid.searches)
    entries = grid.study.algorithms
    untuned = [
        variant.label
        for variant in grid.variants
        if not entries[variant.entry].tune
        and (entries[variant.entry].uses or variant.entry) != RANDOM
    ]
    if tuned and untuned:
        yield (
            f"This study tuned {listed(tuned)} with {counted(grid.study.tuning.trials, 'trial')}, "
            f"but not {listed(untuned)}. A comparison between the two groups favours the tuned."
        )


def _outcomes(analysis: Analysis) -> list[list[str]]:
    header = ["Algorithm", "Env", "Trials", "Without a score", "Chosen trial", "In tuning"]
    rows = [[*header, "On fresh seeds", "Overstated by"]]
    summary = {(row.algorithm, row.env): row for row in analysis.summary.itertuples()}
    for search in analysis.grid.searches:
        done = [trial for trial in search.trials if not trial.is_open]
        counts = [str(len(done)), str(sum(not trial.is_completed for trial in done))]
        for env in search.envs:
            scores = ["none" if search.has_failed else "none yet", "", "", ""]
            if search.chosen is not None:
                score, fresh = (
                    env_score(search.trials[search.chosen], env),
                    summary[search.label, env],
                )
                scores[:2] = str(search.chosen), wording.number(score)
                if pd.notna(fresh.mean):
                    scores[2] = f"{wording.with_interval(fresh.mean, fresh)}, n = {fresh.n}"
                    scores[3] = wording.number(score - fresh.mean)
            rows.append([search.label, env, *counts, *scores])
    return rows


def _chosen(grid: Grid) -> list[list[str]]:
    return [["Algorithm", "Env", "Values"]] + [
        [cell.label, cell.env, ", ".join(f"{k}: {as_text(v)}" for k, v in cell.tuned.items())]
        for cell in grid.cells
        if cell.tuned
    ]


def _failures(grid: Grid) -> Iterator[str]:
    for search in grid.searches:
        causes: dict[str, dict[int, None]] = {}
        for trial in search.trials:
            for run in trial.runs:
                if run.status not in ("completed", "missing"):
                    cause = ": ".join(filter(None, [run.status, run.reason]))
                    causes.setdefault(cause, {})[trial.number] = None
        yield from (f"{search}, trial {listed(x)}: {cause}" for cause, x in causes.items())


def appendix(grid: Grid) -> Iterator[str]:
    """The sentences of a paragraph for a paper."""
    tuning, searches = grid.study.tuning, grid.searches
    labels = dict.fromkeys(search.label for search in searches)
    per = "separately on each environment" if tuning.per == "env" else "once for all environments"
    yield (
        f"We tuned {listed(labels, ALL)}, {per}, with the same budget of "
        f"{counted(tuning.trials, 'trial')} each."
    )
    first = f"The first {min(tuning.trials, max(RANDOM_TRIALS, tuning.batch))} trials were random"
    if owners := dict.fromkeys(search.label for search in searches if search.own):
        first += f", except that the first took the untuned values of {listed(owners, ALL)}"
    if len(tuning.batches) > 1:
        first += f"; Optuna's TPE sampler proposed the others in batches of {tuning.batch}"
    yield f"{first}."
    steps = {cell.env: cell.spec.steps for cell in grid.trial_cells if cell.spec}
    lengths = [f"{count:,} steps on {env}" for env, count in steps.items()]
    if len(set(steps.values())) == 1:
        lengths = [f"{max(steps.values()):,} steps"]
    yield (
        f"A trial trained {counted(tuning.seeds, 'seed')} ({_span(tuning.seed_list)}) for "
        f"{listed(lengths, ALL)}. We chose the trial with the highest mean score"
        + ", averaged over the environments after scaling each from its worst trial to its best"
        * any(len(search.envs) > 1 for search in searches)
        + ", and broke ties by the area under the learning curve."
    )
    kinds = Counter(t.is_completed for search in searches for t in search.trials if not t.is_open)
    if kinds[False]:
        yield (
            f"Of {kinds.total():,} trials, {kinds[False]:,} failed, diverged or were invalid, and "
            "ranked last."
        )
    most = max((cell.seeds for cell in grid.cells if cell.tuned), key=len, default=grid.study.seeds)
    yield f"All reported results come from fresh seeds ({_span(most)}), which chose no setting."
    for label, space in {search.label: search.space for search in searches}.items():
        parts = "; ".join(f"{name}, {values}" for name, values in space.items())
        yield f"The search space of {label} was: {parts}."
    yield from unequal_effort(grid)


def _span(seeds: list[int]) -> str:
    is_stretch = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
    return f"{seeds[0]} to {seeds[-1]}" if is_stretch else listed(seeds, ALL)
