"""Replaying the looks from the stored runs. Planning and the report share this one replay."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from seedbed.analysis.bounds import CellBounds
from seedbed.analysis.gathering import RESULT_STATUSES, RunResult
from seedbed.analysis.scoring import imported_scores, refuse_out_of_bounds, run_scores
from seedbed.statistics import ALPHA
from seedbed.statistics.significance import Sample, across_envs_test, difference_test
from seedbed.statistics.spending import decide, nominal_level
from seedbed.study.grid import Grid

Samples = tuple[Sample, Sample]
RunsOf = Callable[[str, str, int], Sequence[RunResult]]
"""For a label, an env and n: at least those of the first n seeds that are planned."""


@dataclass
class Comparison:
    """As of the look that decided it, or else the last that could be taken."""

    labels: tuple[str, str]
    envs: list[str]
    """Those that the two share; one, for a test on a single env."""
    samples: list[Samples] = field(default_factory=list)
    """For each of `envs`."""
    look: int | None = None
    """From 1."""
    sign: int = 0
    p: float = math.nan
    level: float = math.nan
    is_decided: bool = False
    is_waiting: bool = False
    """For runs of the next look."""

    def test(self, samples: list[Samples], is_overall: bool) -> None:
        self.samples = samples
        self.sign, self.p = (
            across_envs_test(samples) if is_overall else difference_test(*samples[0])
        )


def compare(
    a: ArrayLike, b: ArrayLike, looks: Sequence[int], alpha: float = ALPHA
) -> tuple[int, int]:
    """1 if `a` is better, -1 if `b` is, 0 if undecided; and the seeds of each that it took.

    The scores are in the order of their seeds: lists for one env, or `[runs, envs]` for the test
    across envs. One that is not finite is a diverged run, and ranks below all others. If the scores
    end before the last look, so does the replay.
    """
    x, y = np.asarray(a, float), np.asarray(b, float)
    if x.ndim not in (1, 2) or x.ndim != y.ndim or x.shape[1:] != y.shape[1:] or 0 in x.shape[1:]:
        raise ValueError(
            "a and b must both be flat lists of scores, or both arrays [runs, envs] of the same "
            f"envs, not of the shapes {x.shape} and {y.shape}"
        )
    are_whole = len(looks) and all(isinstance(n, Integral) for n in looks)
    if not are_whole or any(n <= before for before, n in pairwise([1, *looks])):
        raise ValueError(f"looks must be rising whole numbers from 2, like [5, 10], not {looks}")
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}")
    reached = [int(n) for n in looks if n <= min(len(x), len(y))]
    if not reached:
        raise ValueError(f"the first look needs {looks[0]} scores, not {len(x)} and {len(y)}")
    for look, n in enumerate(reached):
        by_env = zip(*(map(Sample, z[:n].reshape(n, -1).T) for z in (x, y)), strict=True)
        sign, p = across_envs_test([*by_env]) if x.ndim == 2 else difference_test(*next(by_env))
        if p <= nominal_level(looks, look, alpha):
            return sign, n
    return 0, reached[-1]


def seeds_wanted(grid: Grid, envs: Collection[str]) -> dict[tuple[str, str], int]:
    """For each label and env that is trained, the n such that it should have seeds 1 to n."""
    cells = {(cell.label, cell.env): cell for cell in grid.cells}
    read: dict[tuple[str, str], list[RunResult]] = {}
    imports = cache(partial(imported_scores, grid))

    def runs_of(label: str, env: str, n: int) -> list[RunResult]:
        held, cell = read.setdefault((label, env), []), cells.get((label, env))
        if cell:
            added = run_scores(grid, cell, range(len(held) + 1, n + 1)) if n > len(held) else []
        else:
            added = [] if held else [run for run in imports(label) if run.env == env]
        refuse_out_of_bounds(grid, added)
        held += added
        return held

    assert grid.study.sequential
    if grid.study.sequential.until == "overall":
        return Replay(grid, None, runs_of).seeds
    return {key: n for env in envs for key, n in Replay(grid, env, runs_of).seeds.items()}


def sample_of(runs: Sequence[RunResult], floor: float | None) -> Sample:
    results = [run for run in runs if run.status in RESULT_STATUSES]
    scores = [run.score if run.status == "completed" else math.nan for run in results]
    return Sample(np.array(scores, float), floor)


class Replay:
    """The tests on one env or, without one, across envs.

    Those that `until` names ask for seeds. The others take the same looks, at the seeds there are.
    """

    def __init__(self, grid: Grid, env: str | None, runs_of: RunsOf) -> None:
        assert grid.study.sequential
        self._grid, self._runs_of, self._looks = grid, runs_of, grid.study.sequential.looks
        self._is_overall, envs = env is None, [env] if env else list(grid.study.envs)
        self._asks = self._is_overall == (grid.study.sequential.until == "overall")
        self._cells = {(x.label, x.env): x for x in grid.cells if x.env in envs}
        # Equal shares, so that no env waits for another's results.
        self._alpha = ALPHA if self._is_overall else ALPHA / len(grid.study.envs)
        self._digests = {key: cell.spec.digest for key, cell in self._cells.items() if cell.spec}
        self.seeds = dict.fromkeys(self._digests, self._looks[0])
        on = {x.label: [e for e in envs if self._takes_part(x.label, e)] for x in grid.variants}
        self.comparisons = [
            Comparison((a, b), shared)
            for a, b in grid.tested_pairs(list(on))
            if (shared := [e for e in on[a] if e in on[b] and not self._share_runs(a, b, e)])
        ]
        self._replay()

    def _takes_part(self, label: str, env: str) -> bool:
        statuses = [run.status for run in self._first(label, env, 0)]
        if (label, env) in self._cells:
            return "not_applicable" not in statuses
        return sum(x in RESULT_STATUSES for x in statuses) >= (1 if self._is_overall else 2)

    def _share_runs(self, label: str, other: str, env: str) -> bool:
        a, b = (self._digests.get((x, env)) for x in (label, other))
        return bool(a) and a == b

    def _first(self, label: str, env: str, look: int) -> list[RunResult]:
        """An import has all its runs at every look."""
        n, is_import = self._looks[look], (label, env) not in self._cells
        return [run for run in self._runs_of(label, env, n) if is_import or (run.seed or 0) <= n]

    def _replay(self) -> None:
        still_open, before = self.comparisons, 0
        for look, n in enumerate(self._looks):
            keys = {(x, env) for each in still_open for x in each.labels for env in each.envs}
            runs = {key: self._first(*key, look) for key in keys}
            needed = {key: n if self._asks else len(runs[key]) for key in keys & self._cells.keys()}
            if look and max(needed.values(), default=0) <= before:
                return
            trained = {label for label, _ in needed}
            for label, env in self.seeds:
                if any(self._share_runs(label, other, env) for other in trained):
                    self.seeds[label, env] = n
            samples = {key: sample_of(own, self._floor(*key)) for key, own in runs.items()}
            if any(len(samples[key].scores) < count for key, count in needed.items()):
                for each in still_open:
                    each.is_waiting = True
                return
            for each in still_open:
                (a, b), each.look = each.labels, look + 1
                each.test([(samples[a, e], samples[b, e]) for e in each.envs], self._is_overall)
            still_open, before = self._undecided(still_open, look, trained), n

    def _floor(self, label: str, env: str) -> float | None:
        return CellBounds(self._grid.study.env(env), self._cells.get((label, env))).floor

    def _undecided(
        self, family: list[Comparison], look: int, trained: set[str]
    ) -> list[Comparison]:
        p = np.array([each.p for each in family])
        is_fixed = np.array([trained.isdisjoint(each.labels) for each in family], bool)
        is_open, levels = decide(p, np.ones(len(p), bool), self._looks, look, self._alpha, is_fixed)
        for each, stays, level in zip(family, is_open, levels, strict=True):
            each.is_decided, each.level = not stays, float(level)
        return [each for each in family if not each.is_decided]
