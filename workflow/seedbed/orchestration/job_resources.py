"""What a job asks of its executor: the study's wish, else `--default-resources`, else Seedbed's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from seedbed.orchestration import slurm
from seedbed.orchestration.internals import Workflow
from seedbed.study.model import Study
from seedbed.study.pack import DEFAULT_RUNTIME, PlannedPack
from seedbed.study.resources import Resources

PackOf = Callable[[Any], PlannedPack]
"""From a job's wildcards."""
# Snakemake refuses None for `disk_mb`, but not for `disk`, which also counts in MB.
SNAKEMAKE_NAMES = {"gpus": "gpu", "disk_mb": "disk"}
GROWTH = {"runtime": 2.0, "mem_mb": 1.5, "mem_mb_per_cpu": 1.5}


class JobResources:
    def __init__(self, workflow: Workflow, study: Study) -> None:
        self._workflow = workflow
        levels = [study, *study.envs.values(), *study.algorithms.values()]
        levels += [level for entry in study.algorithms.values() for level in entry.envs.values()]
        given = Resources.merged(level.resources for level in levels)
        self._names = [name for name in given if name != "threads"]
        self.passed_on = [name for name in given if name not in Resources.model_fields]
        # A profile may give it in place of `mem_mb`, and then it is the one to grow.
        self._names.append("mem_mb_per_cpu")
        self._fixed: dict[tuple[str, str, str], int] = {}
        """By rule, pack and resource: the request after a job that had too little."""

    def of(self, pack_of: PackOf) -> dict[str, Callable[..., Any]]:
        """For a rule's `resources`."""

        def resource(name: str) -> Callable[..., Any]:
            def value(wildcards: Any, input: Any, attempt: int, threads: int, rulename: str) -> Any:
                job = {"input": input, "attempt": attempt, "threads": threads, "rulename": rulename}
                default = partial(self._workflow.default_resource, wildcards=wildcards, **job)
                pack = pack_of(wildcards)
                fixed = self._fixed.get((rulename, pack.name, name))
                return fixed or self._value(name, pack, default)

            return value

        return {SNAKEMAKE_NAMES.get(name, name): resource(name) for name in self._names}

    def _value(self, name: str, pack: PlannedPack, default: Callable[[str], Any]) -> Any:
        def wished(key: str) -> Any:
            given = dict(pack.resources).get(key)
            return default(key) if given is None else given

        if name == "mem_mb":
            return pack.mem_mb if pack.resources.mem_mb else max(pack.mem_mb, wished(name) or 0)
        if name == "runtime":
            minutes = math.ceil(wished(name) or DEFAULT_RUNTIME)
            # A command cannot go on in a second job, so less time than it needs would be wasted.
            if pack.spec.command and pack.resources.runtime:
                return minutes
            return int(min(minutes, self._limit(name, wished("slurm_partition"))))
        # SLURM refuses a job that asks for GPUs in both ways.
        is_slurm = self._workflow.executor in ("slurm", "slurm-jobstep")
        is_in_gres = is_slurm and "gpu" in (wished("gres") or "")
        gpus = None if is_in_gres else pack.gpus or default("gpu")
        if name == "gpus":
            return gpus
        if name == "gpu_model" and not gpus:
            return None  # The plugin would add a GPU to every job.
        return wished(name)

    def _limit(self, name: str, partition: object) -> float:
        if self._workflow.executor != "slurm" or self._workflow.is_dry_run:
            return math.inf
        return slurm.partition_limits(str(partition) if partition else None).get(name, math.inf)

    def grow(self, job: Any, pack: PlannedPack, name: str) -> int | None:
        """Ask for more from now on. Returns how much; None at the partition's limit."""
        had, limit = (
            job.resources.get(name),
            self._limit(name, job.resources.get("slurm_partition")),
        )
        more = int(min(math.ceil(had * GROWTH[name]), limit))
        if more <= had:
            return None
        self.fix(job, pack, name, more)
        return more

    def fix(self, job: Any, pack: PlannedPack, name: str, value: int) -> None:
        self._fixed[job.rule.name, pack.name, name] = value
