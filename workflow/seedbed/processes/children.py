"""The one way to run and watch a child process: a `Worker` is a fork, a `Program` any other."""

import faulthandler
import math
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from multiprocessing import connection, util
from pathlib import Path
from typing import Any, TypeVar

import psutil

from seedbed.errors import SeedbedError
from seedbed.processes import describe_exit, end_descendants

STOP = "stop"
"""The message on which a worker's function returns."""
GRACE_S = 5
SHOW_STACK = signal.SIGUSR2


class Child(ABC):
    @property
    @abstractmethod
    def exit_code(self) -> int | None:
        """None while it runs."""

    def wait(self, seconds: float = math.inf, until: Callable[[], Any] = bool) -> int | None:
        """Its exit code, or None if the time is up or `until()` is true first."""
        began = time.monotonic()
        # By polling: a pipe may be held open by the child's own children.
        while self.exit_code is None and not until():
            if (waited := time.monotonic() - began) > seconds:
                break
            time.sleep(0.01 if waited < 60 else 0.05)
        return self.exit_code


class Program(Child):
    """It measures what it and its descendants use.

    Its output is appended to `log`. Without one it has this process's terminal, input included.
    """

    def __init__(
        self, arguments: Sequence[str], cwd: Path, variables: Mapping[str, str], log: Path | None
    ) -> None:
        self._began, self._cpu_before = time.monotonic(), _cpu_of_ended_children()
        self.wall_s = self._next_sample_s = 0.0
        self.peak_bytes = 0
        environment = {**os.environ, **variables, "PWD": str(cwd)}
        with log.open("ab") if log else nullcontext() as output:
            stdin = subprocess.DEVNULL if log else None
            streams: Any = {"stdin": stdin, "stdout": output, "stderr": output}
            try:
                self._process = subprocess.Popen(arguments, cwd=cwd, env=environment, **streams)
            except OSError as error:
                raise SeedbedError(f"cannot start '{arguments[0]}': {error.strerror}") from None

    @property
    def exit_code(self) -> int | None:
        if self._process.returncode is None:
            self.wall_s = time.monotonic() - self._began
            has_ended, status, used = os.wait4(self._process.pid, os.WNOHANG)
            if has_ended:
                self._process.returncode = os.waitstatus_to_exitcode(status)
                # The kernel knows the largest single process exactly; samples catch the sum of
                # several. Its figure starts from this process's size, so up to there it is no use.
                if used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
                    unit = 1 if sys.platform == "darwin" else 1024
                    self.peak_bytes = max(self.peak_bytes, used.ru_maxrss * unit)
            elif self.wall_s >= self._next_sample_s:
                self.peak_bytes = max(self.peak_bytes, _memory_of_descendants())
                self._next_sample_s = self.wall_s + min(self.wall_s, 1)
        return self._process.returncode

    @property
    def cpu_s(self) -> float:
        """A descendant that it never waited for counts once `end_descendants` has reaped it."""
        return _cpu_of_ended_children() - self._cpu_before


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _memory_of_descendants() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


class WorkerDied(RuntimeError):
    pass


class Worker(Child):
    """Runs `target(connection, *arguments)` in a fork, which never outlives this process."""

    def __init__(self, name: str, target: Callable[..., None], *arguments: Any) -> None:
        context = multiprocessing.get_context("fork")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(
            target=_run, args=(os.getpid(), target, theirs, *arguments), name=name
        )
        self.process.start()
        theirs.close()
        # Without this, leaving Python before `kill` would wait for the worker for ever.
        util.Finalize(self, self.process.kill, exitpriority=0)

    @property
    def exit_code(self) -> int | None:
        return self.process.exitcode

    def send(self, message: Any) -> None:
        try:
            self.connection.send(message)
        except ConnectionError:
            raise self.death() from None

    def receive(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            raise self.death() from None

    def death(self) -> WorkerDied:
        how = describe_exit(self.wait(GRACE_S) or 0)
        return WorkerDied(f"the worker process {self.process.name} died: it {how}")

    def signal(self, number: int) -> None:
        if self.process.pid and self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, number)

    def kill(self, showing_stack: bool = False) -> None:
        """With `showing_stack`, its output says where it was stuck."""
        if showing_stack:
            self.signal(SHOW_STACK)
            self.wait(0.5)
        self.process.kill()
        self.process.join()


AnyWorker = TypeVar("AnyWorker", bound=Worker)


def first_to_answer(wanted: Sequence[AnyWorker], watched: Sequence[Worker]) -> AnyWorker:
    """Of several that are ready, the earliest in `wanted`. Raises as soon as a `watched` dies."""
    sentinels = [worker.process.sentinel for worker in watched]
    ready = connection.wait([*(worker.connection for worker in wanted), *sentinels])
    for worker in watched:
        if worker.process.sentinel in ready:
            raise worker.death()
    return next(worker for worker in wanted if worker.connection in ready)


def stop(workers: Sequence[Worker]) -> None:
    for worker in workers:
        with suppress(ConnectionError):
            worker.connection.send(STOP)
    for worker in workers:
        worker.wait(GRACE_S / len(workers))
        worker.kill()


def _run(parent: int, target: Callable[..., None], *arguments: Any) -> None:
    # The trainer answers these with a checkpoint, for which it still needs its workers.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    faulthandler.enable(2)
    faulthandler.register(SHOW_STACK, 2, all_threads=False)
    _end_with(parent)
    code = 1
    try:
        target(*arguments)
        code = 0
    except SystemExit as request:
        if isinstance(request.code, int | None):
            code = request.code or 0
        else:
            print(request.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        # An ordinary exit would wait for every thread and pool that a user's code has left running.
        os._exit(code)


def _end_with(parent: int) -> None:
    orphaned, main_thread = threading.Event(), threading.get_ident()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        orphaned.set()
        signal.pthread_kill(main_thread, signal.SIGURG)
        end_descendants()
        os._exit(1)

    def stand_still(*_: Any) -> None:
        # Or the main thread would record the end of its children as the run's failure.
        while orphaned.is_set():
            time.sleep(1)

    signal.signal(signal.SIGURG, stand_still)
    threading.Thread(target=watch, daemon=True).start()
