"""A run's folder: its result, its lock, and what an unfinished attempt leaves there."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from seedbed import files
from seedbed.errors import SeedbedError
from seedbed.runs.model import SCHEMA_VERSION, Metrics
from seedbed.runs.paths import METRICS_FILE, POLICY_FILE, UNTRUSTED_FILE, kept_files, run_folder
from seedbed.study.spec import Spec

SPEC_WITHIN = 16_384
WHY_UNFINISHED = "unfinished.txt"
PARENT = "its parent"


class Failure(BaseModel):
    reason: str
    detail: str = ""
    """The end of the traceback, or of the command's output."""
    log: str | None = None
    time: str = ""

    @classmethod
    def write(cls, path: Path, reason: str, detail: str, log: Path | None) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        failure = cls(reason=reason, detail=detail, log=str(log) if log else None, time=now)
        files.write_atomically(path, failure.model_dump_json(indent=2))

    @classmethod
    def read(cls, path: Path) -> "Failure | None":
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            return cls(reason=f"its {path.name} cannot be read")


class Progress(BaseModel):
    step: int
    seconds_left: float | None = None
    curves: dict[str, list[tuple[int, float]]] = {}
    """The steps and returns so far, under `eval` and `train`."""


def read_metrics(path: Path) -> Metrics:
    try:
        content = json.loads(path.read_bytes())
        version = content["schema_version"]
        if version > SCHEMA_VERSION:
            raise SeedbedError(f"{path} has the newer format {version}; upgrade Seedbed to read it")
        return Metrics.model_validate(content)
    except OSError as error:
        raise SeedbedError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, KeyError, TypeError):
        raise _damaged(path, "it is not a run's JSON") from None


def read_spec(path: Path) -> Spec:
    """From the start of a `metrics.json`, whose curves may take megabytes."""
    try:
        with path.open("rb") as file:
            head = file.read(SPEC_WITHIN).decode(errors="ignore")
        return Spec.model_validate(json.JSONDecoder().raw_decode(head.partition('"spec":')[2])[0])
    except (OSError, ValueError):
        return read_metrics(path).spec


def spec_of(cell: Path) -> Spec | None:
    """None until a run is finished. A damaged one is for the report of its study to point out."""
    for path in cell.glob(f"seed-*/{METRICS_FILE}"):
        with suppress(SeedbedError):
            if (spec := read_spec(path)).digest == cell.name:
                return spec
    return None


def why_diverged(step: int | None, not_finite: str | None) -> str:
    """Empty for a run that did not."""
    if step is None:
        return ""
    if not_finite == PARENT:
        return "its parent had diverged"
    return (
        f"{not_finite or 'a loss, an action or a return'} became NaN or infinite at step {step:,}"
    )


def _damaged(path: Path, why: str) -> SeedbedError:
    return SeedbedError(
        f"{path} is damaged ({why}). Restore it from a backup, or delete it to train the run again."
    )


@dataclass(frozen=True)
class Run:
    spec: Spec
    seed: int
    folder: Path

    @classmethod
    def of(cls, spec: Spec, seed: int, results: Path) -> "Run":
        return cls(spec, seed, run_folder(results, spec, seed))

    def __str__(self) -> str:
        return f"seed {self.seed}"

    @property
    def metrics_path(self) -> Path:
        return self.folder / METRICS_FILE

    @property
    def checkpoint_path(self) -> Path:
        return self.folder / "checkpoint.bin"

    @property
    def lock_path(self) -> Path:
        return self.folder / ".lock"

    @property
    def is_finished(self) -> bool:
        return self.metrics_path.exists()

    @property
    def is_running(self) -> bool:
        return files.is_locked(self.lock_path)

    def read(self) -> Metrics:
        metrics = read_metrics(self.metrics_path)
        if metrics.seed != self.seed or metrics.spec.digest != self.spec.digest:
            raise _damaged(self.metrics_path, "it holds another run")
        return metrics

    def claim(self, *, wait: bool) -> files.Lock | None:
        """The run's lock, or None if it is finished or, without `wait`, in another's hands."""
        if self.is_finished:
            return None
        lock = files.lock(self.lock_path, wait=wait)
        if lock and self.is_finished:
            lock.close()
            return None
        if lock:
            drafts = (draft.name for draft in files.drafts(self.folder))
            self._remove("failure.json", "progress.json", WHY_UNFINISHED, *drafts)
        return lock

    def publish(self, metrics: Metrics, policy: bytes | None = None) -> None:
        """Raises FileExistsError, and changes nothing, if the run is finished."""
        self.folder.mkdir(parents=True, exist_ok=True)
        # The run's own lock may have lapsed while this process was suspended.
        with files.exclusively(self.folder / ".publishing"):
            files.refuse_existing(self.metrics_path)
            if policy is not None:
                files.write_atomically(self.folder / POLICY_FILE, policy)
                self._remove(UNTRUSTED_FILE)
            files.write_atomically(self.metrics_path, metrics.model_dump_json(), overwrite=False)
        self._remove(self.checkpoint_path.name, "progress.json", "failure.json")

    def forget_kept(self, from_step: int = 0) -> None:
        """What an earlier attempt at an unfinished run kept, as this one may go another way."""
        for path, step in kept_files(self.folder).items():
            if (step is None or step >= from_step) and not self.metrics_path.exists():
                path.unlink()

    def fail(self, reason: str, detail: str = "", log: Path | None = None) -> None:
        Failure.write(self.folder / "failure.json", reason, detail, log)

    def failure(self) -> Failure | None:
        return Failure.read(self.folder / "failure.json")

    def explain_unfinished(self, reason: str) -> None:
        """For a cause outside the run, such as a cluster's refusal, which is no failure of it."""
        files.write_atomically(self.folder / WHY_UNFINISHED, reason)

    def why_unfinished(self) -> str:
        return files.last_lines(self.folder / WHY_UNFINISHED)

    def show_progress(self, progress: Progress) -> None:
        # Not synced to disk: it is written often, and a reader can do without it.
        (self.folder / "progress.json").write_text(progress.model_dump_json())

    def progress(self) -> Progress | None:
        try:
            return Progress.model_validate_json((self.folder / "progress.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _remove(self, *names: str) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
