"""What a run may keep beside its result, and adding that later by playing its training again."""

import shutil
from dataclasses import dataclass

from seedbed.runs.model import Metrics
from seedbed.runs.paths import REPLAY_FOLDER, STATE_FILE, kept_files, policy_file
from seedbed.runs.store import Run
from seedbed.study.pack import PlannedPack

DIFFERED = "differed"
"""Marks the folder of a replay that gave other weights, which is not tried again."""


def why_not_replayed(run: Run, stored: Metrics) -> str:
    """Empty if it can be played again."""
    if not stored.exact:
        return "it is not exact, so it cannot be played again"
    if (run.folder / REPLAY_FOLDER / DIFFERED).exists():
        return "played again, it did not give the stored weights (`seedbed verify` says why)"
    return ""


def lacking(run: Run, policies: list[int], has_state: bool) -> list[str]:
    names = [*map(policy_file, policies), *[STATE_FILE] * has_state]
    return [name for name in names if not (run.folder / name).exists()]


def runs_of(pack: PlannedPack) -> list[Run]:
    """What its job trains."""
    specs = pack.trials.values() or [pack.spec]
    runs = [Run.of(spec, seed, pack.results) for spec in specs for seed in pack.seeds]
    if not pack.is_replay:
        return runs
    wanted = pack.kept_policies, pack.keeps_state
    return [Replay(x.spec, x.seed, x.folder / REPLAY_FOLDER, *wanted) for x in runs]


@dataclass(frozen=True)
class Replay(Run):
    """It trains and resumes as any run, in a folder inside the original's."""

    policies: list[int]
    has_state: bool

    @property
    def original(self) -> Run:
        return Run(self.spec, self.seed, self.folder.parent)

    @property
    def is_finished(self) -> bool:
        is_whole = not lacking(self.original, self.policies, self.has_state)
        return is_whole or (self.folder / DIFFERED).exists()

    def publish(self, metrics: Metrics, policy: bytes | None = None) -> None:
        stored = self.original.read()
        is_alike = metrics.weights_digest == stored.weights_digest and metrics.exact
        if is_alike and [x.returns for x in metrics.eval] == [x.returns for x in stored.eval]:
            for path in kept_files(self.folder):
                if not (target := self.folder.parent / path.name).exists():
                    path.rename(target)
            shutil.rmtree(self.folder, ignore_errors=True)
            return
        self.forget_kept()
        self.checkpoint_path.unlink(missing_ok=True)
        (self.folder / DIFFERED).touch()
        print(f"{self}: {why_not_replayed(self.original, stored)}")
