"""Reading a study's metrics from the `info` of each step."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from statistics import fmean
from typing import Any

import numpy as np

from seedbed.errors import SeedbedError, suggest
from seedbed.study.env import Metric

REDUCTIONS: dict[str, Callable[[list[float]], float]] = {
    "last": lambda values: values[-1],
    "sum": math.fsum,
    "mean": fmean,
    "max": max,
}


def value_in(info: Mapping[str, Any], metric: Metric) -> float:
    if metric.info not in info:
        when = "at the end of an episode" if metric.reduce == "last" else "at every step"
        hint = suggest(metric.info, map(str, info)) or "It has no keys."
        raise SeedbedError(f"the env's info must have '{metric.info}' {when}, but lacks it. {hint}")
    given = info[metric.info]
    try:
        array = np.asarray(given)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.size != 1 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise SeedbedError(f"info['{metric.info}'] is {given!r:.60}, not one finite number")
    return float(array.item())


class Meter:
    """The metrics of one evaluation of a pack. A fault spoils only its own metric and seed."""

    def __init__(self, metrics: Iterable[Metric]) -> None:
        self.metrics = {metric.key: metric for metric in metrics}
        self.needs_every_step = any(metric.reduce != "last" for metric in self.metrics.values())
        self.faults: dict[int, dict[str, str]] = defaultdict(dict)
        """By the seed's index and the metric's key."""
        self._steps: dict[tuple[int, int, str], list[float]] = defaultdict(list)
        self._episodes: dict[tuple[int, str], dict[int, float]] = defaultdict(dict)

    def add(self, index: int, episode: int, info: Mapping[str, Any], is_last: bool) -> None:
        for key, metric in self.metrics.items():
            if key in self.faults[index] or (metric.reduce == "last" and not is_last):
                continue
            try:
                self._steps[index, episode, key].append(value_in(info, metric))
                if is_last:
                    steps = self._steps.pop((index, episode, key))
                    self._episodes[index, key][episode] = REDUCTIONS[metric.reduce](steps)
            except (SeedbedError, OverflowError) as error:
                self.faults[index][key] = str(error)

    def values(self, index: int) -> dict[str, list[float]]:
        """Each episode's, for each metric without a fault."""
        return {
            key: [value for _, value in sorted(self._episodes[index, key].items())]
            for key in self.metrics
            if key not in self.faults[index]
        }
