"""What all jobs share. A worker process does the work, so that even a segfault is survived."""

import contextlib
import errno
import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO, Any, Generic, Protocol, TypeVar

from seedbed import processes
from seedbed.errors import SeedbedError, listed
from seedbed.files import last_lines
from seedbed.jobs.gpus import take_gpus
from seedbed.study.importing import allow_local_imports
from seedbed.study.pack import PlannedPack

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
STOPPED = 128 + signal.SIGTERM


class Result(Protocol):
    """What a job is to store: a run, or an evaluation of one."""

    @property
    def is_finished(self) -> bool: ...

    def claim(self, *, wait: bool) -> IO[bytes] | None: ...

    def fail(self, reason: str, detail: str = "", log: Path | None = None) -> None: ...


R = TypeVar("R", bound=Result)


def supervise(
    pack: PlannedPack,
    results: list[R],
    work: Callable[[list[R]], None],
    log: Path | None,
    activity: str,
    together: bool = True,
) -> bool:
    """Have `work` make the unfinished results, under their locks. True if all are finished then.

    Without `together` it gets one at a time.
    """
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    print(f"{pack.label} on {pack.spec.env}, seeds {listed(pack.seeds, 40)}")
    with contextlib.ExitStack() as seats:
        for seat in take_gpus(pack.gpus):
            seats.enter_context(seat)
        _Supervisor(work, log, activity, together).run([x for x in results if not x.is_finished])
    return all(result.is_finished for result in results)


class _Supervisor(Generic[R]):
    def __init__(
        self, work: Callable[[list[R]], None], log: Path | None, activity: str, together: bool
    ) -> None:
        self.work, self.log, self.activity, self.together = work, log, activity, together
        self.stopped = False
        self.worker: int | None = None
        processes.adopt_orphans()
        for number in (*STOP_SIGNALS, signal.SIGUSR1):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._forward)

    def _forward(self, number: int, _: Any) -> None:
        self.stopped |= number != signal.SIGUSR1
        if self.worker:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.worker, signal.SIGTERM if self.stopped else number)

    def run(self, results: list[R]) -> None:
        if self.stopped or not results:
            return
        worker = multiprocessing.get_context("fork").Process(
            target=self._work, args=(results, os.getpid())
        )
        worker.start()
        self.worker = worker.pid
        if self.stopped:
            self._forward(signal.SIGTERM, None)
        # Without a timeout it waits for the process itself, not for a pipe that others may hold.
        worker.join()
        self.worker, code = None, worker.exitcode or 0
        processes.end_descendants()
        if self.stopped or code in (0, STOPPED, -signal.SIGTERM):
            return
        reason = f"the {self.activity} process {processes.describe_exit(code)}"
        left = [result for result in results if not result.is_finished]
        if len(results) > 1:
            print(f"{reason}; taking its unfinished seeds one by one to find the cause")
            for result in left:
                self.run([result])
        elif left and (lock := left[0].claim(wait=False)):
            with lock:
                left[0].fail(reason, last_lines(self.log), self.log)

    def _work(self, results: list[R], supervisor: int) -> None:
        # In a group of its own it outlives a kill of the job's group just long enough to clean up.
        os.setpgid(0, 0)
        processes.adopt_orphans()
        _end_with(supervisor)
        faulthandler.enable()
        allow_local_imports()
        while results:
            _stop_on_signals()
            free = ((i, lock) for i, x in enumerate(results) if (lock := x.claim(wait=False)))
            locks = dict(islice(free, None if self.together else 1))
            if not locks:
                if not results[0].is_finished:
                    print(f"{results[0]}: waiting for another process that is working on it")
                if lock := results[0].claim(wait=True):
                    locks[0] = lock
            claimed = [results[index] for index in locks]
            results = [x for i, x in enumerate(results) if i not in locks and not x.is_finished]
            if claimed:
                self._attempt(claimed)
            for lock in locks.values():
                lock.close()

    def _attempt(self, results: list[R]) -> None:
        try:
            self.work(results)
        except Exception as error:
            is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            is_explained = is_full or isinstance(error, SeedbedError)
            if len(results) > 1 and not is_explained:
                raise
            detail = "" if is_explained else traceback.format_exc()
            reason = str(error) if is_explained else detail.strip().splitlines()[-1]
            for result in results:
                if not result.is_finished:
                    with contextlib.suppress(OSError):
                        result.fail(reason, detail, self.log)
            with contextlib.suppress(OSError):
                print(detail or f"Error: {reason}")


def _stop_on_signals() -> None:
    def stop(*_: Any) -> None:
        # Cleaning up should not be cut short by the same signal from another sender.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        sys.exit(STOPPED)

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    signal.signal(signal.SIGUSR1, lambda *_: None)


def _end_with(supervisor: int) -> None:
    orphaned, main_thread = threading.Event(), threading.get_ident()

    def watch() -> None:
        while os.getppid() == supervisor:
            time.sleep(0.2)
        orphaned.set()
        signal.pthread_kill(main_thread, signal.SIGURG)
        processes.end_descendants()
        os._exit(1)

    def stand_still(*_: Any) -> None:
        # Or the main thread would record the end of its children as the run's failure.
        while orphaned.is_set():
            time.sleep(1)

    signal.signal(signal.SIGURG, stand_still)
    threading.Thread(target=watch, daemon=True).start()
