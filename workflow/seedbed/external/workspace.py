"""A private stand-in for the working directory, in which a command can write as it likes.

Folders are made anew and small files copied, so relative paths resolve and writes stay private.
What is too large for that is linked. Afterwards only what the command wrote remains.
"""

import contextlib
import os
import shutil
from collections import deque
from pathlib import Path

from seedbed.external.readers import TABLE_SUFFIXES, is_log
from seedbed.study.model import Reads
from seedbed.study.spec import RESULTS

MAX_COPIED_FILE = 2**20
MAX_COPIED_TOTAL = 64 * 2**20
MAX_ENTRIES = 5_000
OWN_FOLDERS = ("runs", "reports", "logs", ".jobs", "profiling", "compare")


class Workspace:
    def __init__(self, root: Path, reads: Reads) -> None:
        self.root = root
        self.source = Path.cwd()
        # One level down, so that `../data` resolves too.
        self.cwd = root / (self.source.name or "root")
        self._reads = reads
        self._copies: dict[Path, int] = {}
        self._copied_bytes = 0

    def build(self) -> None:
        self.cwd.mkdir(parents=True)
        with contextlib.suppress(PermissionError):
            for sibling in list(self.source.parent.iterdir())[:MAX_ENTRIES]:
                if sibling.name != self.cwd.name:
                    (self.root / sibling.name).symlink_to(sibling)
        pending, entries = deque([Path()]), 0
        while pending:
            folder = pending.popleft()
            for entry in (self.source / folder).iterdir():
                relative, entries = folder / entry.name, entries + 1
                if self._place(entry, relative, is_cheap=entries < MAX_ENTRIES or not folder.name):
                    pending.append(relative)

    def _place(self, entry: Path, relative: Path, is_cheap: bool) -> bool:
        """True if it is a folder whose entries are still to be placed."""
        target = self.cwd / relative
        own = relative.parent == RESULTS and entry.name in OWN_FOLDERS
        if own or entry.name in (".snakemake", "__pycache__") or not os.access(entry, os.R_OK):
            return False
        if entry.is_dir():
            # A linked `runs/` at the top is as likely a place to write as a real one.
            is_linked = entry.is_symlink() and relative.parent.name != ""
            if is_cheap and not is_linked and not _is_tooling(entry):
                target.mkdir()
                return True
        elif is_log(entry, self._reads):
            return False
        elif entry.is_file() and self._is_small(entry):
            shutil.copy2(entry, target)
            self._copies[target] = target.stat().st_mtime_ns
            return False
        target.symlink_to(entry)
        return False

    def _is_small(self, file: Path) -> bool:
        size = file.stat().st_size
        if size > MAX_COPIED_FILE or self._copied_bytes + size > MAX_COPIED_TOTAL:
            return False
        self._copied_bytes += size
        return True

    def keep_only_new(self) -> None:
        for folder, folders, files in os.walk(self.root, topdown=False):
            for path in (Path(folder, name) for name in [*files, *folders]):
                if path.is_symlink() or path.parent.name == "__pycache__":
                    path.unlink()
                elif path.is_dir():
                    with contextlib.suppress(OSError):
                        path.rmdir()
                elif self._copies.get(path) == path.stat().st_mtime_ns:
                    path.unlink()
                elif path in self._copies and path.suffix in TABLE_SUFFIXES:
                    self._drop_earlier_rows(path)

    def _drop_earlier_rows(self, table: Path) -> None:
        """A script that appends to its table must not be credited with an earlier run's rows."""
        original = self.source / table.relative_to(self.cwd)
        before, after = original.read_bytes() if original.exists() else b"", table.read_bytes()
        if before and after.startswith(before) and after != before:
            header = b"" if before.startswith(b"{") else before.splitlines(keepends=True)[0]
            table.write_bytes(header + after[len(before) :])


def _is_tooling(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name.startswith(".") or any((folder / mark).exists() for mark in marks)
