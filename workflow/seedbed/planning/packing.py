"""Grouping the missing runs into jobs."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from seedbed.processes import usable_memory_mb
from seedbed.study.builtin import ON_POLICY
from seedbed.study.command_templates import takes_seeds
from seedbed.study.grid import Cell, Grid
from seedbed.study.pack import DEFAULT_MEM_MB, PlannedPack
from seedbed.study.spec import COMMAND, Spec

Item = TypeVar("Item")

PROCESS_MB = 600
MEMORY_SHARE = 0.8
# Beyond these sizes a pack gains little per seed, while its job grows longer.
MAX_LOCAL_PACK = 32
MAX_CLUSTER_PACK = 10
# What a job costs whatever its size, in seeds trained and in steps of one seed.
OVERHEAD_SEEDS = 2
STARTUP_STEPS = 300_000
# A job takes further trials up to this many steps, which are about a minute's work.
TRIAL_JOB_STEPS = {"batched": 2_000_000, "other": 100_000}


@dataclass(frozen=True)
class Capacity:
    cores: int
    mem_mb: int | None = None
    """What all jobs together may use; None on a cluster."""

    @property
    def is_cluster(self) -> bool:
        return self.mem_mb is None


def available_mb() -> int:
    """For all local jobs together."""
    return int(MEMORY_SHARE * usable_memory_mb())


def trains_together(spec: Spec) -> bool:
    """Otherwise a job takes its seeds one after the other."""
    return takes_seeds(spec) or not (spec.algorithm == COMMAND or spec.native_spaces)


def pack_effort(spec: Spec, seeds: int) -> float:
    """In proportion to its time. With small networks, the loop costs about one more seed."""
    return seeds + (_is_quick(spec) or takes_seeds(spec))


def _is_quick(spec: Spec) -> bool:
    return spec.backend == "batched" and spec.algorithm in (*ON_POLICY, "dqn")


def needed_mb(cell: Cell, seeds: int) -> int:
    return math.ceil(PROCESS_MB + cell.workers_mb + seeds * cell.seed_mb)


@dataclass
class _Work:
    cell: Cell
    spec: Spec
    seeds: list[int]
    jobs: int = 1

    @property
    def threads(self) -> int:
        return self.cell.resources.threads or 1

    @property
    def is_divisible(self) -> bool:
        """Seeds share a GPU best in one job, and a script with `{seeds}` is made to take all."""
        is_whole = self.spec.device != "cpu" or takes_seeds(self.spec)
        return self.jobs < len(self.seeds) and not is_whole

    def groups(self) -> list[list[int]]:
        return _split(self.seeds, self.jobs)

    def costs(self) -> list[int]:
        steps = self.spec.steps
        return [STARTUP_STEPS + steps * (OVERHEAD_SEEDS + len(seeds)) for seeds in self.groups()]


def make_packs(
    missing: list[tuple[Cell, Spec, list[int]]], grid: Grid, capacity: Capacity
) -> list[PlannedPack]:
    study = grid.study
    seeds_per_job = study.seeds_per_job
    work = [_Work(cell, spec, seeds) for cell, spec, seeds in missing]
    for item in work:
        size = seeds_per_job if isinstance(seeds_per_job, int) else _largest_pack(item, capacity)
        item.jobs = math.ceil(len(item.seeds) / size)
    if seeds_per_job == "auto" and work and not capacity.is_cluster:
        _spread_over_cores(work, capacity.cores)
    return [
        PlannedPack(
            spec=item.spec,
            label=item.cell.label,
            env=item.cell.env,
            seeds=seeds,
            results=grid.results,
            timeout=item.cell.timeout,
            checkpoint_every=study.checkpoint_every,
            measure=study.score,
            tensorboard=study.name if study.tensorboard else None,
            evaluations=item.cell.evaluations,
            kept_policies=item.cell.kept_policies,
            mem_mb=item.cell.resources.mem_mb or _memory(item, len(seeds), capacity),
            resources=item.cell.resources,
            **item.cell.resources.model_dump(exclude_none=True, include={"threads", "gpus"}),
        )
        for item in work
        for seeds in item.groups()
    ]


def make_trial_packs(
    missing: list[tuple[Cell, Spec, list[int]]], grid: Grid, capacity: Capacity
) -> list[PlannedPack]:
    """Short trials share a job, so that it spends its time training and not starting."""
    numbers = {spec.digest: cell.trial or 0 for cell, spec, _ in missing}
    alike: dict[tuple[str, int], list[PlannedPack]] = defaultdict(list)
    for pack in (packs := make_packs(missing, grid, capacity)):
        alike[pack.name, pack.threads].append(pack)
    per_core = math.inf if capacity.is_cluster else math.ceil(len(packs) / capacity.cores)
    jobs = []
    for group in alike.values():
        spec, seeds = group[0].spec, group[0].seeds
        job_steps = TRIAL_JOB_STEPS["batched" if _is_quick(spec) else "other"]
        fitting = job_steps // (spec.steps * len(seeds))
        count = math.ceil(len(group) / max(1, min(fitting, per_core)))
        for shared in _split(group, count):
            trials = {numbers[pack.spec.digest]: pack.spec for pack in shared}
            mem_mb = max(pack.mem_mb for pack in shared)
            jobs.append(shared[0].model_copy(update={"trials": trials, "mem_mb": mem_mb}))
    return jobs


def _split(items: list[Item], parts: int) -> list[list[Item]]:
    edges = [math.ceil(part * len(items) / parts) for part in range(parts + 1)]
    return [items[start:end] for start, end in pairwise(edges)]


def _memory(item: _Work, size: int, capacity: Capacity) -> int:
    needed = needed_mb(item.cell, size)
    # Locally a generous request would only keep cores idle.
    return max(needed, DEFAULT_MEM_MB) if capacity.is_cluster else needed


def _largest_pack(item: _Work, capacity: Capacity) -> int:
    if takes_seeds(item.spec):
        return len(item.seeds)
    if not trains_together(item.spec):
        return 1
    share = (capacity.mem_mb or 0) * item.threads // capacity.cores
    budget = item.cell.resources.mem_mb or share or DEFAULT_MEM_MB
    spare = min(budget, capacity.mem_mb or budget) - PROCESS_MB
    # A cluster's default is no limit: the request grows by what the workers need.
    if item.cell.resources.mem_mb or not capacity.is_cluster:
        spare -= math.ceil(item.cell.workers_mb)
    fitting = int(spare / max(item.cell.seed_mb, 1))
    on_cluster_cpu = capacity.is_cluster and item.spec.device == "cpu"
    return max(1, min(fitting, MAX_CLUSTER_PACK if on_cluster_cpu else MAX_LOCAL_PACK))


def _spread_over_cores(work: list[_Work], cores: int) -> None:
    """Split the longest packs until every core has a job, then as long as the end comes sooner."""
    best: tuple[tuple[int, float], list[int]] | None = None
    while True:
        busy = sum(item.jobs * item.threads for item in work)
        sizes = [(cost, min(item.threads, cores)) for item in work for cost in item.costs()]
        rating = (max(0, cores - busy), finish_time(sizes, cores))
        if best is None or rating < best[0]:
            best = (rating, [item.jobs for item in work])
        divisible = [item for item in work if item.is_divisible]
        if not divisible or busy >= 3 * cores:
            break
        max(divisible, key=lambda item: max(item.costs())).jobs += 1
    for item, jobs in zip(work, best[1], strict=True):
        item.jobs = jobs


def finish_time(jobs: Iterable[tuple[float, int]], cores: int) -> float:
    """Of jobs with their lengths and threads, if the longest start first."""
    loads = [0.0] * cores
    costs = [cost for cost, threads in jobs for _ in range(threads)]
    for cost in sorted(costs, reverse=True):
        heapq.heapreplace(loads, loads[0] + cost)
    return max(loads)
