"""Running a command to its end, and measuring what it and its descendants use."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from seedbed import processes
from seedbed.errors import SeedbedError
from seedbed.runs.model import Usage

GRACE_S = 10
STOPPED = {code for number in (signal.SIGTERM, signal.SIGKILL) for code in (-number, 128 + number)}


def supervise(
    arguments: list[str], cwd: Path, environment: dict[str, str], log: Path, timeout: float | None
) -> Usage:
    began, peak, pause = time.monotonic(), 0, 0.01
    cpu_before = _cpu_of_ended_children()
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                arguments, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stdout=output,
                stderr=output,
            )  # fmt: skip
        except OSError as error:
            raise SeedbedError(f"cannot start '{arguments[0]}': {error.strerror}") from None
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        if timeout and time.monotonic() - began > 60 * timeout:
            raise SeedbedError(f"the command ran past its timeout of {60 * timeout:g} s")
        peak = max(peak, _tree_memory())
        next_sample = time.monotonic() + (pause := min(2 * pause, 1))
        while time.monotonic() < next_sample and not _has_ended(process.pid):
            time.sleep(0.01)
    wall_s, (_, status, resources) = time.monotonic() - began, ended
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode in STOPPED:
        # If the whole job is being stopped, this process ends here and records no failure.
        time.sleep(processes.SIGNAL_LAG_S)
    if process.returncode:
        raise SeedbedError(f"the command {processes.describe_exit(process.returncode)}")
    # Those that the command never waited for, such as a fork server's, count once they are reaped.
    processes.end_descendants(GRACE_S)
    # The kernel knows the largest single process exactly; samples catch the sum of several. Its
    # figure starts from this process's size, though, so up to there it says nothing.
    if resources.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak = max(peak, resources.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return Usage(
        wall_s=wall_s,
        share_s=wall_s,
        cpu_s=_cpu_of_ended_children() - cpu_before,
        peak_memory_mb=peak / 2**20,
    )


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _has_ended(pid: int) -> bool:
    return bool(psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


def _tree_memory() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total
