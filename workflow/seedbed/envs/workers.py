"""Gymnasium envs spread over worker processes, for envs that are slow enough to repay it."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from seedbed.envs.base import Envs, Outcome
from seedbed.envs.gym import GymEnvs
from seedbed.kernels.state import Array
from seedbed.processes.children import STOP, Worker, stop
from seedbed.study.spec import Spec


def serve(connection: Connection, spec: Spec, copies: int) -> None:
    with closing(GymEnvs(spec, copies)) as envs:
        for method, arguments in iter(connection.recv, STOP):
            connection.send((getattr(envs, method)(*arguments), envs.errors))
            envs.errors = {}


class WorkerEnvs(Envs):
    """This process steps the first share of the copies, and a worker each of the others."""

    def __init__(self, spec: Spec, copies: int, processes: int) -> None:
        super().__init__()
        self._edges = [copies * share // processes for share in range(processes + 1)]
        shares = pairwise(self._edges[1:])
        self._workers = [Worker("envs", serve, spec, end - start) for start, end in shares]
        self._own = GymEnvs(spec, self._edges[1])
        self.spaces, self.time_limit = self._own.spaces, self._own.time_limit
        self._own.errors, self.has_lives = self.errors, self._own.has_lives

    def _answer(self, share: int) -> Any:
        result, errors = self._workers[share - 1].receive()
        self.errors.update({self._edges[share] + copy: text for copy, text in errors.items()})
        return result

    def _call(self, copy: int, method: str, *arguments: Any) -> Any:
        share = bisect_right(self._edges, copy) - 1
        if share == 0:
            return getattr(self._own, method)(copy, *arguments)
        self._workers[share - 1].send((method, (copy - self._edges[share], *arguments)))
        return self._answer(share)

    def reset(self, copy: int, seed: int | None = None) -> Array:
        observation: Array = self._call(copy, "reset", seed)
        return observation

    def step(self, actions: Array, running: Array) -> Outcome:
        shares = [(actions[a:b], running[a:b]) for a, b in pairwise(self._edges)]
        for worker, share in zip(self._workers, shares[1:], strict=True):
            worker.send(("step", share))
        outcomes = [self._own.step(*shares[0]), *map(self._answer, range(1, len(shares)))]
        return Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))

    def goes_on(self, copy: int) -> bool:
        return self.has_lives and bool(self._call(copy, "goes_on"))

    def infos(self) -> list[dict[str, Any]]:
        for worker in self._workers:
            worker.send(("infos", ()))
        shares = [self._own.infos(), *map(self._answer, range(1, len(self._workers) + 1))]
        return [info for share in shares for info in share]

    def call(self, copy: int, name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        return self._call(copy, "call", name, arguments, options)

    def save(self, copy: int) -> Any:
        return self._call(copy, "save")

    def restore(self, copy: int, state: Any) -> bool:
        return bool(self._call(copy, "restore", state))

    def close(self) -> None:
        self._own.close()
        stop(self._workers)
