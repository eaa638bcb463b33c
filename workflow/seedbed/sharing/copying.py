"""A study's stored runs, as they go into an export."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.runs.accepted import AcceptedEdits
from seedbed.runs.paths import POLICY_FILE, kept_files
from seedbed.runs.store import Failure, Run
from seedbed.runs.stored_evaluations import RunEvaluation
from seedbed.runs.unfinished import damage_of
from seedbed.sharing.anonymity import Anonymiser
from seedbed.sharing.policies import holds_objects
from seedbed.sharing.relocating import Relocation
from seedbed.study.evaluation_spec import PlannedEvaluation
from seedbed.study.grid import Grid


class RunCopier:
    """Into a folder that stands for results/. A file that stays as it is becomes a link."""

    def __init__(self, results: Path, paths: Relocation, anonymiser: Anonymiser | None) -> None:
        self._results, self._paths, self._anonymiser = results, paths, anonymiser
        self.states: Counter[str] = Counter()
        self.digests: dict[str, str] = {}
        """What each cell's has become. A path in its settings is part of it."""
        self._origins: dict[str, str] = {}
        self.packages: dict[str, set[str]] = defaultdict(set)
        self.withheld_policies = 0

    def copy(self, grid: Grid, takes_kept: bool) -> None:
        runs: dict[Path, tuple[Run, list[PlannedEvaluation]]] = {}
        for cell in grid.trained_cells:
            for seed in cell.seeds:
                assert cell.spec
                run = Run.of(cell.spec, seed, grid.results)
                runs.setdefault(run.folder, (run, []))[1].extend(cell.evaluations)
        for run, evaluations in runs.values():
            self._run(run, evaluations, takes_kept)
        self._accepted_edits(AcceptedEdits(grid.results))

    def _run(self, run: Run, evaluations: list[PlannedEvaluation], takes_kept: bool) -> None:
        target = Run.of(self._paths.model(run.spec), run.seed, self._results)
        self.digests[run.spec.digest] = target.spec.digest
        if self._origins.setdefault(target.spec.digest, run.spec.digest) != run.spec.digest:
            raise SeedbedError(
                f"two cells of {run.spec.algorithm} on {run.spec.env} differ only in how they "
                "write a path, so in the export their runs would mix. Leave one of them out."
            )
        if not run.is_finished:
            self.states["unfinished"] += 1
            self._failure(run.folder / "failure.json", target.folder / "failure.json")
            return
        if damage := damage_of(run):
            raise SeedbedError(damage)
        self.states["finished"] += 1
        trained = run.read()
        for package, version in trained.provenance.get("packages", {}).items():
            self.packages[package].add(version)
        self._record(run.metrics_path, target.metrics_path)
        if (policy := run.folder / POLICY_FILE).exists():
            with policy.open("rb") as file:
                # A pickle can hold any path or name, and cannot be changed without loading it.
                is_withheld = bool(self._anonymiser) and holds_objects(file)
            self.withheld_policies += is_withheld
            if not is_withheld:
                kept = kept_files(run.folder) if takes_kept else {}
                # A state is always a pickle.
                for path in [policy, *(x for x in kept if kept[x] or not self._anonymiser)]:
                    (target.folder / path.name).symlink_to(path.absolute())
        for planned in evaluations:
            ours = RunEvaluation(run, trained, planned)
            theirs = RunEvaluation(target, trained, self._paths.model(planned))
            for key in ours.keys:
                source, copy = ours.path(key), theirs.path(key)
                if source.exists() and not copy.exists():
                    self._record(source, copy)
                self._failure(source.with_suffix(".failure"), copy.with_suffix(".failure"))

    def _record(self, source: Path, target: Path) -> None:
        stored = json.loads(source.read_bytes())
        content = stored | {"spec": self._paths.content(stored["spec"])}
        if self._anonymiser or content != stored:
            _write(target, self._anonymiser.record(content) if self._anonymiser else content)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(source.absolute())

    def _failure(self, source: Path, target: Path) -> None:
        """So that the report still tells a failed run from a missing one."""
        if failure := Failure.read(source):
            content = failure.model_dump()
            _write(target, self._anonymiser.failure(content) if self._anonymiser else content)

    def _accepted_edits(self, stored: AcceptedEdits) -> None:
        if edits := [edit for edit in stored.all if edit.cells & self.digests.keys()]:
            with AcceptedEdits.changing(self._results) as copied:
                for edit in map(self._paths.model, edits):
                    edit.cells = {self.digests[x] for x in edit.cells & self.digests.keys()}
                    copied.all.append(edit)


def _write(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, separators=(",", ":"), ensure_ascii=False), "utf-8")
