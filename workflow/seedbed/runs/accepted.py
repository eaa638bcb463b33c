"""The edits to a user's code that `seedbed accept` has recorded as changing no result.

Such a cell keeps its folder and digest. Its spec's `edited_code` says what the code is now.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import IO, cast

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_serializer

from seedbed import files
from seedbed.errors import SeedbedError, listed
from seedbed.runs.migrations import follows_other_files, without_hidden_files
from seedbed.runs.model import Metrics
from seedbed.runs.paths import METRICS_FILE, cell_folder
from seedbed.runs.store import read_metrics, read_spec
from seedbed.study.command_templates import fill
from seedbed.study.fingerprint import MODULE, changed_code, key_of
from seedbed.study.grid import Cell
from seedbed.study.importing import allow_local_imports
from seedbed.study.named_files import files_of_seeds
from seedbed.study.spec import OWN_MODULE, Spec

ACCEPTED_FILE = "accepted/edits.json"


def edited_files(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return listed(name.replace(MODULE, "module ", 1) for name in names)


def trained_after_edit(spec: Spec) -> list[str]:
    """A stored run's notice, which outlasts an undone acceptance and a return to the old code."""
    edited = spec.edited_code or {}
    if all(edited.get(name, digest) == digest for name, digest in spec.code.items()):
        return []
    what = edited_files(spec.code, edited)
    return [f"trained after an edit to {what}, and joined to earlier runs by `seedbed accept`"]


class Edit(BaseModel):
    before: dict[str, str]
    after: dict[str, str]
    accepted: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    """When."""
    cells: set[str]
    """The digests of the stored cells that it was accepted for; it may well matter to others."""
    is_automatic: bool = False
    """Nothing was edited: Seedbed follows other files than when the runs were stored."""
    outputs: list[str] = []
    """Named files that turned out to be written by the command."""

    @field_serializer("cells")
    def _in_order(self, cells: set[str]) -> list[str]:
        return sorted(cells)


_EDITS = TypeAdapter(list[Edit])


def _automatic(spec: Spec, after: dict[str, str], outputs: Iterable[str] = ()) -> Edit:
    cells = {spec.digest}
    return Edit(before=spec.code, after=after, cells=cells, is_automatic=True, outputs=[*outputs])


class AcceptedEdits:
    def __init__(self, results: Path) -> None:
        self.results, self.path = results, results / ACCEPTED_FILE
        self.sources: set[str] = set()
        """The keys of the files under `sources`, which count whatever writes them."""
        self._stored: dict[Path, dict[str, list[Path]]] = {}
        try:
            self.all = _EDITS.validate_json(self.path.read_bytes())
        except FileNotFoundError:
            self.all = []
        except ValidationError:
            raise SeedbedError(
                f"{self.path} is damaged. Restore it, or delete it and run `seedbed accept` again."
            ) from None

    @classmethod
    @contextmanager
    def changing(cls, results: Path) -> Iterator["AcceptedEdits"]:
        with cast(IO[bytes], files.lock((results / ACCEPTED_FILE).with_name(".lock"), wait=True)):
            edits = cls(results)
            yield edits
            kept = [edit for edit in edits.all if edit.cells]
            files.write_atomically(edits.path, _EDITS.dump_json(kept, indent=2))

    @classmethod
    def add_outputs(cls, results: Path, spec: Spec, outputs: set[str]) -> None:
        with cls.changing(results) as edits:
            if not any(outputs <= set(edit.outputs) for edit in edits.covering(spec)):
                after = {k: x for k, x in spec.code_in_use.items() if k not in outputs}
                edits.all.append(_automatic(spec, after, sorted(outputs)))

    def without_outputs(self, code: Mapping[str, str]) -> dict[str, str]:
        outputs = {name for edit in self.all for name in edit.outputs} - self.sources
        return {name: digest for name, digest in code.items() if name not in outputs}

    def filed(self, spec: Spec) -> Spec:
        """The spec under which runs with these settings and this code are stored."""
        if spec.command:
            spec = spec.replace(code=self.without_outputs(spec.code))
        for edit in reversed(self.all):
            if edit.after == spec.code != edit.before:
                stored = spec.replace(code=edit.before, edited_code=edit.after)
                if stored.digest in edit.cells and cell_folder(self.results, stored).exists():
                    return stored
        if spec.code and not cell_folder(self.results, spec).exists():
            for run in self._alike(spec):
                if self._could_not_know(run, spec):
                    return self._adopt(run.spec.replace(edited_code=spec.code))
        return spec

    def _alike(self, spec: Spec) -> list[Metrics]:
        """A run of each stored cell that differs from it in code alone, the newest first."""
        if (folder := cell_folder(self.results, spec).parent) not in self._stored:
            by_settings = self._stored[folder] = defaultdict[str, list[Path]](list)
            for cell in sorted(folder.glob("*"), key=lambda cell: -cell.stat().st_mtime):
                for path in islice(cell.glob(f"seed-*/{METRICS_FILE}"), 1):
                    with suppress(SeedbedError):
                        by_settings[read_spec(path).replace(code={}).digest].append(path)
        with suppress(SeedbedError):
            return list(map(read_metrics, self._stored[folder][spec.replace(code={}).digest]))
        return []

    def _could_not_know(self, run: Metrics, spec: Spec) -> bool:
        """Whether `spec` only follows further files, which the run's cell had no way to follow."""
        edits, cell = self.covering(run.spec), cell_folder(self.results, run.spec)
        own = files_of_seeds(fill(spec.command or [], spec.given))
        unknown = {key_of(x) for x, seed in own.items() if not (cell / f"seed-{seed}").exists()}
        if is_new := follows_other_files(run) and not any(edit.is_automatic for edit in edits):
            unknown = {x for x in spec.code if not x.startswith(OWN_MODULE)} - self.sources
        versions = [run.spec.code, *(edit.after for edit in edits)]
        if is_new:
            versions += [without_hidden_files(code, spec.code) for code in versions]
        return any(
            code.items() <= spec.code.items() and spec.code.keys() - code.keys() <= unknown
            for code in versions
        )

    def _adopt(self, spec: Spec) -> Spec:
        """It is recorded at once, so that edits are followed from now on."""
        self.all.append(edit := _automatic(spec, spec.code_in_use))
        with suppress(OSError), self.changing(self.results) as stored:
            stored.all.append(edit)
        return spec

    def covering(self, spec: Spec) -> list[Edit]:
        return [edit for edit in self.all if spec.digest in edit.cells]

    def notices(self, cells: Iterable[Cell]) -> list[str]:
        names = defaultdict(list)
        outputs: set[str] = set()
        for cell in cells:
            if not cell.spec:
                continue
            edits = self.covering(cell.spec)
            outputs.update(x for edit in edits for x in edit.outputs)
            for edit in [x for x in edits if x.after == cell.spec.edited_code][-1:]:
                key = edited_files(edit.before, edit.after), edit.accepted[:10]
                if trained_after_edit(cell.spec) or not edit.is_automatic:
                    names[key].append(f"{cell.label} on {cell.env}")
        written = (
            f"A command writes to {listed(sorted(outputs))}, so an edit there trains nothing. If "
            "it reads that too, list it under `sources`."
        )
        return [written] * bool(outputs) + [
            f"{listed(which)}: the runs from before an edit to {what} still count. On {day}, "
            "`seedbed accept` recorded that it changes no result; Seedbed has not checked that."
            for (what, day), which in names.items()
        ]


def with_code_on_disk(spec: Spec, results: Path) -> Spec:
    """For a job that starts: while it was queued, an edit may have been made, accepted or undone.

    If the files match no accepted version, `refuse_changed_code` will fail on its `code_in_use`.
    """
    edits = AcceptedEdits(results)
    accepted = [edit.after for edit in edits.covering(spec)]
    if not accepted and spec.edited_code is None:
        return spec
    allow_local_imports()
    planned = edits.without_outputs(spec.code_in_use)
    # A version that merely follows fewer files would miss an edit to the others.
    versions = [x for x in [spec.code, *accepted] if not x.items() < planned.items()] or [planned]
    versions.sort(key=lambda code: code != planned)
    code = next((code for code in versions if not changed_code(code)), versions[0])
    return spec.replace(edited_code=None if code == spec.code else code)
