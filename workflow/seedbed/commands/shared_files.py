"""What happens, while a command runs, to the files that its result is filed under."""

import hashlib
import io
from pathlib import Path

from seedbed.errors import SeedbedError, listed
from seedbed.runs.accepted import AcceptedEdits
from seedbed.runs.store import Run
from seedbed.study.command_templates import fill
from seedbed.study.fingerprint import CHANGED, changed_code, key_of, refuse_changed_code
from seedbed.study.named_files import SCRIPT_SUFFIXES, is_file, paths_in


class SharedFiles:
    """Make it when the run's private copies are in place, so that it vouches for those too."""

    def __init__(self, run: Run, results: Path) -> None:
        self._spec, self._results = (spec := run.spec), results
        self._code = AcceptedEdits(results).without_outputs(spec.code_in_use) | spec.reads_code
        texts = fill(spec.command or [], spec.given | {"seed": run.seed})
        self._sizes = {
            key_of(path): _size(path)
            for text in texts
            for path in paths_in(text)
            if str(path).startswith(("/", "../")) and path.suffix.lower() not in SCRIPT_SUFFIXES
        }
        """Of the named files that have no private copy."""
        # Another seed may be writing to it already.
        refuse_changed_code({k: x for k, x in self._code.items() if not self._has_grown(k)})

    def note_outputs(self) -> None:
        """A file that the command creates or appends to is its log, and decides no result."""
        outputs = {
            key
            for key, size in self._sizes.items()
            if _size(Path(key)) > size and (key not in self._code or self._has_grown(key))
        }
        if outputs:
            AcceptedEdits.add_outputs(self._results, self._spec, outputs)
            self._code = {key: x for key, x in self._code.items() if key not in outputs}

    def refuse_changes(self, has_failed: bool) -> None:
        """An edit cannot reach a copy. But after a failure, any edit may have been the cause."""
        if changed := changed_code({k: x for k, x in self._code.items() if k in self._sizes}):
            raise SeedbedError(
                f"{listed(changed)} {CHANGED}, and all runs share it. If the command overwrites "
                "it, have it write into {out} instead"
            )
        refuse_changed_code(self._code if has_failed else {})

    def _has_grown(self, key: str) -> bool:
        """Whether it is the planned file with further lines."""
        if key not in self._sizes or not changed_code({key: self._code[key]}):
            return False
        beginning = hashlib.sha256()
        with Path(key).open("rb") if is_file(Path(key)) else io.BytesIO() as file:
            for line in file:
                if beginning.hexdigest().startswith(self._code[key]):
                    return True
                beginning.update(line)
        return False


def _size(path: Path) -> int:
    return path.stat().st_size if is_file(path) else -1
