"""The jobs of `train` and `evaluate`, each found by its wildcards `algorithm`, `env`, `seeds`."""

import math
from collections.abc import Sequence
from typing import Any

from seedbed.runs import checkpoints
from seedbed.runs.kept import runs_of
from seedbed.runs.store import Failure, Run
from seedbed.runs.stored_evaluations import RunEvaluation, evaluations_of
from seedbed.runs.unfinished import failure_of, left_of_trial
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import Spec


def _evaluations(pack: PlannedPack) -> list[RunEvaluation]:
    return [each for run in runs_of(pack) for each in evaluations_of(run, pack.evaluations)]


def _work_left(result: Run | RunEvaluation) -> int:
    if isinstance(result, RunEvaluation):
        return 1
    # More than its evaluations, which are still to come. A checkpoint may lie past the budget.
    return 1_000 + max(result.spec.steps - checkpoints.saved_step(result), 0)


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

    def is_marker(self, path: str) -> bool:
        return f"{self.folder}/" in path and path.endswith(f".{self.suffix}")

    def pack(self, wildcards: Any) -> PlannedPack:
        return self._packs[self.pack_name(wildcards)]

    def parents(self, wildcards: Any) -> list[str]:
        """The markers of the jobs that it waits for."""
        return [self._marker(self._packs[name]) for name in self.pack(wildcards).parents]

    def threads(self, wildcards: Any) -> int:
        return self.pack(wildcards).threads

    def priority(self, wildcards: Any) -> int:
        """The longest jobs first, so that no core is left with one at the end."""
        pack = self.pack(wildcards)
        return int(math.log2(pack.spec.steps * len(pack.seeds)))

    def runs(self) -> list[Run]:
        return [run for pack in self._packs.values() for run in runs_of(pack)]

    def unfinished(self, pack: PlannedPack) -> Sequence[Run | RunEvaluation]:
        """What a job of this pack has left to do."""
        if not pack.trials:
            return [run for run in runs_of(pack) if not run.is_finished]
        return [x for run in runs_of(pack) for x in left_of_trial(run, pack.evaluations)]

    def is_done(self, pack: PlannedPack) -> bool:
        return not self.unfinished(pack)

    def progress(self, pack: PlannedPack) -> int:
        """It grows with all that a later job need not do again."""
        return -sum(map(_work_left, self.unfinished(pack)))

    def failures(self, pack: PlannedPack) -> list[Failure | None]:
        """One for each unfinished result; None where it has not failed by itself."""
        return list(map(failure_of, self.unfinished(pack)))

    def explain_unfinished(self, pack: PlannedPack, reason: str) -> None:
        for result in self.unfinished(pack):
            if isinstance(result, Run):
                result.explain_unfinished(reason)


class EvaluationJobs(TrainingJobs):
    suffix = "evaluated"

    def __init__(self, packs: Sequence[PlannedPack], call: str, training: TrainingJobs) -> None:
        super().__init__(packs, call)
        self._training = training

    def trained(self, wildcards: Any) -> list[str]:
        """The markers of the jobs that first have to train its runs."""
        pack = self.pack(wildcards)
        markers = (self._training.marker_of(pack.spec, seed) for seed in pack.seeds)
        return list(dict.fromkeys(filter(None, markers)))

    def unfinished(self, pack: PlannedPack) -> list[RunEvaluation]:
        return [evaluation for evaluation in _evaluations(pack) if evaluation.missing]

    def is_done(self, pack: PlannedPack) -> bool:
        # A damaged run has no evaluations, and it takes a job to say so.
        is_whole = len(_evaluations(pack)) == len(pack.seeds) * len(pack.evaluations)
        return is_whole and not self.unfinished(pack)
