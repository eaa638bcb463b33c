"""The edits to a user's code that `seedbed accept` has recorded as changing no result.

Such a cell keeps its folder and digest. Its spec's `edited_code` says what the code is now.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from pydantic import BaseModel, TypeAdapter, ValidationError, field_serializer

from seedbed import files
from seedbed.errors import SeedbedError, listed
from seedbed.runs.paths import cell_folder
from seedbed.study.fingerprint import MODULE, changed_code
from seedbed.study.grid import Cell
from seedbed.study.importing import allow_local_imports
from seedbed.study.spec import Spec

ACCEPTED_FILE = "accepted/edits.json"


def edited_files(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return listed(name.replace(MODULE, "module ", 1) for name in names)


def trained_after_edit(spec: Spec) -> list[str]:
    """A stored run's notice, which outlasts an undone acceptance and a return to the old code."""
    if spec.edited_code is None:
        return []
    what = edited_files(spec.code, spec.edited_code)
    return [f"trained after an edit to {what}, and joined to earlier runs by `seedbed accept`"]


class Edit(BaseModel):
    before: dict[str, str]
    after: dict[str, str]
    accepted: str
    """When."""
    cells: set[str]
    """The digests of the stored cells that it was accepted for; it may well matter to others."""

    @field_serializer("cells")
    def _in_order(self, cells: set[str]) -> list[str]:
        return sorted(cells)


_EDITS = TypeAdapter(list[Edit])


class AcceptedEdits:
    def __init__(self, results: Path) -> None:
        self.results, self.path = results, results / ACCEPTED_FILE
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

    def filed(self, spec: Spec) -> Spec:
        """The spec under which runs with these settings and this code are stored."""
        for edit in reversed(self.all):
            if edit.after == spec.code:
                stored = spec.replace(code=edit.before, edited_code=edit.after)
                if stored.digest in edit.cells and cell_folder(self.results, stored).exists():
                    return stored
        return spec

    def covering(self, spec: Spec) -> list[Edit]:
        return [edit for edit in self.all if spec.digest in edit.cells]

    def notices(self, cells: Iterable[Cell]) -> list[str]:
        names = defaultdict(list)
        for cell in cells:
            if cell.spec and cell.spec.edited_code is not None:
                *_, edit = (x for x in self.covering(cell.spec) if x.after == cell.spec.edited_code)
                key = edited_files(edit.before, edit.after), edit.accepted[:10]
                names[key].append(f"{cell.label} on {cell.env}")
        return [
            f"{listed(which)}: the runs from before an edit to {what} still count. On {day}, "
            "`seedbed accept` recorded that it changes no result; Seedbed has not checked that."
            for (what, day), which in names.items()
        ]


def with_code_on_disk(spec: Spec, results: Path) -> Spec:
    """For a job that starts: while it was queued, an edit may have been made, accepted or undone.

    If the files match no accepted version, `refuse_changed_code` will fail on its `code_in_use`.
    """
    accepted = [edit.after for edit in AcceptedEdits(results).covering(spec)]
    if not accepted and spec.edited_code is None:
        return spec
    allow_local_imports()
    # The planned one first: versions that differ only in their `sources` may all match.
    versions = sorted([spec.code, *accepted], key=lambda code: code != spec.code_in_use)
    code = next((code for code in versions if not changed_code(code)), spec.code)
    return spec.replace(edited_code=None if code == spec.code else code)
