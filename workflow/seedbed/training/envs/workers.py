"""Gymnasium envs spread over worker processes, for envs that are slow enough to repay it."""

import multiprocessing
import signal
from bisect import bisect_right
from itertools import pairwise
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from seedbed.study.spec import Spec
from seedbed.training.envs.base import Envs, Outcome
from seedbed.training.envs.gym import GymEnvs
from seedbed.training.state import Array


def serve(connection: Connection, spec: Spec, copies: int) -> None:
    # The trainer answers these with a checkpoint, for which it still needs its envs.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    envs, method = GymEnvs(spec, copies), ""
    while method != "close":
        method, arguments = connection.recv()
        connection.send((getattr(envs, method)(*arguments), envs.errors))
        envs.errors = {}


class WorkerEnvs(Envs):
    """This process steps the first share of the copies, and a worker each of the others."""

    def __init__(self, spec: Spec, copies: int, processes: int) -> None:
        super().__init__()
        self._edges = [copies * share // processes for share in range(processes + 1)]
        self._connections, self._workers = [], []
        context = multiprocessing.get_context("fork")
        for start, end in pairwise(self._edges[1:]):
            ours, theirs = context.Pipe()
            worker = context.Process(target=serve, args=(theirs, spec, end - start), name="envs")
            worker.start()
            theirs.close()
            self._connections.append(ours)
            self._workers.append(worker)
        self._own = GymEnvs(spec, self._edges[1])
        self.spaces, self.time_limit = self._own.spaces, self._own.time_limit
        self._own.errors = self.errors

    def _answer(self, share: int) -> Any:
        try:
            result, errors = self._connections[share - 1].recv()
        except (EOFError, ConnectionError):
            raise RuntimeError("an env worker process died") from None
        self.errors.update({self._edges[share] + copy: text for copy, text in errors.items()})
        return result

    def _call(self, copy: int, method: str, *arguments: Any) -> Any:
        share = bisect_right(self._edges, copy) - 1
        if share == 0:
            return getattr(self._own, method)(copy, *arguments)
        self._connections[share - 1].send((method, (copy - self._edges[share], *arguments)))
        return self._answer(share)

    def reset(self, copy: int, seed: int | None = None) -> Array:
        observation: Array = self._call(copy, "reset", seed)
        return observation

    def step(self, actions: Array, running: Array) -> Outcome:
        shares = [(actions[a:b], running[a:b]) for a, b in pairwise(self._edges)]
        for connection, share in zip(self._connections, shares[1:], strict=True):
            connection.send(("step", share))
        outcomes = [self._own.step(*shares[0]), *map(self._answer, range(1, len(shares)))]
        return Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))

    def save(self, copy: int) -> Any:
        return self._call(copy, "save")

    def restore(self, copy: int, state: Any) -> bool:
        return bool(self._call(copy, "restore", state))

    def close(self) -> None:
        self._own.close()
        for connection, worker in zip(self._connections, self._workers, strict=True):
            if worker.is_alive():
                connection.send(("close", ()))
            worker.join(10)
            worker.kill()
