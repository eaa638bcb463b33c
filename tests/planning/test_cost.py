"""What the rest of a study costs, given how long its jobs take."""

import pytest

from seedbed.planning.cost import Cost, describe_cost, estimate
from seedbed.planning.packing import Capacity
from seedbed.planning.timings import Timing
from seedbed.runs.model import EvalPoint, Metrics, Training, Usage
from seedbed.runs.store import Run

TWO_CORES = Capacity(2, 8000)
MINUTE = Timing(seeds=1, startup_s=10, step_s=0.05)
"""For 1,000 steps."""


def tried(project, seeds, entry="", rest="", others=""):
    algorithms = f"algorithms: {{a: {{command: 'echo {{seed}} {{x}}', {entry}}}, {others}}}"
    text = f"seeds: {seeds}\nsteps: 1000\nparams: {{x: 1}}\nenvs: [A]\n{algorithms}\n{rest}"
    grid = project.study(text).grid()
    MINUTE.keep(grid.cells[0].spec)
    return grid


def store(grid, seed, wall_s, status="completed"):
    spec = grid.cells[0].spec
    facts = {"algorithm": "command", "env": "A", "seed": seed, "status": status, "steps": 1000}
    curves = {"eval": [EvalPoint(step=1000, mean_return=1)], "train": Training()}
    rest = {"spec": spec, "usage": Usage(wall_s=wall_s), "provenance": {}, "weights_digest": None}
    Run.of(spec, seed, grid.results).publish(Metrics(**facts, **curves, **rest))


def test_jobs_fill_the_cores_and_threads_count(project):
    assert estimate(tried(project, 5), TWO_CORES) == (Cost(300, 180), Cost(300, 180), [])
    grid = tried(project, 5, "resources: {threads: 4}")
    assert estimate(grid, TWO_CORES)[0] == Cost(600, 300)
    assert estimate(grid, Capacity(100))[0] == Cost(1200, 60)


def test_least_and_most_with_tuning_and_added_seeds(project):
    tuning = "tuning: {trials: 4, seeds: 1, steps: 200}"
    grid = tried(project, "{start: 2, add: 2, max: 6}", "tune: {x: {range: [0, 2]}}", tuning)
    least, most, _ = estimate(grid, TWO_CORES)
    assert (least, most) == (Cost(4 * 20 + 2 * 60, 40 + 60), Cost(4 * 20 + 6 * 60, 40 + 180))
    (line,) = describe_cost(grid, TWO_CORES)
    assert "about 0.056 to 0.12 core-hours, or 100 s to 3.7 min on 2 cores." in line


def test_stored_runs_go_before_a_try_and_cost_nothing_more(project):
    grid = tried(project, 6)
    store(grid, 1, 1, "diverged")
    store(grid, 2, 100)
    assert estimate(grid, TWO_CORES)[0] == Cost(400, 200)
    assert "about 0.11 core-hours, or 3.3 min on 2 cores" in project.snakemake("--dry-run")
    for seed in range(3, 7):
        store(grid, seed, 100)
    assert describe_cost(grid, TWO_CORES) == []


@pytest.mark.parametrize(
    ("other", "left_out"), [("echo {seed} {x}", []), ("true {seed}", ["b on A"])]
)
def test_shared_runs_count_once_and_unknown_cells_are_named(project, other, left_out):
    grid = tried(project, 2, others=f"b: {{command: '{other}'}}")
    assert estimate(grid, TWO_CORES) == (Cost(120, 60), Cost(120, 60), left_out)
    assert ("leaves out b on A" in describe_cost(grid, TWO_CORES)[0]) == bool(left_out)


def test_a_try_of_other_settings_does_not_count(project):
    tried(project, 2)
    project.edit("study.yaml", "x: 1", "x: 2")
    assert describe_cost(project.grid(), TWO_CORES) == [
        "For what this will cost, run `seedbed try`."
    ]
