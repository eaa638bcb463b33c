"""A study's runs by algorithm and env, with the two rules that make their scores comparable."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from seedbed.analysis.curves import Curve, with_floor
from seedbed.analysis.gathering import RESULT_STATUSES, RunResult
from seedbed.analysis.intervals import Floats
from seedbed.study.grid import Grid


class Cells:
    def __init__(self, grid: Grid, runs: list[RunResult]) -> None:
        self.grid = grid
        self.method = grid.study.statistics.intervals
        self.resamples = grid.study.statistics.resamples
        self.algorithms = _display_order(grid)
        self.envs = list(dict.fromkeys([*grid.study.envs, *(run.env for run in runs)]))
        self.runs: dict[tuple[str, str], list[RunResult]] = defaultdict(list)
        for run in runs:
            self.runs[run.algorithm, run.env].append(run)
        self._budgets = {(c.label, c.env): c.spec.steps for c in grid.cells if c.spec}
        self.given_ranges = {
            env: entry.score_range for env, entry in grid.study.envs.items() if entry.score_range
        }
        self.ranges: dict[str, tuple[float, float]] = {}
        for env in self.envs:
            self._set_range(env)

    def _set_range(self, env: str) -> None:
        """Fix the env's range, and give its diverged runs the low end of it."""
        runs = [run for label in self.algorithms for run in self.runs[label, env]]
        seen = [run.score for run in runs if run.score is not None]
        curves = [run.score_curve for run in runs if run.score_curve]
        seen = seen or [float(curve.returns.min()) for curve in curves]
        if env in self.given_ranges or seen:
            self.ranges[env] = self.given_ranges.get(env) or (min(seen), max(seen))
            for run in runs:
                if run.status == "diverged":
                    run.score = self.ranges[env][0]

    def results(self, label: str, env: str) -> list[RunResult]:
        runs = self.runs[label, env]
        return [run for run in runs if run.status in RESULT_STATUSES and run.score is not None]

    def completed(self, label: str, env: str) -> list[RunResult]:
        return [run for run in self.runs[label, env] if run.status == "completed"]

    def scores(self, label: str, env: str) -> Floats:
        return np.array([run.score for run in self.results(label, env)], float)

    def curves(self, label: str, env: str) -> list[Curve]:
        """Of the score. Empty if the cell has final scores only."""
        runs, entry = self.results(label, env), self.grid.study.env(env)
        ends = [run.score_curve.steps[-1] for run in runs if run.score_curve]
        # Or its diverged runs alone would make the cell's curve.
        if not entry.has_score_curves or any(
            run.status == "completed" and not run.score_curve for run in runs
        ):
            return []
        if not any(run.status == "completed" for run in runs):
            ends.append(self._budgets.get((label, env), 0))
        found = []
        for run in runs:
            curve = run.score_curve
            if run.diverged_at is not None:
                until = max(ends, default=0)
                curve = with_floor(curve, run.diverged_at, until, self.ranges[env][0])
            found += [curve] if curve else []
        return found

    def shared_envs(self, labels: Sequence[str]) -> list[str]:
        return [env for env in self.envs if all(self.results(label, env) for label in labels)]

    def normalised(self, values: Floats, env: str) -> Floats:
        low, high = self.ranges[env]
        # Where every run scored the same, none is at the top or the bottom.
        return (values - low) / (high - low) if high > low else values * 0 + 0.5

    def matrix(self, label: str, envs: Sequence[str]) -> Floats:
        """Normalised scores, `[runs, envs]`."""
        return padded([self.normalised(self.scores(label, env), env) for env in sorted(envs)])


def padded(columns: Sequence[Floats]) -> Floats:
    matrix = np.full((max(map(len, columns)), len(columns)), np.nan)
    for index, column in enumerate(columns):
        matrix[: len(column), index] = column
    return matrix


def _display_order(grid: Grid) -> list[str]:
    first = [
        variant.label
        for name in grid.study.report.order
        for variant in grid.variants
        if name in (variant.label, variant.entry)
    ]
    return list(dict.fromkeys([*first, *(variant.label for variant in grid.variants)]))
