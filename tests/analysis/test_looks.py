"""Which seeds are added, and the verdicts that the report draws from the same looks."""

import numpy as np

from seedbed.analysis.looks import run_scores, seeds_wanted
from stored_scores import run_of, store

ENV = "CartPole-v1"
NOISE = np.tile([-2.0, 1, 0, 2, -1], 4)


def grid_of(project, labels="abc", rest="", envs=f"[{ENV}]", more=()):
    entries = [f"{x}: {{uses: ppo, steps: {1000 + i}}}" for i, x in enumerate(labels)]
    return project.study(
        f"seeds: {{start: 5, add: 5, max: 20}}\nenvs: {envs}\n"
        f"algorithms: {{{', '.join([*entries, *more])}}}\n{rest or 'statistics: {resamples: 100}'}"
    ).grid()


def test_seeds_go_only_to_open_comparisons_one_look_at_a_time(project):
    grid = grid_of(project)
    assert seeds_wanted(grid, ENV) == {"a": 5, "b": 5, "c": 5}
    store(grid, "a", 400 + NOISE[:5])
    store(grid, "b", 100 + NOISE[:5])
    store(grid, "c", 100 + NOISE[:4])
    assert seeds_wanted(grid, ENV) == {"a": 5, "b": 5, "c": 5}
    store(grid, "c", 100 + NOISE)
    assert seeds_wanted(grid, ENV) == {"a": 5, "b": 10, "c": 10}
    store(grid, "b", 100 + NOISE)
    assert seeds_wanted(grid, ENV) == {"a": 5, "b": 20, "c": 20}


def test_a_failed_run_holds_up_its_look_and_later_seeds_do_not_stand_in(project):
    grid = grid_of(project, "ab")
    for label in "ab":
        store(grid, label, 100 + NOISE)
    run = run_of(grid, "b", 7)
    run.metrics_path.unlink()
    run.fail("out of memory")
    assert seeds_wanted(grid, ENV) == {"a": 10, "b": 10}
    store(grid, "b", [np.nan], first_seed=2)
    found = run_scores(grid, grid.cells[1], [1, 2, 7, 21])
    assert [(x.status, x.score, x.reason) for x in found] == [
        ("completed", 98, ""),
        ("diverged", None, ""),
        ("failed", None, "out of memory"),
        ("missing", None, ""),
    ]
