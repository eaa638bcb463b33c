"""A private stand-in for the working directory, in which a command can write as it likes.

Afterwards only what the command wrote remains.
"""

import contextlib
import os
from pathlib import Path

from seedbed.external.mirror import MAX_ENTRIES, Mirror
from seedbed.external.readers import is_log
from seedbed.external.readers.table import TABLE_SUFFIXES, starts_over_after
from seedbed.study.model import Reads


class Workspace:
    def __init__(self, root: Path, reads: Reads, results: Path) -> None:
        self.root = root
        self.source = Path.cwd()
        # One level down, so that `../data` resolves too.
        self.cwd = root / (self.source.name or "root")
        self._reads = reads
        self._mirror = Mirror(self.source, self.cwd, lambda file: is_log(file, reads), results)

    def build(self) -> None:
        self.cwd.mkdir(parents=True)
        with contextlib.suppress(PermissionError):
            for sibling in list(self.source.parent.iterdir())[:MAX_ENTRIES]:
                if sibling.name != self.cwd.name:
                    (self.root / sibling.name).symlink_to(sibling)
        self._mirror.place(self.source.iterdir())

    def keep_only_new(self) -> None:
        for folder, folders, files in os.walk(self.root, topdown=False):
            for path in (Path(folder, name) for name in [*files, *folders]):
                if path.is_symlink() or path.parent.name == "__pycache__":
                    path.unlink()
                elif path.is_dir():
                    with contextlib.suppress(OSError):
                        path.rmdir()
                elif self._mirror.copies.get(path) == path.stat().st_mtime_ns:
                    path.unlink()
                elif path in self._mirror.copies and path.suffix in TABLE_SUFFIXES:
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
