"""Processes that each sample with their own envs and hand a learner the gradient.

A worker serves every seed of the pack. Weights and gradients pass through shared memory, and all
else through a pipe.
"""

import mmap
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from seedbed.envs.factory import EnvFactory
from seedbed.kernels.normalisers import BorrowedMoments
from seedbed.kernels.state import Array, PerSeed
from seedbed.kernels.streams import Streams
from seedbed.processes import children
from seedbed.telemetry import Telemetry, clock
from seedbed.training.algorithm import Pack
from seedbed.training.roster import Roster
from seedbed.training.sampler import Episode, Sampler

Work = Callable[[Pack], tuple[Sequence[Tensor], Tensor]]
"""Samples once, and returns the gradients and the losses as `[terms, seeds]`."""


class Arrival(NamedTuple):
    gradients: Sequence[Tensor]
    """Valid until weights are next sent."""
    losses: Tensor
    version: int
    """Of the weights that they were computed with."""


class _Report(NamedTuple):
    """What happened to one seed in one fragment."""

    steps: int
    losses: list[float]
    episodes: list[Episode]
    is_active: bool
    crash: str | None
    moments: Array | None = None
    """The mean and the variance of its observations, if these are normalised."""


class _Worker(children.Worker):
    def __init__(self, number: int, parameters: Sequence[Tensor], work: Work, pack: Pack) -> None:
        self.exchange = [_shared_like(parameter) for parameter in parameters]
        """Weights on their way to the worker, then its gradients on their way back."""
        self.version = 0
        self.reports: dict[int, _Report] = {}
        """By seed index, from when a gradient has arrived until it is taken."""
        arguments = (number, parameters, self.exchange, work, pack)
        super().__init__(f"worker_{number}", serve_gradients, *arguments)


class GradientWorkers(PerSeed):
    """The learner's side. What workers sample enters the pack's records with their gradient."""

    def __init__(self, count: int, parameters: Sequence[Tensor], work: Work, pack: Pack) -> None:
        self._parameters = [parameter.detach() for parameter in parameters]
        self._pack = pack
        self._all = [_Worker(number, parameters, work, pack) for number in range(count)]
        self.idle = list(self._all)
        self.busy: list[_Worker] = []
        """In the order in which they were sent weights."""

    def send_weights(self, version: int) -> None:
        """Sets the longest idle worker to work."""
        worker = self.idle.pop(0)
        _copy(self._parameters, worker.exchange)
        worker.version = version
        sampler = self._pack.sampler
        worker.send(("work", (sampler.roster.active.tolist(), sampler.moments)))
        self.busy.append(worker)

    def next_gradient(self, in_order: bool) -> Arrival:
        """The first to arrive or, `in_order`, that of the worker that has been busy longest."""
        worker = self.busy[0]
        if not worker.reports:
            worker = self._receive([worker] if in_order else self.busy)
        self.busy.remove(worker)
        self.idle.append(worker)
        reports = [worker.reports.pop(index) for index in range(self._pack.size)]
        sampler = self._pack.sampler
        sampler.take_over(reports[0].steps, [report.episodes for report in reports])
        if sampler.moments:
            means, variances = np.array([report.moments for report in reports]).swapaxes(0, 1)
            sampler.moments.merge(means, variances, reports[0].steps)
        for index, report in enumerate(reports):
            if not report.is_active:
                sampler.roster.drop(index, report.crash)
        losses = torch.tensor([report.losses for report in reports]).T
        return Arrival(worker.exchange, losses, worker.version)

    def _receive(self, wanted: Sequence[_Worker]) -> _Worker:
        worker = children.first_to_answer(wanted, self._all)
        worker.reports, timer, compiling_s = worker.receive()
        clock.stand_as_long_as(compiling_s)
        self._pack.telemetry.root.merge({worker.process.name: timer | {"is_parallel": True}})
        return worker

    def seed_state(self, index: int, pack_size: int) -> Any:
        """Gradients under way are awaited and saved unapplied, so a checkpoint changes nothing."""
        while computing := [worker for worker in self.busy if not worker.reports]:
            self._receive(computing)
        states = []
        for worker in [*self.busy, *self.idle]:
            worker.send(("save", index))
            gradients = [tensor[index].numpy().copy() for tensor in worker.exchange]
            states.append((worker.receive(), worker.version, worker.reports.get(index), gradients))
        return states

    def load_seed_state(self, index: int, state: Any) -> None:
        # Workers are interchangeable, so seeds from different packs may have had different orders.
        for worker, (own, version, report, gradients) in zip(self._all, state, strict=True):
            worker.send(("load", (index, own)))
            if not worker.receive():
                self._pack.sampler.restarted.add(index)
            worker.version = version
            if report:
                worker.reports[index] = report
            for tensor, gradient in zip(worker.exchange, gradients, strict=True):
                tensor[index] = torch.from_numpy(gradient)
        self.busy = [worker for worker in self._all if worker.reports]
        self.idle = [worker for worker in self._all if not worker.reports]

    def close(self) -> None:
        children.stop(self._all)


def serve_gradients(
    connection: Connection,
    number: int,
    parameters: Sequence[Tensor],
    exchange: Sequence[Tensor],
    work: Work,
    learners: Pack,
) -> None:
    """A worker's life. The fork has given it a model of its own, which `parameters` belong to."""
    pack = _own_pack(learners, number)
    sampler, parts = pack.sampler, (pack.sampler, pack.random)
    with closing(sampler.envs):
        for request, argument in iter(connection.recv, children.STOP):
            if request == "work":
                active, moments = argument
                sampler.roster.active &= active
                if isinstance(sampler.moments, BorrowedMoments):
                    sampler.moments.borrow(moments)
                connection.send((*_compute(parameters, exchange, work, pack), clock.stood_s))
            elif request == "save":
                connection.send([part.seed_state(argument, pack.size) for part in parts])
            else:
                index, states = argument
                for part, state in zip(parts, states, strict=True):
                    part.load_seed_state(index, state)
                connection.send(index not in sampler.restarted)


def _own_pack(learners: Pack, number: int) -> Pack:
    seeds, num_envs = learners.sampler.roster.seeds, learners.sampler.num_envs
    envs = EnvFactory(learners.spec, threads=1).make(len(seeds) * num_envs)
    telemetry, share_s = Telemetry(), learners.sampler.clock
    sampler = Sampler(envs, num_envs, Roster(seeds), telemetry, share_s, number * num_envs)
    if learners.sampler.masks is not None:
        sampler.watch_masks()
    if learners.sampler.moments:
        sampler.moments = BorrowedMoments(learners.sampler.moments)
    return replace(learners, sampler=sampler, random=Streams(seeds, number), telemetry=telemetry)


def _compute(
    parameters: Sequence[Tensor], exchange: Sequence[Tensor], work: Work, pack: Pack
) -> tuple[dict[int, _Report], dict[str, Any]]:
    """Each seed's report, and the timer of this fragment alone."""
    with pack.telemetry.timer("fragment"):
        _copy(exchange, parameters)
        gradients, losses = work(pack)
        _copy(gradients, exchange)
    roster, (steps, episodes) = pack.sampler.roster, pack.sampler.hand_over()
    reports = {
        i: _Report(steps, terms, episodes[i], bool(roster.active[i]), roster.dropped.get(i))
        for i, terms in enumerate(losses.T.tolist())
    }
    if isinstance(moments := pack.sampler.moments, BorrowedMoments):
        own = np.stack([moments.own.mean, moments.own.variance], 1)
        reports = {i: report._replace(moments=own[i]) for i, report in reports.items()}
    return reports, pack.telemetry.root.children.pop("fragment").tree()


def _shared_like(tensor: Tensor) -> Tensor:
    # An anonymous mapping is inherited by a fork, and cannot be left behind as a named one can.
    return torch.frombuffer(mmap.mmap(-1, tensor.nbytes), dtype=tensor.dtype).view(tensor.shape)


def _copy(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.detach().copy_(source)
