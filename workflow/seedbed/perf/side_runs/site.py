"""Starting a side run in a fresh interpreter, and reading what it left."""

import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seedbed import processes
from seedbed.errors import SeedbedError
from seedbed.files import SCRATCH_PREFIX, last_lines
from seedbed.processes.children import Program
from seedbed.runs.model import Metrics
from seedbed.runs.store import Failure, read_metrics

PACKAGE = Path(__file__).resolve().parents[2]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For side runs. Even after SIGTERM, neither the folder nor a process stays behind."""
    processes.adopt_orphans()
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as folder:
        try:
            yield Path(folder).resolve()
        finally:
            processes.end_descendants()
            signal.signal(signal.SIGTERM, before)


@dataclass(frozen=True)
class Site:
    """Where a side run finds its code: the user's from `cwd`, and Seedbed's in `package`."""

    cwd: Path
    package: Path = PACKAGE
    environment: Mapping[str, str] = field(default_factory=dict)
    launcher: Sequence[str] = ()

    @property
    def entry(self) -> Path:
        """Up to revision 468c129 it lay in jobs/."""
        entry = self.package / "orchestration" / "entry.py"
        return entry if entry.exists() else self.package / "jobs" / "entry.py"

    def importing_first(self, folders: Sequence[Path]) -> "Site":
        paths = filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")])
        return replace(self, environment={**self.environment, "PYTHONPATH": os.pathsep.join(paths)})

    def resolve(self, study: dict[str, Any], scratch: Path) -> dict[str, Any]:
        """The cell's `pack` and `code` as they are here."""
        answer, log = scratch / "resolved.json", scratch / "resolve.log"
        self.call("resolve", study, scratch, answer, log)
        if not answer.exists():
            raise SeedbedError(last_lines(log).removeprefix("Error: "))
        resolved: dict[str, Any] = json.loads(answer.read_bytes())
        return resolved

    def train(self, pack: dict[str, Any], scratch: Path, log: Path) -> list[Metrics]:
        """`scratch` must be new, or its finished runs would pass for this one's."""
        self.call("trial", pack, scratch, scratch, log)
        for output in sorted(scratch.glob("cell/*/attempt-*/output.log")):
            with output.open("rb") as own, log.open("ab") as kept:
                shutil.copyfileobj(own, kept)
        return [_result(scratch / "cell" / f"seed-{seed}", log) for seed in pack["seeds"]]

    def call(self, job: str, given: Any, scratch: Path, output: Path, log: Path | None) -> int:
        """Returns the exit code. Without a log it runs in the foreground."""
        source = scratch / f"{job}.json"
        scratch.mkdir(parents=True)
        source.write_text(json.dumps(given))
        program = [*self.launcher, sys.executable, str(self.entry)]
        arguments = [*program, job, str(source), "--output", str(output)]
        return Program(arguments, self.cwd, self.environment, log).wait() or 0


def _result(folder: Path, log: Path) -> Metrics:
    if (folder / "metrics.json").exists():
        return read_metrics(folder / "metrics.json")
    failure = Failure.read(folder / "failure.json")
    failure = failure or Failure(reason="it was interrupted or could not start")
    detail = failure.detail or last_lines(log)
    raise SeedbedError(f"{folder.name.replace('-', ' ')} failed: {failure.reason}\n{detail}")
