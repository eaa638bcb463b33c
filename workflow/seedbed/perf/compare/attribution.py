"""Which timers account for a difference."""

import math
from collections.abc import Sequence

import numpy as np

from seedbed.perf.compare.model import Estimate, Pair, TimerChange
from seedbed.perf.compare.paired import (
    SMALLEST_OF_INTEREST,
    paired_difference,
    paired_p,
    paired_ratio,
)
from seedbed.statistics import ALPHA
from seedbed.statistics.intervals import Floats
from seedbed.statistics.significance import holm
from seedbed.telemetry.phases import phase_of

FEWEST_IN_STEP = 3
"""With fewer, a timer's own change could pass for one of the machine."""
WIDEST_GAP = math.log(1.15)
"""Timers feel a slow machine differently, but their ratios then lie closer together than this."""


def timer_changes(pairs: Sequence[Pair]) -> list[TimerChange]:
    sides = [[pair.baseline for pair in pairs], [pair.candidate for pair in pairs]]
    timings = [*sides[0], *sides[1]]
    if not all(timing.timers for timing in timings):
        return []
    parallel = {path for timing in timings for path in timing.parallel}
    seconds = {
        path: np.array([[timing.timers.get(path, 0.0) for timing in side] for side in sides])
        for path in dict.fromkeys(path for timing in timings for path in timing.timers)
    }
    adjusted = holm(np.array([paired_p(both[1] - both[0]) for both in seconds.values()]))
    outstanding = _outstanding(seconds, float(np.mean([timing.wall_s for timing in sides[0]])))
    changes = [
        TimerChange(
            **paired_difference(*both).model_dump(),
            timer=path,
            phase=phase_of(path),
            is_parallel=path in parallel,
            p_holm=None if math.isnan(p) else p,
            differs=bool(p <= ALPHA),
            against_others=outstanding.get(path),
        )
        for (path, both), p in zip(seconds.items(), adjusted, strict=True)
    ]
    return sorted(changes, key=lambda change: -abs(change.estimate))


def _outstanding(seconds: dict[str, Floats], wall_s: float) -> dict[str, Estimate]:
    """Ratios with the unchanged timers' median ratio divided out, for those that then stand out.

    A machine that is slow for a moment slows all the timers of that run, and this cancels it.
    """
    shared = {path: both for path, both in seconds.items() if both.all()}
    if len(shared) < FEWEST_IN_STEP:
        return {}
    logs = np.array([np.log(both[1] / both[0]) for both in shared.values()])
    if not (unchanged := _unchanged(logs)):
        return {}
    own = [
        row - np.median(logs[[other for other in unchanged if other != index]], axis=0)
        for index, row in enumerate(logs)
    ]
    adjusted = holm(np.array([paired_p(row) for row in own]))
    found = {}
    for (path, (baseline, _)), row, p in zip(shared.items(), own, adjusted, strict=True):
        ratio = paired_ratio(baseline, baseline * np.exp(row))
        # Timers feel a slow machine a little differently, which small ones would pass for a change.
        if p <= ALPHA and abs(ratio.candidate - ratio.baseline) >= SMALLEST_OF_INTEREST * wall_s:
            found[path] = ratio
    return found


def _unchanged(logs: Floats) -> list[int]:
    """Of the groups of timers whose ratios move in step, the one that is nearest to no change.

    It need not be the largest: more epochs lengthen half of PPO's timers by the same factor.
    """

    spread = np.ptp(logs.mean(1))

    def is_in_step(gaps: Floats) -> bool:
        is_the_main_gap = gaps.mean() > spread / 2 and paired_p(gaps) <= ALPHA
        return bool(gaps.mean() <= WIDEST_GAP and not is_the_main_gap)

    groups: list[list[int]] = []
    for index in np.argsort(logs.mean(1)).tolist():
        if not (groups and is_in_step(logs[index] - logs[groups[-1][-1]])):
            groups.append([])
        groups[-1].append(index)
    large = (group for group in groups if len(group) >= FEWEST_IN_STEP)
    return min(large, key=lambda group: abs(np.median(logs[group].mean(1))), default=[])
