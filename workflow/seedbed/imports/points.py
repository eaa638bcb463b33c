"""Logged values against steps, and the rules for logs that start over or hold placeholders."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

FROM_SCRATCH = 0.05
MIN_ATTEMPT_ROWS = 10

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Points:
    steps: Ints
    values: Floats
    seconds: Floats | None = None

    @classmethod
    def of(cls, steps: ArrayLike, values: ArrayLike, seconds: ArrayLike | None = None) -> "Points":
        times = None if seconds is None else np.asarray(seconds, float)
        return cls(np.rint(steps).astype(np.int64), np.asarray(values, float), times)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, which: slice | Ints | Mask) -> "Points":
        times = None if self.seconds is None else self.seconds[which]
        return Points(self.steps[which], self.values[which], times)

    def by_step(self) -> "Points":
        return self[np.argsort(self.steps, kind="stable")] if falls(self.steps).size else self


def concatenated(parts: Iterable[Points]) -> Points:
    held = [part for part in parts if part] or [Points.of([], [])]
    if len(held) == 1:
        return held[0]
    times = [part.seconds for part in held if part.seconds is not None]
    return Points(
        np.concatenate([part.steps for part in held]),
        np.concatenate([part.values for part in held]),
        np.concatenate(times) if len(times) == len(held) else None,
    )


def falls(steps: Ints | Floats) -> Ints:
    """The places at which a step is below the one before."""
    return np.flatnonzero(steps[1:] < steps[:-1]) + 1


def latest_attempt(files: Iterable[Points]) -> Points:
    """One curve from a run that was started again or resumed: later attempts replace earlier."""
    points = concatenated([])
    for attempt in (attempt for file in files if file for attempt in _attempts(file)):
        start = attempt.steps[0]
        if points and start > FROM_SCRATCH * points.steps[-1]:
            attempt = concatenated([points[points.steps < start], attempt])
        points = attempt
    return points


def _attempts(points: Points) -> list[Points]:
    """Split where a log starts over. Rows that are merely out of order are one attempt."""
    starts = falls(points.steps)
    if not starts.size:
        return [points]
    bounds, distinct = [0, *starts, len(points)], len(np.unique(points.steps))
    repeats = distinct < 1 + np.count_nonzero(np.diff(points.steps))
    is_mostly_rising = len(starts) <= max(1, distinct // 4)
    if (repeats and is_mostly_rising) or np.diff(bounds).min() >= MIN_ATTEMPT_ROWS:
        return [points[a:b] for a, b in pairwise(bounds)]
    return [points.by_step()]


def continue_one_another(parts: Sequence[Points]) -> bool:
    """Whether each takes up where the one before ended, or at a checkpoint in its second half."""
    spans = [(part.steps.min(), part.steps.max()) for part in parts if part]
    return len(spans) == len(parts) and all(
        first < (first + last) / 2 < start and end > last
        for (first, last), (start, end) in pairwise(spans)
    )


def without_placeholders(points: Points) -> Points:
    """Some loggers write NaN for "nothing now". It means divergence only if it comes to stay."""
    is_kept = ~np.isnan(points.values)
    if is_kept.all():
        return points
    if (logged := np.flatnonzero(is_kept)).size:
        longest_gap, tail = np.diff(logged).max(initial=1) - 1, is_kept[logged[-1] + 1 :]
        tail[:] = len(tail) > 2 * longest_gap
    return points[is_kept]
