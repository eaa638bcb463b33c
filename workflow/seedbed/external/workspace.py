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
from seedbed.external.table import starts_over_after
from seedbed.study.model import Reads
from seedbed.study.spec import RESULTS

MAX_COPIED_FILE = 2**20
MAX_COPIED_TOTAL = 64 * 2**20
MAX_ENTRIES = 5_000
OWN_RESULTS = ("runs", "reports", "logs", "launched", "profiling", "compare", ".jobs")


class Workspace:
    def __init__(self, root: Path, reads: Reads) -> None:
        self.root = root
        self.source = Path.cwd()
        # One level down, so that `../data` resolves too.
        self.cwd = root / (self.source.name or "root")
        self._reads = reads
        self._copies: dict[Path, int] = {}
        self._copied_bytes = self._entries = 0

    def build(self) -> None:
        self.cwd.mkdir(parents=True)
        with contextlib.suppress(PermissionError):
            for sibling in list(self.source.parent.iterdir())[:MAX_ENTRIES]:
                if sibling.name != self.cwd.name:
                    (self.root / sibling.name).symlink_to(sibling)
        pending = deque(self.source.iterdir())
        while pending:
            pending += self._place(pending.popleft())

    def _place(self, entry: Path) -> list[Path]:
        """Returns the entries of a folder that was made anew, which are still to be placed."""
        relative = entry.relative_to(self.source)
        target = self.cwd / relative
        is_own = relative.parent == RESULTS and entry.name in OWN_RESULTS
        if is_own or entry.name in (".snakemake", "__pycache__") or not os.access(entry, os.R_OK):
            return []
        if entry.is_dir():
            # A folder at the top, even a linked one, is the likeliest place for a script to write.
            is_top = len(relative.parts) == 1
            room = MAX_ENTRIES if is_top else MAX_ENTRIES - self._entries
            if room > 0 and not _is_tooling(entry) and (is_top or not entry.is_symlink()):
                inside = list(entry.iterdir())
                if len(inside) <= room:
                    self._entries += len(inside)
                    target.mkdir()
                    return inside
        elif is_log(entry, self._reads):
            return []
        elif entry.is_file() and self._is_small(entry):
            shutil.copy2(entry, target)
            self._copies[target] = target.stat().st_mtime_ns
            return []
        target.symlink_to(entry)
        return []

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
        # One that writes it anew, with the same seed and more steps, also begins with those rows.
        is_longer = before and after.startswith(before)
        if is_longer and starts_over_after(len(before.splitlines()), table, self._reads):
            header = b"" if before.startswith(b"{") else before.splitlines(keepends=True)[0]
            table.write_bytes(header + after[len(before) :])


def _is_tooling(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name.startswith(".") or any((folder / mark).exists() for mark in marks)
