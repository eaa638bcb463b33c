"""How a call ends. On SIGTERM Snakemake alone would wait for its jobs, which may take days."""

import os
import signal
import threading
import time
from contextlib import suppress
from functools import cache

import psutil

from seedbed.orchestration import call

LONG_JOBS = ("train", "evaluate", "profile")


@cache
def end_promptly(submits: bool) -> None:
    """Snakemake keeps its own handlers: Python tells a second listener of each signal."""
    if threading.current_thread() is not threading.main_thread():
        return
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    # It stands in for SIGINT, which a call in the background ignores.
    signal.signal(signal.SIGUSR2, _interrupt_once)
    threading.Thread(target=_listen, args=(reading, submits), daemon=True).start()
    threading.Thread(target=_cancel_timers, daemon=True).start()


def _interrupt_once(*_: object) -> None:
    """A second interrupt would cut the cancelling short."""
    signal.signal(signal.SIGUSR2, lambda *_: None)
    raise KeyboardInterrupt


def _listen(signals: int, submits: bool) -> None:
    while (number := os.read(signals, 1)[0]) != signal.SIGTERM:
        if number == signal.SIGINT and call.logger:
            call.logger.announce_stop()
    if call.logger:
        call.logger.announce_stop()
    if submits:
        # As on Ctrl-C, the executor then cancels its jobs. A signal does not wake a thread that
        # is just going to sleep, so it may take another.
        while signal.getsignal(signal.SIGUSR2) is _interrupt_once:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)
            time.sleep(1)
        return
    # In a cluster's job too, where Snakemake may be the only process that gets the signal.
    # Again and again, since a job may just be starting.
    while True:
        _signal_jobs(psutil.Process())
        time.sleep(1)


def _signal_jobs(parent: psutil.Process) -> None:
    for child in parent.children():
        with suppress(psutil.Error):
            if (job := call.OWN_JOB.search(" ".join(child.cmdline()))) and job[1] in LONG_JOBS:
                child.terminate()
            else:
                _signal_jobs(child)


def _cancel_timers() -> None:
    """Python would wait for the scheduler's last one, which adds a second to each call."""
    threading.main_thread().join()
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer) and "snakemake" in thread.function.__module__:
            thread.cancel()
