"""A training job. A worker process does the work, so that even a segfault is survived."""

import contextlib
import errno
import faulthandler
import functools
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seedbed import processes
from seedbed.errors import SeedbedError, listed
from seedbed.files import last_lines
from seedbed.jobs.gpus import take_gpus
from seedbed.runs.accepted import with_code_on_disk
from seedbed.runs.store import Run
from seedbed.study.fingerprint import refuse_changed_code
from seedbed.study.importing import allow_local_imports
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import COMMAND

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_STOPPED = 128 + signal.SIGTERM


def train_pack(pack: PlannedPack, log: Path | None, runs: list[Run] | None = None) -> bool:
    """Train those of the pack's runs that are not finished. True if all are finished afterwards."""
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    pack = pack.model_copy(update={"spec": with_code_on_disk(pack.spec, pack.results)})
    runs = runs or [Run.of(pack.spec, seed, pack.results) for seed in pack.seeds]
    print(f"{pack.label} on {pack.spec.env}, seeds {listed(pack.seeds, 40)}")
    with contextlib.ExitStack() as seats:
        for seat in take_gpus(pack.gpus):
            seats.enter_context(seat)
        _Supervisor(pack, log).train([run for run in runs if not run.is_finished])
    for run in runs:
        print(f"seed {run.seed}: {run.metrics_path if run.is_finished else 'not finished'}")
    return all(run.is_finished for run in runs)


class _Supervisor:
    def __init__(self, pack: PlannedPack, log: Path | None) -> None:
        self.pack, self.log = pack, log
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

    def train(self, runs: list[Run]) -> None:
        if self.stopped or not runs:
            return
        worker = multiprocessing.get_context("fork").Process(
            target=_work, args=(self.pack, runs, self.log, os.getpid())
        )
        worker.start()
        self.worker = worker.pid
        if self.stopped:
            self._forward(signal.SIGTERM, None)
        # Without a timeout it waits for the process itself, not for a pipe that others may hold.
        worker.join()
        self.worker, code = None, worker.exitcode or 0
        processes.end_descendants()
        if self.stopped or code in (0, _STOPPED, -signal.SIGTERM):
            return
        reason = f"the training process {processes.describe_exit(code)}"
        left = [run for run in runs if not run.is_finished]
        if len(runs) > 1:
            print(f"{reason}; training its unfinished seeds one by one to find the cause")
            for run in left:
                self.train([run])
        elif left and (lock := left[0].claim(wait=False)):
            with lock:
                left[0].fail(reason, last_lines(self.log), self.log)


def _work(pack: PlannedPack, runs: list[Run], log: Path | None, supervisor: int) -> None:
    # In a group of its own it outlives a kill of the job's group just long enough to clean up.
    os.setpgid(0, 0)
    processes.adopt_orphans()
    _end_with(supervisor)
    faulthandler.enable()
    allow_local_imports()
    train = _commands(pack) if pack.spec.algorithm == COMMAND else _built_in(pack, log)
    while runs:
        _stop_on_signals()
        locks = {run.seed: lock for run in runs if (lock := run.claim(wait=False))}
        if not locks:
            if not runs[0].is_finished:
                print(f"seed {runs[0].seed}: waiting for another process that is training it")
            if lock := runs[0].claim(wait=True):
                locks[runs[0].seed] = lock
        claimed = [run for run in runs if run.seed in locks]
        runs = [run for run in runs if run.seed not in locks and not run.is_finished]
        for group in [[run] for run in claimed] if pack.spec.native_spaces else [claimed]:
            if group:
                _attempt(train, group, log)
        for lock in locks.values():
            lock.close()


def _attempt(train: Callable[[list[Run]], None], runs: list[Run], log: Path | None) -> None:
    try:
        refuse_changed_code(runs[0].spec.code_in_use)
        train(runs)
    except Exception as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        is_explained = is_full or isinstance(error, SeedbedError)
        if len(runs) > 1 and not is_explained:
            raise
        detail = "" if is_explained else traceback.format_exc()
        reason = str(error) if is_explained else detail.strip().splitlines()[-1]
        for run in runs:
            if not run.is_finished:
                with contextlib.suppress(OSError):
                    run.fail(reason, detail, log)
        with contextlib.suppress(OSError):
            print(detail or f"Error: {reason}")


def _commands(pack: PlannedPack) -> Callable[[list[Run]], None]:
    def train(runs: list[Run]) -> None:
        from seedbed.external.command import run_command

        processes.limit_threads(pack.threads)
        for run in runs:
            run_command(run, pack)

    return train


def _built_in(pack: PlannedPack, log: Path | None) -> Callable[[list[Run]], None]:
    def train(runs: list[Run]) -> None:
        started = time.time()
        _import_training()
        from seedbed.training.session import Session

        session = Session(pack, log, started)
        session.train(runs)
        if session.stopped:
            sys.exit(_STOPPED)

    return train


@functools.cache
def _import_training() -> None:
    """The libraries' objects last as long as the job, so searching them for garbage is wasted."""
    gc.disable()
    try:
        import seedbed.training.session  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()


def _stop_on_signals() -> None:
    def stop(*_: Any) -> None:
        # Cleaning up should not be cut short by the same signal from another sender.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        sys.exit(_STOPPED)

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
