"""Private stand-ins for a user's files, so that what a run writes does not reach the originals.

Folders are made anew and small files copied. What is too large for that is linked.
"""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

from seedbed.files import SCRATCH_PREFIX
from seedbed.runs.paths import OWN_FOLDERS
from seedbed.study.spec import RESULTS

MAX_COPIED_FILE = 2**20
MAX_COPIED_TOTAL = 64 * 2**20
MAX_ENTRIES = 5_000


class Mirror:
    def __init__(
        self,
        source: Path,
        target: Path,
        must_copy: Callable[[Path], bool] = lambda _: False,
        results: Path = RESULTS,
    ) -> None:
        self.source, self.target = source, target
        self.copies: dict[Path, int] = {}
        """Each copied file, with the time of its last change."""
        self.stamps: set[tuple[int, int]] = set()
        """The size and time of each file, copied or linked."""
        self._must_copy = must_copy
        self._own_results = {
            Path.cwd() / x / name for x in (RESULTS, results) for name in OWN_FOLDERS
        }
        self._copied_bytes = self._entries = 0

    def place(self, entries: Iterable[Path]) -> None:
        pending = deque((entry, True) for entry in entries)
        while pending:
            pending += ((inner, False) for inner in self._place(*pending.popleft()))

    def _place(self, entry: Path, is_top: bool) -> list[Path]:
        """Returns the entries of a folder that was made anew, which are still to be placed."""
        target = self.target / entry.relative_to(self.source)
        is_own = entry in self._own_results or entry.name in (".snakemake", "__pycache__")
        is_scratch = entry.name.startswith(SCRATCH_PREFIX) and self.target.is_relative_to(entry)
        if is_own or is_scratch or not os.access(entry, os.R_OK):
            return []
        if entry.is_dir():
            # A folder at the top, even a linked one, is the likeliest place for a script to write.
            room = MAX_ENTRIES if is_top else MAX_ENTRIES - self._entries
            if room > 0 and not _is_tooling(entry) and (is_top or not entry.is_symlink()):
                inside = list(entry.iterdir())
                if len(inside) <= room:
                    self._entries += len(inside)
                    target.mkdir()
                    return inside
        elif entry.is_file():
            stat = entry.stat()
            self.stamps.add((stat.st_size, stat.st_mtime_ns))
            if self._must_copy(entry) or self._is_small(stat.st_size):
                shutil.copy2(entry, target)
                self.copies[target] = target.stat().st_mtime_ns
                return []
        target.symlink_to(entry)
        return []

    def _is_small(self, size: int) -> bool:
        if size > MAX_COPIED_FILE or self._copied_bytes + size > MAX_COPIED_TOTAL:
            return False
        self._copied_bytes += size
        return True


def _is_tooling(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name.startswith(".") or any((folder / mark).exists() for mark in marks)
