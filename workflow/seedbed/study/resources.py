"""`resources` in a study."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from seedbed.study.values import Count, Minutes, Section, Text, Whole

# What other tools call the keys below. An executor would pass these over without a word.
OTHER_NAMES = {
    "threads": ["cpus", "cpu", "cores", "cpus_per_task"],
    "mem_mb": ["mem", "memory", "mem_mib", "mem_gb"],
    "disk_mb": ["disk", "disk_mib"],
    "runtime": ["time", "walltime"],
    "slurm_partition": ["partition"],
    "slurm_account": ["account"],
    "qos": ["slurm_qos"],
    "constraint": ["slurm_constraint"],
    "gres": ["slurm_gres"],
}


class Resources(Section):
    """What one training job asks for. None of it changes a result or causes retraining.

    Any other key, such as `disk_mb` or `lsf_queue`, goes to Snakemake's executor as it is.
    """

    model_config = ConfigDict(extra="allow")

    threads: Count | None = None
    """CPUs per job; 1 if unset."""
    mem_mb: Count | None = None
    """Memory per job in MB; packs are sized to fit. If unset, 2000 or what the pack needs."""
    runtime: Minutes | None = None
    """Time limit of a cluster job, in minutes or as `2h` or `12:00:00`; 60 if unset."""
    gpus: Whole | None = None
    """GPUs per job; if unset, 1 with `device: cuda` and otherwise 0."""
    gpu_model: Text | None = None
    """The kind of GPU, as the cluster names it."""
    slurm_partition: Text | None = None
    """SLURM partition."""
    slurm_account: Text | None = None
    """SLURM account."""
    qos: Text | None = None
    """SLURM quality of service."""
    constraint: Text | None = None
    """Features that a SLURM node must have, as in `avx512&ib`."""
    gres: Text | None = None
    """Generic resources of SLURM, as in `gpu:a100:1`. GPUs named here replace `gpus`."""
    slurm_extra: Text | None = None
    """Further `sbatch` options, as the SLURM executor plugin takes them."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else []:
            if key not in cls.model_fields:
                _check_passed_on(str(key), value)
        return {} if given is None else given

    @classmethod
    def merged(cls, levels: Iterable[Self]) -> dict[str, Any]:
        """Each key's value at the last level that gives one."""
        given = (level.model_dump(exclude_none=True).items() for level in levels)
        return dict.fromkeys(cls.model_fields) | {k: v for items in given for k, v in items}


def _check_passed_on(key: str, value: Any) -> None:
    meant = [name for name, others in OTHER_NAMES.items() if key.lower() in others]
    if meant := meant or get_close_matches(key.lower(), Resources.model_fields, 1, 0.8):
        raise ValueError(f"unknown key '{key}'. Did you mean '{meant[0]}'?")
    if not re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII):
        raise ValueError(f"'{key}' is no name of a resource: use letters, digits and _")
    if value is not None and type(value) not in (int, str):
        raise ValueError(f"{key}: expected a whole number or text, not {value!r:.60}")
