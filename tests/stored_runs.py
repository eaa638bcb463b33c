"""Filling a results folder without training, and calling commands in this process."""

from typer.testing import CliRunner

from seedbed.cli import app
from seedbed.planning.plan import missing_runs
from seedbed.planning.rounds import advance
from seedbed.runs.model import EvalPoint
from seedbed.runs.store import Run, read_metrics
from workspace import CHECKOUT

RELEASED = CHECKOUT / "tests/released/format-1"
(MODEL,) = RELEASED.glob("results/runs/ppo/*/*/seed-1")


def store(spec, seed, results, score=None):
    """A released run under another identity. By default its score is its seed's last digit."""
    run, score = Run.of(spec, seed, results), seed % 10 if score is None else score
    points = [EvalPoint(step=spec.steps, mean_return=score, returns=[score])]
    changes = {"spec": spec, "seed": seed, "eval": points, "steps": spec.steps}
    changes |= {"algorithm": spec.algorithm, "env": spec.env}
    run.publish(read_metrics(MODEL / "metrics.json").model_copy(update=changes))
    (run.folder / "policy.pt").write_bytes((MODEL / "policy.pt").read_bytes())
    return run


def complete(project, text):
    """Stores every run of every round, and returns the grid."""
    grid = advance(project.study(text).grid())
    while missing := missing_runs(grid):
        for _, spec, seeds in missing:
            for seed in seeds:
                store(spec, seed, grid.results)
        grid = advance(grid)
    return grid


def seedbed(*arguments, code=0, typed=None):
    done = CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def tree(folder):
    """Without locks."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
