"""Worker processes that answer over a pipe and never outlive the process that started them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import connection, util
from typing import Any, TypeVar

STOP = "stop"
"""The message on which a worker's function returns."""
GRACE_S = 5


class WorkerDied(RuntimeError):
    pass


class Worker:
    """Runs `target(connection, *arguments)` in a fork of this process."""

    def __init__(self, name: str, target: Callable[..., None], *arguments: Any) -> None:
        context = multiprocessing.get_context("fork")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_run, args=(target, theirs, *arguments), name=name)
        self.process.start()
        theirs.close()
        # Without this, leaving Python before `close` would wait for the worker for ever.
        util.Finalize(self, self.process.kill, exitpriority=0)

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
        self.process.join(GRACE_S)
        code = self.process.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return WorkerDied(f"the worker process {self.process.name} died: it {how}")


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
        worker.process.join(GRACE_S / len(workers))
        worker.process.kill()
        worker.process.join()


def _run(target: Callable[..., None], *arguments: Any) -> None:
    # The trainer answers these with a checkpoint, for which it still needs its workers.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    target(*arguments)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
