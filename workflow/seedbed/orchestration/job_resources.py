"""What a job asks of its executor: the study's wish, else `--default-resources`, else Seedbed's."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from seedbed.errors import listed
from seedbed.orchestration import slurm
from seedbed.orchestration.internals import Workflow
from seedbed.study.model import Study
from seedbed.study.pack import DEFAULT_RUNTIME, PlannedPack
from seedbed.study.resources import Resources

PackOf = Callable[[Any], PlannedPack]
"""From a job's wildcards."""
# Snakemake refuses None for `disk_mb`, but not for `disk`, which also counts in MB.
SNAKEMAKE_NAMES = {"gpus": "gpu", "disk_mb": "disk"}
SLURM_EXECUTORS = ("seedbed", "slurm")


class JobResources:
    def __init__(self, workflow: Workflow, study: Study) -> None:
        self._workflow = workflow
        levels = [study, *study.envs.values(), *study.algorithms.values()]
        levels += [level for entry in study.algorithms.values() for level in entry.envs.values()]
        given = Resources.merged(level.resources for level in levels)
        self._names = [name for name in given if name != "threads"]
        unknown = [name for name in given if name not in Resources.model_fields]
        if unknown and not workflow.is_job:
            print(
                f"Resources that go to the executor unchecked: {listed(unknown)}.", file=sys.stderr
            )
        # A profile may give it in place of `mem_mb`, and then it is the one to grow.
        self._names.append("mem_mb_per_cpu")

    def of(self, pack_of: PackOf) -> dict[str, Callable[..., Any]]:
        """For a rule's `resources`."""

        def resource(name: str) -> Callable[..., Any]:
            def value(wildcards: Any, input: Any, attempt: int, threads: int, rulename: str) -> Any:
                job = {"input": input, "attempt": attempt, "threads": threads, "rulename": rulename}
                default = partial(self._workflow.default_resource, wildcards=wildcards, **job)
                return self._value(name, pack_of(wildcards), default)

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
            return int(min(minutes, self._longest_runtime(wished("slurm_partition"))))
        # SLURM refuses a job that asks for GPUs in both ways.
        is_slurm = self._workflow.executor in SLURM_EXECUTORS or self._workflow.is_submitted_job
        is_in_gres = is_slurm and "gpu" in (wished("gres") or "")
        gpus = None if is_in_gres else pack.gpus or default("gpu")
        if name == "gpus":
            return gpus
        if name == "gpu_model" and not gpus:
            return None  # The plugin would add a GPU to every job.
        return wished(name)

    def _longest_runtime(self, partition: object) -> float:
        if self._workflow.executor not in SLURM_EXECUTORS or self._workflow.is_dry_run:
            return math.inf
        return slurm.partition_limits(partition or None)["runtime"]
