"""A study's runs by algorithm and env, with the two rules that make their scores comparable."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from seedbed.analysis.bounds import CellBounds
from seedbed.analysis.curves import Curve, with_floor
from seedbed.analysis.gathering import RESULT_STATUSES, RunResult
from seedbed.analysis.sequential import sample_of
from seedbed.statistics.intervals import Bounds, Floats, Interval, mean_intervals
from seedbed.statistics.significance import Sample
from seedbed.study.grid import Grid

METHOD_NAMES = {"calibrated": "widened_t", "guaranteed": "dirichlet", "percentile": "percentile"}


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
        self._cells = {(cell.label, cell.env): cell for cell in grid.cells}
        self._budgets = {(c.label, c.env): c.spec.steps for c in grid.cells if c.spec}
        self.given_ranges = {
            env: entry.score_range for env, entry in grid.study.envs.items() if entry.score_range
        }
        self.ranges: dict[str, tuple[float, float]] = {}
        for env in self.envs:
            self._set_range(env)

    def _set_range(self, env: str) -> None:
        """Give the env's diverged runs their scores, where they can have one, and fix its range."""
        runs = [run for label in self.algorithms for run in self.runs[label, env]]
        for run in runs:
            if run.status == "diverged":
                run.score = self.floor(run.algorithm, env)
        seen = [run.score for run in runs if run.score is not None]
        if env in self.given_ranges or seen:
            self.ranges[env] = self.given_ranges.get(env) or (min(seen), max(seen))

    def bounds(self, label: str, env: str) -> CellBounds:
        return CellBounds(self.grid.study.env(env), self._cells.get((label, env)))

    def _finished_on(self, env: str) -> list[RunResult]:
        return [run for label in self.algorithms for run in self.completed(label, env)]

    def floor(self, label: str, env: str) -> float | None:
        """The score of a diverged run, which is never above that of a finished one."""
        if not any(run.status == "diverged" for run in self.runs[label, env]):
            return None
        floor = self.bounds(label, env).floor
        scores = (run.score for run in self._finished_on(env) if run.score is not None)
        return None if floor is None else min([floor, *scores])

    def sample(self, label: str, env: str) -> Sample:
        return sample_of(self.runs[label, env], self.floor(label, env))

    def lacks_floor(self, label: str, env: str) -> bool:
        """Whether it has a diverged run that cannot be given a score."""
        return any(run.status == "diverged" and run.score is None for run in self.runs[label, env])

    def results(self, label: str, env: str) -> list[RunResult]:
        """None if it lacks a floor: the mean of its other runs would flatter it."""
        runs = [] if self.lacks_floor(label, env) else self.runs[label, env]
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
        if not (entry.has_score_curves or ends) or any(
            run.status == "completed" and not run.score_curve for run in runs
        ):
            return []
        if not any(run.status == "completed" for run in runs):
            before = max((run.parent.steps_on_env for run in runs), default=0)
            ends.append(before + self._budgets.get((label, env), 0))
        found = []
        for run in runs:
            curve = run.score_curve
            if run.diverged_at is not None and run.score is not None:
                finished = [x.score_curve for x in self._finished_on(env) if x.score_curve]
                until = max(ends, default=0)
                curve = with_floor(curve, run.diverged_at, until, run.score, finished)
            found += [curve] if curve else []
        return found

    def mean_intervals(
        self, values: Floats, bounds: Bounds, resamples: int, *, are_scores: bool = True
    ) -> tuple[Interval, str]:
        """And the name of their method."""
        bounds, method = bounds.unless_passed(values), self.method
        # A study can declare bounds only for its scores, so the rest cannot be asked to have them.
        if method == "guaranteed" and not (are_scores or bounds.are_finite):
            method = "calibrated"
        name = "none" if method == "guaranteed" and not bounds.are_finite else METHOD_NAMES[method]
        return mean_intervals(values, method, resamples, bounds), name

    def shared_envs(self, labels: Sequence[str]) -> list[str]:
        return [env for env in self.envs if all(self.results(label, env) for label in labels)]

    def normalised(self, values: Floats, env: str) -> Floats:
        low, high = self.ranges[env]
        # Where every run scored the same, none is at the top or the bottom.
        if high == low:
            return np.where(np.isfinite(values), 0.5, values)
        return (values - low) / (high - low)

    def normalised_bounds(self, label: str, envs: Sequence[str]) -> list[Bounds]:
        """In the order of the columns of `matrix`."""
        found = []
        for env in sorted(envs):
            curves = [curve.returns for curve in self.curves(label, env)]
            values = np.concatenate([self.scores(label, env), *curves])
            low, high = self.bounds(label, env).score.unless_passed(values)
            # A score may be past them by rounding, which normalising would magnify.
            ends = np.array([min(low, values.min()), max(high, values.max())])
            found.append(Bounds(*self.normalised(ends, env).tolist()))
        return found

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
