"""The jobs of `train` and `evaluate`, each found by its wildcards `algorithm`, `env`, `seeds`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from seedbed.study.pack import PlannedPack
from seedbed.study.spec import Spec

RETRY_MEMORY_FACTOR = 1.5
RETRY_TIME_FACTOR = 2.0


class TrainingJobs:
    suffix = "done"

    def __init__(self, packs: Sequence[PlannedPack], call: str) -> None:
        self.folder = f"results/.jobs/{call}"
        self._packs: dict[str, PlannedPack] = {}
        self._by_run: dict[tuple[str, int], PlannedPack] = {}
        self.markers = self.add(packs)

    def add(self, packs: Sequence[PlannedPack]) -> list[str]:
        """Those of a round of planning. Returns their markers."""
        self._packs |= {pack.name: pack for pack in packs}
        self._by_run |= {(pack.spec.digest, seed): pack for pack in packs for seed in pack.seeds}
        return list(map(self._marker, packs))

    def marker_of(self, spec: Spec, seed: int) -> str | None:
        """Of the job that trains this run; None if the run is stored."""
        pack = self._by_run.get((spec.digest, seed))
        return self._marker(pack) if pack else None

    def _marker(self, pack: PlannedPack) -> str:
        return f"{self.folder}/{pack.name}.{self.suffix}"

    def pack_name(self, wildcards: Any) -> str:
        return f"{wildcards.algorithm}/{wildcards.env}/seeds-{wildcards.seeds}"

    def _pack(self, wildcards: Any) -> PlannedPack:
        return self._packs[self.pack_name(wildcards)]

    def resource(self, name: str) -> Callable[[Any], Any]:
        return lambda wildcards: getattr(self._pack(wildcards), name) or None

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return math.ceil(self._pack(wildcards).mem_mb * RETRY_MEMORY_FACTOR ** (attempt - 1))

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return math.ceil(self._pack(wildcards).runtime * RETRY_TIME_FACTOR ** (attempt - 1))

    def priority(self, wildcards: Any) -> int:
        """The longest jobs first, so that no core is left with one at the end."""
        pack = self._pack(wildcards)
        return int(math.log2(pack.spec.steps * len(pack.seeds)))


class EvaluationJobs(TrainingJobs):
    suffix = "evaluated"

    def __init__(self, packs: Sequence[PlannedPack], call: str, training: TrainingJobs) -> None:
        super().__init__(packs, call)
        self._training = training

    def trained(self, wildcards: Any) -> list[str]:
        """The markers of the jobs that first have to train its runs."""
        pack = self._pack(wildcards)
        markers = (self._training.marker_of(pack.spec, seed) for seed in pack.seeds)
        return list(dict.fromkeys(filter(None, markers)))
