"""Frames over the envs that algorithms share: aggregates and sample efficiency."""

import math

import numpy as np
import pandas as pd

from seedbed.analysis import curves
from seedbed.analysis.cells import Cells, padded
from seedbed.analysis.per_env import CURVE_RESAMPLES, NO_BOUNDS
from seedbed.errors import listed
from seedbed.statistics.aggregate_scores import aggregate
from seedbed.statistics.atari5 import estimated_median
from seedbed.statistics.intervals import Floats

EFFICIENCY_POINTS = 20
AGGREGATES = ["algorithm", "metric", "estimate", "low", "high", "n", "envs", "method"]
AGGREGATES += ["normalisation", "env_names", "note"]
INTERVAL = ["estimate", "low", "high", "n", "envs", "method"]


def fewest_runs(*matrices: Floats) -> int:
    return min(int((~np.isnan(matrix)).sum(axis=0).min()) for matrix in matrices)


class AcrossEnvs:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.without_floor = [
            x for x in cells.algorithms if any(cells.lacks_floor(x, env) for env in cells.envs)
        ]
        """They are left out whole, since leaving out just those envs would flatter them."""
        self.labels = [
            label
            for label in cells.algorithms
            if label not in self.without_floor and any(cells.results(label, e) for e in cells.envs)
        ]
        published = [label for label in self.labels if label in cells.grid.published]
        # One published method with few tasks must not take the others from everyone.
        own = [label for label in self.labels if label not in published]
        widest = max((cells.shared_envs([*own, x]) for x in published), key=len, default=[])
        self.envs = widest or (cells.shared_envs(own) if own else [])
        self.with_fewer_envs = [
            x for x in published if not set(self.envs) <= set(cells.shared_envs([x]))
        ]
        self.labels = [label for label in self.labels if label not in self.with_fewer_envs]
        self.scores = {label: cells.matrix(label, self.envs) for label in self.labels if self.envs}
        self._bounds = {label: cells.normalised_bounds(label, self.envs) for label in self.scores}
        self.curve_resamples = min(cells.resamples, CURVE_RESAMPLES)
        self._without_range = [env for env in self.envs if env not in cells.given_ranges]

    @property
    def normalisation(self) -> str:
        if not self._without_range:
            return "Scores are normalised by score_range."
        where = "" if self._without_range == self.envs else f" on {listed(self._without_range, 4)}"
        return (
            f"No score_range{where}: scores are normalised by this study's own lowest and highest, "
            "so they compare only within it."
        )

    def aggregates(self) -> pd.DataFrame:
        cells, rows = self.cells, []
        kinds = {
            "study_range" if env in self._without_range else "score_range" for env in self.envs
        }
        about = [len(self.envs), cells.method, "+".join(sorted(kinds)), "; ".join(self.envs)]
        for label, scores in self.scores.items():
            n = fewest_runs(scores)
            bounds = self._bounds[label]
            found = aggregate(scores, cells.method, cells.resamples, bounds=bounds)
            if weights := self._median_weights():
                found["estimated_median"] = estimated_median(
                    scores, weights, cells.method, self.curve_resamples, bounds
                )
            for metric, interval in found.items():
                note = ""
                if cells.method == "guaranteed" and not all(own.are_finite for own in bounds):
                    note = NO_BOUNDS
                elif np.isnan(interval.low):
                    note = f"no interval: {'one seed' if n == 1 else 'no spread among the seeds'}"
                rows.append([label, metric, *interval, n, *about, note])
        return pd.DataFrame(rows, columns=AGGREGATES)

    def _median_weights(self) -> list[float]:
        """In the order of the scores' columns; none unless these are the suite's own tasks."""
        suite, study = self.cells.grid.suite, self.cells.grid.study
        if not suite or suite.median_weights.keys() != set(self.envs):
            return []
        for env in self.envs:
            task, entry = suite.envs.get(env), study.envs[env]
            if (
                not task
                or task.score_range != entry.score_range
                or task.scored_by != entry.scored_by
            ):
                return []
        return [suite.median_weights[env] for env in sorted(self.envs)]

    def efficiency(self) -> pd.DataFrame:
        """IQM at shares of each env's longest run, where all of an algorithm's runs have data."""
        cells, envs, rows = self.cells, sorted(self.envs), []
        found = {label: [cells.curves(label, env) for env in envs] for label in self.labels}
        found = {label: by_env for label, by_env in found.items() if envs and all(by_env)}
        ends = [
            max(curve.steps[-1] for by_env in found.values() for curve in by_env[index])
            for index in range(len(envs) if found else 0)
        ]
        # Curves of training episodes end a little short of their common budget.
        if ends and min(ends) > 0.95 * max(ends):
            ends = [min(ends)] * len(ends)
        points = min(EFFICIENCY_POINTS, max(cells.grid.study.evaluation.points, 2))
        for label, by_env in found.items():
            fractions = np.arange(points + 1) / points
            # Between a few evaluations, as published runs have, a value would be made up.
            own = max((curve.steps / ends[0] for curve in by_env[0]), key=len)
            if cells.grid.measure == "eval" and len(own) < points:
                fractions = own[own <= 1]
            values = [
                cells.normalised(curves.at_steps(runs, np.ceil(fractions * end - 1e-6)), env)
                for runs, end, env in zip(by_env, ends, envs, strict=True)
            ]
            for index, fraction in enumerate(fractions):
                if not any(np.isnan(matrix[:, index]).any() for matrix in values):
                    scores = padded([matrix[:, index] for matrix in values])
                    iqm = aggregate(
                        scores, cells.method, self.curve_resamples, ["iqm"], self._bounds[label]
                    )["iqm"]
                    step = math.ceil(fraction * ends[0] - 1e-6) if len(set(ends)) == 1 else np.nan
                    about = [fewest_runs(scores), len(envs), cells.method]
                    rows.append([label, fraction, step, *iqm, *about])
        return pd.DataFrame(rows, columns=["algorithm", "fraction", "step", *INTERVAL])
