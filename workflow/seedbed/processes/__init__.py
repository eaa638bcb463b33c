"""Keeping a job's processes within its threads and memory, and ending them with it."""

import atexit
import contextlib
import ctypes
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

SIGNAL_LAG_S = 1
"""A cluster signals a job's processes one by one, so a child's death may come before the news."""
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_PR_SET_CHILD_SUBREAPER = 36


def limit_threads(count: int) -> None:
    """For libraries that are loaded, and programs that are started, from now on."""
    for library in ("OMP", "OPENBLAS", "GOTO", "MKL", "NUMEXPR", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(count)
    os.environ["VECLIB_MAXIMUM_THREADS"] = str(count)


def collect_garbage_rarely() -> None:
    """For a process whose objects are mostly libraries', which the collector searches in vain."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # or the interpreter would search them once more as it exits


def escape_unprintable() -> None:
    """As on stderr, so that a name which the locale cannot spell does not end the process."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def adopt_orphans() -> None:
    """Keep descendants in this process's tree even after their parent has gone."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants(grace_s: float = 0) -> None:
    """Ask them to end, if there is time for that, and then kill them."""
    if grace_s:
        _signal_descendants(signal.SIGTERM, grace_s)
    # Some may have started others in the meantime.
    for _ in range(5):
        _signal_descendants(signal.SIGKILL, 1)


def _signal_descendants(number: int, wait_s: float) -> None:
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)
    psutil.wait_procs(descendants, timeout=wait_s)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal to stop takes effect only afterwards."""
    received: list[int] = []
    handlers = {
        x: signal.signal(x, lambda number, _: received.append(number)) for x in STOP_SIGNALS
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def usable_memory_mb(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """What is free, within the limit that Docker or a cluster has set for this process's cgroup."""
    limits, listing = [psutil.virtual_memory().available], Path("/proc/self/cgroup")
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        # The first version of cgroups has a tree for each controller, and other names.
        tree, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        if not controllers or tree in controllers.split(","):
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                with contextlib.suppress(OSError, ValueError):
                    limits.append(int((cgroups / tree / folder / name).read_text()))
    return min(limits) // 10**6


def describe_exit(code: int) -> str:
    # A shell reports its child's signal as 128 more.
    hint = " (out of memory?)" if code in (-signal.SIGKILL, 128 + signal.SIGKILL) else ""
    if code >= 0:
        return f"exited with code {code}{hint}"
    return f"was ended by signal {-code}, {signal.strsignal(-code)}{hint}"
