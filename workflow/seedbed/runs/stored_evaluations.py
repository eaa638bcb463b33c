"""The evaluations of a finished run's policy: a file for each variant and metric, in its folder."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from seedbed import files
from seedbed.errors import SeedbedError
from seedbed.runs.kept import why_not_replayed
from seedbed.runs.model import SCHEMA_VERSION, Metrics, Record
from seedbed.runs.paths import EVALUATIONS_FOLDER, policy_file
from seedbed.runs.store import Failure, Run
from seedbed.study.env import RETURN
from seedbed.study.evaluation_spec import EvaluationSpec, PlannedEvaluation
from seedbed.study.spec import digest_of


class StoredEvaluation(Record):
    schema_version: int = SCHEMA_VERSION
    spec: EvaluationSpec
    metric: str
    """`return`, or a `Metric.key`."""
    weights_digest: str | None
    values: list[float]
    """One for each episode."""
    lengths: list[int]
    step: int | None = None
    """Of the policy, unless that is simply the final one."""
    picked_with: float | None = None
    """For the best policy, the value that made it the best."""
    notices: list[str] = []
    provenance: dict[str, Any] = {}


class RunEvaluation:
    """Of one finished run on one variant. Its metrics are named by their keys."""

    def __init__(self, run: Run, trained: Metrics, planned: PlannedEvaluation) -> None:
        self.run, self.planned = run, planned
        self.weights_digest = trained.weights_digest
        self.keys = list(dict.fromkeys([RETURN, *(metric.key for metric in planned.metrics)]))
        self._trained = trained
        self._identity = planned.spec.model_dump(mode="json", exclude_defaults=True)
        self._identity |= planned.model_dump(include={"step", "best_by"}, exclude_none=True)
        is_recorded = planned.spec.is_protocol_of(run.spec) and not planned.best_by
        self.recorded = trained.values_at(planned.step) if is_recorded else {}
        """What the run's own evaluation at that step already holds."""

    def policy_path(self, step: int | None) -> Path:
        return self.run.folder / policy_file(None if step == self.run.spec.steps else step)

    @property
    def why_impossible(self) -> str:
        """Empty if it has the policies that it needs, or can be played again for them."""
        trained, planned = self._trained, self.planned
        steps = [point.step for point in trained.eval] if planned.best_by else [planned.step]
        is_kept = all(self.policy_path(step).exists() for step in steps if step)
        return "" if is_kept else why_not_replayed(self.run, trained)

    def best(self, key: str, spec: EvaluationSpec) -> tuple[int, float]:
        """The step of the highest mean on the env itself, and that mean. The latest wins a tie."""
        means = {}
        for point in self._trained.eval:
            planned = PlannedEvaluation(variant="", spec=spec, step=point.step)
            values = self._trained.values_at(point.step).get(key)
            values = values or RunEvaluation(self.run, self._trained, planned).read(key).values
            means[point.step] = sum(filter(None, values)) / len(values)
        return max(reversed(means.items()), key=lambda item: item[1])

    def __str__(self) -> str:
        variant = self.planned.variant
        step = f" at step {self.planned.step:,}" if self.planned.step else ""
        return f"seed {self.run.seed}{step}" + (f" on {variant}" if variant else "")

    def path(self, key: str) -> Path:
        digest = digest_of([self._identity, key, self.weights_digest])
        return self.run.folder / EVALUATIONS_FOLDER / f"{digest}.json"

    @property
    def missing(self) -> list[str]:
        is_possible = self._trained.status == "completed" and not self.why_impossible
        wanted = self.keys if is_possible else []
        return [key for key in wanted if key not in self.recorded and not self.path(key).exists()]

    @property
    def is_finished(self) -> bool:
        return not self.missing

    @property
    def lock_path(self) -> Path:
        path = self.path(RETURN)
        return path.with_name(f".{path.stem}.lock")

    def claim(self, *, wait: bool) -> files.Lock | None:
        """Its lock, or None if it is finished or, without `wait`, in another's hands."""
        lock = None if self.is_finished else files.lock(self.lock_path, wait=wait)
        if lock and self.is_finished:
            lock.close()
            return None
        for key in self.missing if lock else []:
            self._failure_path(key).unlink(missing_ok=True)
        return lock

    def read(self, key: str) -> StoredEvaluation:
        path = self.path(key)
        try:
            stored = StoredEvaluation.model_validate_json(path.read_bytes())
            held = (stored.spec, stored.metric, stored.weights_digest, len(stored.values))
            if held == (self.planned.spec, key, self.weights_digest, self.planned.spec.episodes):
                return stored
        except OSError as error:
            raise SeedbedError(f"cannot read {path}: {error.strerror}") from None
        except ValidationError:
            pass
        raise SeedbedError(f"{path} is damaged. Delete it to evaluate the policy again.")

    def publish(self, stored: StoredEvaluation) -> None:
        files.write_atomically(self.path(stored.metric), stored.model_dump_json(), overwrite=False)

    def fail(
        self, reason: str, detail: str = "", log: Path | None = None, key: str | None = None
    ) -> None:
        """For one metric, or for all that are missing."""
        for failed in [key] if key else self.missing:
            Failure.write(self._failure_path(failed), reason, detail, log)

    def failure(self, key: str) -> Failure | None:
        return Failure.read(self._failure_path(key))

    def _failure_path(self, key: str) -> Path:
        return self.path(key).with_suffix(".failure")


def evaluations_of(run: Run, planned: list[PlannedEvaluation]) -> list[RunEvaluation]:
    """None if the run is unfinished or damaged, which is reported elsewhere."""
    try:
        trained = run.read() if planned else None
    except SeedbedError:
        return []
    return [RunEvaluation(run, trained, each) for each in planned] if trained else []
