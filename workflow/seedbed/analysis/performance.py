"""Speed and cost, from the timers of the stored runs. Intervals are over jobs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from seedbed.analysis.cells import Cells
from seedbed.analysis.job_costs import Job, distinct
from seedbed.statistics.intervals import Floats, students_t
from seedbed.telemetry.phases import PHASES, TimerRow

KEYS = ["algorithm", "env", "pack_size", "threads", "hardware"]
"""Jobs are averaged only with others that agree in all of these."""
_TIMER = ["timer", "phase", "total_s", "self_s", "calls", "is_parallel"]
TIMERS = [*KEYS, "job", "seeds", *_TIMER, "steps", "cpu_s", "peak_memory_mb"]
SPEEDS = [*KEYS, "jobs", "throughput", "low", "high", "method", "training_throughput"]
SPEEDS += ["wall_s", "share_s", "cpu_s", "peak_memory_mb"]
BREAKDOWN = [*KEYS, "process", "phase", "jobs", "share_s", "low", "high", "fraction", "method"]
TREE = [*KEYS, *_TIMER, "name", "depth"]
METHOD = "t over jobs"
Key = tuple[str, str, int, int, str]


class Performance:
    def __init__(self, cells: Cells) -> None:
        self._jobs: list[tuple[Key, Job]] = [
            ((label, env, job.pack_size, job.threads, job.hardware), job)
            for env in cells.envs
            for label in cells.algorithms
            for job in sorted(
                distinct(run.job for run in cells.runs[label, env]), key=lambda job: job.pack_size
            )
        ]
        self._comparable: dict[Key, list[Job]] = defaultdict(list)
        for key, job in self._jobs:
            if job.is_complete and not job.is_mixed:
                self._comparable[key].append(job)

    def totals(self) -> dict[str, float]:
        """Of the report's runs, each once though two labels may show it."""
        jobs = distinct(job for _, job in self._jobs)
        parts = [(job, job.seed_fraction * len(job.seeds) / 3600) for job in jobs]
        return {
            "jobs": len(jobs),
            "ended_early": sum(not job.is_complete for job in jobs),
            "mixed": sum(job.is_complete and job.is_mixed for job in jobs),
            "core_hours": sum(job.wall_s * job.threads * part for job, part in parts),
            "cpu_hours": sum((job.cpu_s or 0) * part for job, part in parts),
        }

    def timers(self) -> pd.DataFrame:
        rows = [
            [*key, job.name, " ".join(map(str, job.seeds))]
            + [getattr(row, name) for name in _TIMER]
            + ([None] * 3 if row.path else [job.steps, job.cpu_s, job.peak_memory_mb])
            for key, job in self._jobs
            for row in job.timers
        ]
        return pd.DataFrame(rows, columns=TIMERS).astype({"steps": "Int64"})

    def speeds(self) -> pd.DataFrame:
        rows = [[*key, len(jobs), *_speed(jobs)] for key, jobs in self._comparable.items()]
        return pd.DataFrame(rows, columns=SPEEDS)

    def breakdown(self) -> pd.DataFrame:
        rows = [[*key, *row] for key, jobs in self._comparable.items() for row in _phases(jobs)]
        return pd.DataFrame(rows, columns=BREAKDOWN)

    def tree(self) -> pd.DataFrame:
        """Each timer's mean over the jobs."""
        rows = [[*key, *row] for key, jobs in self._comparable.items() for row in _mean_tree(jobs)]
        return pd.DataFrame(rows, columns=TREE)


def _mean(values: Sequence[float | None]) -> float:
    return float(np.array(values, float).mean())


def _with_interval(values: Sequence[float] | Floats) -> list[float]:
    """Neither a time nor a speed can be negative."""
    return [float(x) for x in np.maximum(students_t(np.array(values)), 0)]


def _speed(jobs: list[Job]) -> list[Any]:
    after_startup = [
        job.steps / (job.share_s - job.startup_s * job.seed_fraction) if job.startup_s else None
        for job in jobs
    ]
    return [
        *_with_interval([job.steps / job.share_s for job in jobs]),
        METHOD,
        _mean(after_startup),
        _mean([job.wall_s for job in jobs]),
        _mean([job.share_s for job in jobs]),
        _mean([job.cpu_s for job in jobs]),
        float(np.array([job.peak_memory_mb for job in jobs], float).max()),
    ]


def _phases(jobs: list[Job]) -> Iterator[list[Any]]:
    """Seconds per seed: in the job's main process, and in the average one of its workers."""
    for process, is_parallel in (("main", False), ("worker", True)):
        seconds = np.zeros((len(PHASES), len(jobs)))
        for column, job in enumerate(jobs):
            rows = [row for row in job.timers if row.is_parallel == is_parallel]
            processes = len({row.path[0] for row in rows}) if is_parallel else 1
            for row in rows:
                seconds[PHASES.index(row.phase), column] += (
                    row.self_s * job.seed_fraction / processes
                )
        for phase, values in zip(PHASES, seconds, strict=True):
            if values.any():
                fraction = values.sum() / sum(job.share_s for job in jobs)
                yield [process, phase, len(jobs), *_with_interval(values), fraction, METHOD]


def _mean_tree(jobs: list[Job]) -> Iterator[list[Any]]:
    by_path: dict[tuple[str, ...], list[TimerRow]] = defaultdict(list)
    for job in jobs:
        for row in job.timers:
            by_path[row.path].append(row)
    first_seen = {path: place for place, path in enumerate(by_path)}

    def place_in_tree(path: tuple[str, ...]) -> list[int]:
        return [first_seen[path[:depth]] for depth in range(len(path) + 1)]

    for path in sorted(by_path, key=place_in_tree):
        rows = by_path[path]
        sums = np.sum([(row.total_s, row.self_s, row.calls) for row in rows], axis=0)
        first, means = rows[0], (sums / len(jobs)).tolist()
        name = path[-1] if path else first.timer
        yield [first.timer, first.phase, *means, first.is_parallel, name, len(path)]
