"""A pack as it was planned: the seeds of one cell that one job trains."""

from pathlib import Path

from pydantic import BaseModel

from seedbed.study.model import Measure
from seedbed.study.spec import RESULTS, Spec, digest_of, folder_name

DEFAULT_MEM_MB = 2_000
DEFAULT_RUNTIME = 60


class PlannedPack(BaseModel):
    """All that a training job needs, frozen when it is planned."""

    spec: Spec
    label: str
    seeds: list[int]
    results: Path = RESULTS
    threads: int = 1
    gpus: int = 0
    mem_mb: int = DEFAULT_MEM_MB
    runtime: float = DEFAULT_RUNTIME
    slurm_partition: str | None = None
    slurm_account: str | None = None
    slurm_extra: str | None = None
    timeout: float | None = None
    checkpoint_every: float = 5
    measure: Measure = "eval"
    """What a command's logs are taken to hold where they do not say."""

    @property
    def name(self) -> str:
        first, last = self.seeds[0], self.seeds[-1]
        seeds = f"seed-{first}" if first == last else f"seeds-{first}-{last}"
        unique = digest_of([self.spec.digest, self.seeds])[:8]
        return ".".join([folder_name(self.label), folder_name(self.spec.env), seeds, unique])
