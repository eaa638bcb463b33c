"""What is written down about each seed while it trains, and the metrics that this becomes."""

import math
import resource
import sys
from contextlib import suppress
from typing import Any

import psutil

from seedbed.envs.metrics import Meter
from seedbed.kernels.state import Array, PerSeed
from seedbed.runs.model import EvalPoint, MetricPoint, Resume, Usage
from seedbed.telemetry import clock

LOSS_POINTS = 100


class Stopwatch(PerSeed):
    """The time spent on a pack, carried over from before a checkpoint."""

    def __init__(self, pack_size: int, startup_s: float) -> None:
        self._pack_size = pack_size
        self._wall_start = clock.now() - startup_s
        self._cpu_start = _cpu_seconds() - min(startup_s, _cpu_seconds())
        self._before = (0.0, 0.0, 0.0)

    def share_s(self) -> float:
        return self._before[1] + (clock.now() - self._wall_start) / self._pack_size

    def usage(self) -> Usage:
        return Usage(
            wall_s=self._before[0] + clock.now() - self._wall_start,
            share_s=self.share_s(),
            cpu_s=self._before[2] + _cpu_seconds() - self._cpu_start,
            peak_memory_mb=_peak_bytes() / 2**20,
        )

    def seed_state(self, index: int, pack_size: int) -> Any:
        usage = self.usage()
        return usage.wall_s, usage.share_s, usage.cpu_s

    def load_seed_state(self, index: int, state: Any) -> None:
        self._before = state


def _cpu_seconds() -> float:
    own, total = psutil.Process(), 0.0
    for process in [own, *own.children(recursive=True)]:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total - clock.stood_cpu_s


def _peak_bytes() -> int:
    """This process's peak, and what its workers now hold that they do not share with it."""
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    total = own * (1 if sys.platform == "darwin" else 1024)
    for worker in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += worker.memory_full_info().uss
    return total


class Recorder(PerSeed):
    def __init__(self, pack_size: int, steps: int) -> None:
        self.evaluations: list[list[EvalPoint]] = [[] for _ in range(pack_size)]
        self.metrics: list[dict[str, list[MetricPoint]]] = [{} for _ in range(pack_size)]
        self.losses: list[list[dict[str, float | None]]] = [[] for _ in range(pack_size)]
        self.resumes: list[list[Resume]] = [[] for _ in range(pack_size)]
        self._steps = steps

    def add_losses(self, losses: dict[str, Array], steps_before: int, step: int) -> None:
        """Keeps those of about `LOSS_POINTS` iterations."""
        if step * LOSS_POINTS // self._steps > steps_before * LOSS_POINTS // self._steps:
            for index, rows in enumerate(self.losses):
                values = {name: float(loss[index]) for name, loss in losses.items()}
                finite = {name: x if math.isfinite(x) else None for name, x in values.items()}
                rows.append({"step": step} | finite)

    def add_metrics(self, index: int, step: int, meter: Meter) -> None:
        """After a resume the same step may come again, and other metrics than before."""
        curves, values = self.metrics[index], meter.values(index)
        for key in meter.metrics:
            earlier = [point for point in curves.get(key, []) if point.step < step]
            curves[key] = [*earlier, MetricPoint(step=step, values=[*values.get(key, [None])])]

    def loss_columns(self, index: int) -> dict[str, list[float | None]]:
        rows = self.losses[index]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}

    def seed_state(self, index: int, pack_size: int) -> Any:
        return self.evaluations[index], self.metrics[index], self.losses[index], self.resumes[index]

    def load_seed_state(self, index: int, state: Any) -> None:
        self.evaluations[index], self.metrics[index], self.losses[index], self.resumes[index] = (
            state
        )
