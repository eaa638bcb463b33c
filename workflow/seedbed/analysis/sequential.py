"""Replaying an env's looks from the stored runs. Planning and the report share this one replay."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from seedbed.analysis.bounds import CellBounds
from seedbed.analysis.gathering import RESULT_STATUSES, RunResult
from seedbed.analysis.scoring import imported_scores, refuse_out_of_bounds, run_scores
from seedbed.statistics.significance import ALPHA, Sample, difference_test
from seedbed.statistics.spending import decide, nominal_level
from seedbed.study.grid import Grid


@dataclass
class Comparison:
    """As of the look that decided it, or else the last that could be taken."""

    labels: tuple[str, str]
    samples: tuple[Sample, Sample] | None = None
    look: int | None = None
    """From 1."""
    sign: int = 0
    p: float = math.nan
    level: float = math.nan
    is_decided: bool = False
    is_waiting: bool = False
    """For runs of the next look."""


def compare(
    a: ArrayLike, b: ArrayLike, looks: Sequence[int], alpha: float = ALPHA
) -> tuple[int, int]:
    """1 if `a` is better, -1 if `b` is, 0 if undecided; and the seeds of each that it took.

    The scores are in the order of their seeds. One that is not finite is a diverged run, and ranks
    below all others. If the scores end before the last look, so does the replay.
    """
    x, y = np.asarray(a, float), np.asarray(b, float)
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError("a and b must each be a flat list of scores, one for each seed")
    are_whole = len(looks) and all(isinstance(n, Integral) for n in looks)
    if not are_whole or any(n <= before for before, n in pairwise([1, *looks])):
        raise ValueError(f"looks must be rising whole numbers from 2, like [5, 10], not {looks}")
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}")
    reached = [int(n) for n in looks if n <= min(len(x), len(y))]
    if not reached:
        raise ValueError(f"the first look needs {looks[0]} scores, not {len(x)} and {len(y)}")
    for look, n in enumerate(reached):
        sign, p = difference_test(Sample(x[:n]), Sample(y[:n]))
        if p <= nominal_level(looks, look, alpha):
            return sign, n
    return 0, reached[-1]


def seeds_wanted(grid: Grid, env: str) -> dict[str, int]:
    """For each label that is trained on the env, the n such that it should have seeds 1 to n."""
    cells = {cell.label: cell for cell in grid.cells if cell.env == env}
    if not adds_seeds(grid):
        return {label: len(grid.study.seeds) for label, cell in cells.items() if cell.spec}
    read: dict[str, list[RunResult]] = {}

    def runs_of(label: str, n: int) -> list[RunResult]:
        if label not in cells:
            if label not in read:
                read[label] = imported_scores(grid, label, env)
                refuse_out_of_bounds(grid, read[label])
            return read[label]
        held = read.setdefault(label, [])
        added = run_scores(grid, cells[label], range(len(held) + 1, n + 1))
        refuse_out_of_bounds(grid, added)
        held += added
        return held

    return Replay(grid, env, runs_of).seeds


def adds_seeds(grid: Grid) -> bool:
    """A study of imports alone has nothing to add to."""
    return bool(grid.study.sequential and grid.cells)


def tested_pairs(grid: Grid, labels: Sequence[str]) -> list[tuple[str, str]]:
    """All pairs, or those of the focus with the rest. A sweep's name stands for its variants."""
    focus = grid.study.statistics.focus
    grid.study.statistics.check_focus(x for each in grid.variants for x in (each.entry, each.label))
    ours = {variant.label for variant in grid.variants if focus in (variant.label, variant.entry)}
    return [(a, b) for a, b in combinations(labels, 2) if not focus or (a in ours) != (b in ours)]


def sample_of(runs: Sequence[RunResult], floor: float | None) -> Sample:
    results = [run for run in runs if run.status in RESULT_STATUSES]
    scores = [run.score if run.status == "completed" else math.nan for run in results]
    return Sample(np.array(scores, float), floor)


class Replay:
    def __init__(
        self, grid: Grid, env: str, runs_of: Callable[[str, int], Sequence[RunResult]]
    ) -> None:
        """`runs_of(label, n)` has at least those of the label's first n seeds that are known."""
        assert grid.study.sequential
        self._grid, self._env, self._runs_of = grid, grid.study.env(env), runs_of
        self._looks = grid.study.sequential.looks
        self._cells = {cell.label: cell for cell in grid.cells if cell.env == env}
        # Equal shares, so that no env waits for another's results.
        self._alpha = ALPHA / len(grid.study.envs)
        self.seeds = {label: self._looks[0] for label, cell in self._cells.items() if cell.spec}
        labels = [variant.label for variant in grid.variants if self._takes_part(variant.label)]
        self.comparisons = [
            Comparison(pair) for pair in tested_pairs(grid, labels) if not self._share_runs(*pair)
        ]
        self._replay()

    def _takes_part(self, label: str) -> bool:
        statuses = [run.status for run in self._first(label, 0)]
        if label in self._cells:
            return "not_applicable" not in statuses
        return sum(status in RESULT_STATUSES for status in statuses) >= 2

    def _share_runs(self, label: str, other: str) -> bool:
        a, b = (self._cells[x].spec if x in self._cells else None for x in (label, other))
        return bool(a and b and a.digest == b.digest)

    def _first(self, label: str, look: int) -> list[RunResult]:
        """An import has all its runs at every look."""
        n = self._looks[look]
        runs = self._runs_of(label, n)
        return [run for run in runs if label not in self._cells or (run.seed or 0) <= n]

    def _replay(self) -> None:
        still_open = self.comparisons
        for look, n in enumerate(self._looks):
            labels = dict.fromkeys(label for each in still_open for label in each.labels)
            trained = [label for label in labels if label in self._cells]
            if not (trained or (labels and not look)):
                return
            for label in self.seeds:
                if any(self._share_runs(label, other) for other in trained):
                    self.seeds[label] = n
            samples = {
                label: sample_of(
                    self._first(label, look), CellBounds(self._env, self._cells.get(label)).floor
                )
                for label in labels
            }
            if any(len(samples[label].scores) < n for label in trained):
                for each in still_open:
                    each.is_waiting = True
                return
            self._look(look, still_open, samples)
            still_open = [each for each in still_open if not each.is_decided]

    def _look(self, look: int, family: list[Comparison], samples: dict[str, Sample]) -> None:
        for each in family:
            each.look, each.samples = look + 1, (samples[each.labels[0]], samples[each.labels[1]])
            each.sign, each.p = difference_test(*each.samples)
        p = np.array([each.p for each in family])
        is_fixed = np.array([self._cells.keys().isdisjoint(each.labels) for each in family])
        is_open, levels = decide(p, np.ones(len(p), bool), self._looks, look, self._alpha, is_fixed)
        for each, stays, level in zip(family, is_open, levels, strict=True):
            each.is_decided, each.level = not stays, float(level)
