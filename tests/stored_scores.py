"""Stored runs with chosen scores, for tests of what is made of them."""

import html
import math
import re
from pathlib import Path

from seedbed.analysis.analyse import analyse
from seedbed.analysis.sequential import seeds_wanted
from seedbed.report.figures.base import Section
from seedbed.report.page.rendering import render
from seedbed.runs.model import EvalPoint, Metrics, Training
from seedbed.runs.store import Run


def run_of(grid, label, seed, env=None):
    cell = next(x for x in grid.cells if x.label == label and env in (None, x.env))
    return Run.of(cell.spec, seed, grid.results)


def store(grid, label, scores, env=None, first_seed=1, start=None):
    """NaN is a run that diverged halfway. A curve goes from `start`, or is level."""
    for seed, score in enumerate(scores, first_seed):
        run, has_diverged = run_of(grid, label, seed, env), math.isnan(score)
        steps = run.spec.steps
        heights = {0: score if start is None else start, steps: score}
        points = [
            EvalPoint(step=step, mean_return=x, returns=[x] * 10)
            for step, x in heights.items()
            if not math.isnan(x)
        ]
        run.folder.mkdir(parents=True, exist_ok=True)
        metrics = Metrics(
            algorithm=run.spec.algorithm,
            env=run.spec.env,
            seed=seed,
            status="diverged" if has_diverged else "completed",
            diverged_at=steps // 2 if has_diverged else None,
            steps=steps,
            spec=run.spec,
            eval=points,
            train=Training(),
            provenance={},
            weights_digest=None,
        )
        run.metrics_path.write_text(metrics.model_dump_json())


def analysed(grid):
    """With the seeds that the workflow would give each cell."""
    if grid.study.sequential:
        wanted = seeds_wanted(grid, grid.study.envs)
        for cell in grid.cells:
            if cell.spec and cell.seeds:
                cell.seeds = list(range(1, wanted[cell.label, cell.env] + 1))
    return analyse(grid)


def table(env, scores):
    """For an import."""
    return "\n".join(["env,seed,score", *(f"{env},{i},{x}" for i, x in enumerate(scores, 1))])


def page_text(analysis):
    """Without figures. A table's cells are parted by `|`."""
    page = render(analysis, dict.fromkeys(Section, ()), [], Path())
    return re.sub(r"[ \n]+", " ", html.unescape(re.sub("<.*?>", "", re.sub("</t[dh]>", "|", page))))
