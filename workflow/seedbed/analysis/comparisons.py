"""The frame of pairwise tests: by Holm's rule for fixed seeds, and by the looks for added ones."""

import math
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from seedbed.analysis.cells import Cells
from seedbed.analysis.sequential import Comparison, Replay, adds_seeds, tested_pairs
from seedbed.statistics import significance
from seedbed.statistics.intervals import Floats, Interval, mean_intervals, takes_dirichlet
from seedbed.statistics.significance import ALPHA

COMPARISONS = ["env", "algorithm", "other", "n", "other_n", "difference", "p", "p_holm"]
COMPARISONS += ["verdict", "seeds_needed", "test", "ruled_out", "look", "p_needed", "waiting"]


def comparisons(cells: Cells) -> pd.DataFrame:
    """A row for each tested pair on each env, the one that is ahead first."""
    found = [(env, each) for env in cells.envs for each in _on_env(cells, env)]
    adjusted = np.full(len(found), np.nan)
    if not adds_seeds(cells.grid):
        adjusted = significance.holm(np.array([each.p for _, each in found]))
        for (_, each), p_holm in zip(found, adjusted, strict=True):
            each.is_decided = bool(p_holm <= ALPHA)
    rows = _Rows(cells, strictest=ALPHA / max(len(found), 1))
    frame = pd.DataFrame([rows.of(env, each) for env, each in found], columns=COMPARISONS)
    types = {"seeds_needed": "Int64", "look": "Int64", "ruled_out": "float", "waiting": "bool"}
    return frame.assign(p_holm=adjusted).astype(types)


def _on_env(cells: Cells, env: str) -> list[Comparison]:
    """In the order of the means. Pairs in which one has no result are left out."""
    samples = {x: sample for x in cells.algorithms if len((sample := cells.sample(x, env)).scores)}
    means = {x: s.filled.mean() if s.has_mean else -math.inf for x, s in samples.items()}
    labels = sorted(samples, key=lambda label: -means[label])
    if adds_seeds(cells.grid):
        found = Replay(cells.grid, env, lambda label, _: cells.runs[label, env]).comparisons
    else:
        found = [Comparison(pair) for pair in tested_pairs(cells.grid, labels)]
    by_pair = {frozenset(each.labels): each for each in found}
    ordered = []
    for pair in combinations(labels, 2):
        if each := by_pair.get(frozenset(pair)):
            if not each.samples:
                each.samples = samples[each.labels[0]], samples[each.labels[1]]
                each.sign, p = significance.difference_test(*each.samples)
                each.p = math.nan if each.is_waiting else p
            if each.sign < 0:
                each.labels, each.samples = each.labels[::-1], each.samples[::-1]
            ordered.append(each)
    return ordered


class _Rows:
    def __init__(self, cells: Cells, strictest: float) -> None:
        self._cells, self._strictest = cells, strictest
        self._intervals: dict[tuple[str, str, int], Interval] = {}

    def of(self, env: str, each: Comparison) -> dict[str, Any]:
        assert each.samples
        x, y = significance.comparable(*each.samples)
        have_means = all(sample.has_mean for sample in each.samples)
        is_tie = not np.ptp(np.concatenate([x, y])) and math.isfinite(each.p)
        unsettled = "tie" if is_tie and not each.is_waiting else "undecided"
        row = {
            "env": env,
            "algorithm": each.labels[0],
            "other": each.labels[1],
            "n": len(x),
            "other_n": len(y),
            "difference": x.mean() - y.mean() if have_means else math.nan,
            "p": each.p,
            "verdict": "better" if each.is_decided else unsettled,
            "test": "welch" if have_means else "rank_sum",
            "look": each.look,
            "p_needed": each.level,
            "waiting": each.is_waiting,
        }
        if have_means and not each.is_decided and not each.is_waiting:
            row["seeds_needed"] = significance.seeds_needed(x, y, self._strictest)
            row["ruled_out"] = self._ruled_out(env, each.labels, x, y)
        return row

    def _ruled_out(self, env: str, labels: tuple[str, str], x: Floats, y: Floats) -> float:
        """The true means differ by no more than this, with 95% confidence; NaN if unknown."""
        cells, sides = self._cells, list(zip(labels, (x, y), strict=True))
        a, b = (cells.bounds(label, env).score.unless_passed(z) for label, z in sides)
        if cells.method == "guaranteed" or any(
            takes_dirichlet(z[:, None], cells.method, bounds)[0] for z, bounds in ((x, a), (y, b))
        ):
            ours, theirs = (self._interval(label, env, z) for label, z in sides)
            return float(np.maximum(ours.high - theirs.low, theirs.high - ours.low)[0])
        widest = max(a.high - b.low, b.high - a.low)
        return float(np.minimum(significance.largest_difference(x, y), widest))

    def _interval(self, label: str, env: str, scores: Floats) -> Interval:
        cells, key = self._cells, (label, env, len(scores))
        if key not in self._intervals:
            bounds = cells.bounds(label, env).score.unless_passed(scores)
            self._intervals[key] = mean_intervals(
                scores[:, None], cells.method, cells.resamples, bounds
            )
        return self._intervals[key]
