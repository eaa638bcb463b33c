"""What all jobs share. A worker process does the work, so that even a segfault is survived."""

import contextlib
import errno
import math
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from seedbed import files, processes
from seedbed.errors import SeedbedError, listed
from seedbed.jobs.gpus import take_gpus
from seedbed.processes import STOP_SIGNALS, allocation
from seedbed.processes.children import Worker
from seedbed.processes.crashes import reason_in
from seedbed.study.importing import allow_local_imports
from seedbed.study.pack import PlannedPack

STOPPED = 128 + signal.SIGTERM
GRACE_S = 20
"""For a worker that was told to stop, and is not writing. SLURM's own is 30 s by default."""
SUBMITTED_PATIENCE_S = 10
"""How long a cluster job waits for a lock. Longer waits are left to the call that submits it."""


class Result(Protocol):
    """What a job is to store: a run, or an evaluation of one."""

    @property
    def is_finished(self) -> bool: ...

    @property
    def lock_path(self) -> Path: ...

    def claim(self, *, wait: bool) -> files.Lock | None: ...

    def fail(self, reason: str, detail: str = "", log: Path | None = None) -> None: ...


R = TypeVar("R", bound=Result)


def supervise(
    pack: PlannedPack,
    results: list[R],
    work: Callable[[list[R]], None],
    log: Path | None,
    activity: str,
    together: bool = True,
    timeout: float | None = None,
) -> bool:
    """Have `work` make the unfinished results, under their locks. True if all are finished then.

    Without `together` it gets one at a time. Each call of it may take `timeout` minutes.
    """
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    print(f"{pack.label} on {pack.spec.env}, seeds {listed(pack.seeds, 40)}")
    supervisor = _Supervisor(work, log, activity, together, 60 * (timeout or math.inf))
    with contextlib.ExitStack() as seats:
        for seat in take_gpus(pack.gpus):
            seats.enter_context(seat)
        supervisor.run([x for x in results if not x.is_finished])
    return all(result.is_finished for result in results)


class _Supervisor(Generic[R]):
    stopped_at: float | None = None
    """Of the whole process, so that a job with several packs starts no further one."""

    def __init__(
        self,
        work: Callable[[list[R]], None],
        log: Path | None,
        activity: str,
        together: bool,
        timeout_s: float,
    ) -> None:
        self.work, self.log, self.activity, self.together = work, log, activity, together
        self.timeout_s = timeout_s
        self.worker: Worker | None = None
        self.is_impatient = False
        processes.adopt_orphans()
        for number in (*STOP_SIGNALS, signal.SIGUSR1):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._forward)

    def _forward(self, number: int, _: Any) -> None:
        if number != signal.SIGUSR1:
            _Supervisor.stopped_at = _Supervisor.stopped_at or time.monotonic()
            # A second Ctrl-C, not the first one arriving by two ways.
            if number == signal.SIGINT and time.monotonic() - _Supervisor.stopped_at > 0.2:
                self.is_impatient = True
        if self.worker:
            self.worker.signal(signal.SIGTERM if self.stopped_at else number)

    def run(self, results: list[R]) -> None:
        if self.stopped_at or not results:
            return
        # When the worker took up each result that it is working on, and 0 for the others.
        began = multiprocessing.RawArray("d", len(results))
        self.worker = worker = Worker(self.activity, lambda _: self._work(results, began))
        if self.stopped_at:
            self._forward(signal.SIGTERM, None)
        is_overdue = self._await(worker, results, began)
        self.worker, code = None, worker.exit_code or 0
        processes.end_descendants()
        if code:
            for result in results:
                files.holder(result.lock_path)  # Other hosts could not tell that it has died.
        if code in (STOPPED, -signal.SIGTERM):
            self._forward(signal.SIGTERM, None)
        elif code == -signal.SIGKILL and not (is_overdue or self.stopped_at):
            time.sleep(processes.SIGNAL_LAG_S)
        at_work = [result for result, since in zip(results, began, strict=True) if since]
        if self.stopped_at or not (code or at_work):
            return
        how = processes.describe_exit(code) if code else "exited half-way, as by sys.exit()"
        how = f"ran past its timeout of {self.timeout_s:g} s" if is_overdue else how
        self._after_crash(results, at_work or results, f"the {self.activity} process {how}")

    def _await(self, worker: Worker, results: list[R], began: Any) -> bool:
        """Until it has ended, by force if need be. True if that was for its timeout."""
        wrote_at = 0.0
        while worker.wait(0.2) is None:
            now, since = time.monotonic(), max(began)
            if self.stopped_at:
                if any(files.drafts(result.lock_path.parent) for result in results):
                    wrote_at = now
                if self.is_impatient or now > max(self.stopped_at, wrote_at) + GRACE_S:
                    print(f"the {self.activity} process has not stopped, so it is killed")
                    worker.kill(showing_stack=True)
            elif since and now > since + self.timeout_s:
                worker.kill(showing_stack=True)
                return True
        return False

    def _after_crash(self, results: list[R], suspects: list[R], reason: str) -> None:
        if len(suspects) > 1:
            print(f"{reason}; taking its unfinished seeds one by one to find the cause")
            for result in suspects:
                self.run([] if result.is_finished else [result])
        elif lock := suspects[0].claim(wait=False):
            with lock:
                suspects[0].fail(reason, files.last_lines(self.log), self.log)
            print(f"{suspects[0]}: {reason}")
        # Those before them have had their turn.
        later = results[results.index(suspects[0]) :]
        self.run([x for x in later if x not in suspects and not x.is_finished])

    def _work(self, results: list[R], began: Any) -> None:
        # In a group of its own it outlives a kill of the job's group just long enough to clean up.
        os.setpgid(0, 0)
        processes.adopt_orphans()
        allow_local_imports()
        left = dict(enumerate(results))
        while left:
            _stop_on_signals()
            with contextlib.ExitStack() as locks:
                claimed = self._claim(left, locks)
                if not claimed:
                    return
                for index in claimed:
                    began[index] = time.monotonic()
                self._attempt([left.pop(index) for index in claimed])
                began[:] = [0] * len(began)

    def _claim(self, left: dict[int, R], locks: contextlib.ExitStack) -> list[int]:
        """Waits until some are free. Empty if others have finished them, or take too long."""
        patience_s = SUBMITTED_PATIENCE_S if allocation.is_submitted() else math.inf
        deadline, named = time.monotonic() + patience_s, None
        while unfinished := {i: x for i, x in left.items() if not x.is_finished}:
            free = ((i, lock) for i, x in unfinished.items() if (lock := x.claim(wait=False)))
            if claimed := dict(islice(free, None if self.together else 1)):
                for lock in claimed.values():
                    locks.enter_context(lock)
                return list(claimed)
            first = next(iter(unfinished.values()))
            if (holder := files.holder(first.lock_path)) and holder != named:
                print(f"{first}: waiting for another process that is working on it: {holder}")
                named = holder
            if time.monotonic() > deadline:
                print("ending this job, which would only idle")
                sys.exit(STOPPED)
            time.sleep(0.5)
        return []

    def _attempt(self, results: list[R]) -> None:
        try:
            # A user's code may change the working directory.
            with contextlib.chdir(Path.cwd()):
                self.work(results)
        except Exception as error:
            is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            is_explained = is_full or isinstance(error, SeedbedError)
            if len(results) > 1 and not is_explained:
                raise
            detail = "" if is_explained else traceback.format_exc()
            reason = str(error) if is_explained else reason_in(detail)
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
