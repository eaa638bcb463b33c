"""The clock of all timers. It stands still while kernels compile, which only a first run pays."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

stood_s = stood_cpu_s = 0.0


def now() -> float:
    return time.perf_counter() - stood_s


@contextmanager
def standing_still() -> Iterator[None]:
    global stood_s, stood_cpu_s
    wall, cpu = now(), time.process_time() - stood_cpu_s
    try:
        yield
    finally:
        stood_s, stood_cpu_s = time.perf_counter() - wall, time.process_time() - cpu


def stand_as_long_as(seconds: float) -> None:
    """As the clock of a fork has, which this process was waiting for."""
    global stood_s
    stood_s = max(stood_s, seconds)
