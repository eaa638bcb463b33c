"""Private stand-ins for a user's files, so that what a run writes does not reach the originals.

Folders are made anew and files copied, the smallest first. What is too large for that is linked.
"""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from seedbed.files import SCRATCH_PREFIX
from seedbed.runs.paths import OWN_FOLDERS
from seedbed.study.named_files import is_environment
from seedbed.study.spec import RESULTS

MAX_COPIED_MB = 500
MAX_ENTRIES = 5_000
MAX_WATCHED = 50_000
"""Files within linked folders."""
TOOLING = {".git", ".hg", ".svn", ".tox", ".pixi", ".mypy_cache", ".ruff_cache", ".pytest_cache"}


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
        self.linked: list[Path] = []
        """The originals that a write would reach."""
        self._must_copy = must_copy
        self._own_results = {
            Path.cwd() / x / name for x in (RESULTS, results) for name in OWN_FOLDERS
        }
        self._entries = 0

    def place(self, entries: Iterable[Path], max_mb: float | None = None) -> None:
        pending, found = deque((entry, True) for entry in entries), []
        while pending:
            entry, is_top = pending.popleft()
            if self._is_left_out(entry):
                continue
            if entry.is_file():
                found.append((entry.stat(), entry))
            else:
                pending += ((inner, False) for inner in self._place_folder(entry, is_top))
        room = (max_mb or MAX_COPIED_MB) * 10**6
        for stat, file in sorted(found, key=lambda item: item[0].st_size):
            target, room = self._target(file), room - stat.st_size
            self.stamps.add((stat.st_size, stat.st_mtime_ns))
            if room >= 0 or self._must_copy(file):
                shutil.copy2(file, target)
                self.copies[target] = target.stat().st_mtime_ns
            else:
                target.symlink_to(file)
                self.linked.append(file)

    def _target(self, entry: Path) -> Path:
        return self.target / entry.relative_to(self.source)

    def _is_left_out(self, entry: Path) -> bool:
        is_own = entry in self._own_results or entry.name in (".snakemake", "__pycache__")
        is_scratch = entry.name.startswith(SCRATCH_PREFIX) and self.target.is_relative_to(entry)
        return is_own or is_scratch or not os.access(entry, os.R_OK)

    def _place_folder(self, folder: Path, is_top: bool) -> list[Path]:
        """Returns the entries that are still to be placed, if it was made anew."""
        if folder.is_dir() and not (folder.name in TOOLING or is_environment(folder)):
            # A folder at the top, even a linked one, is the likeliest place for a script to write.
            room = MAX_ENTRIES if is_top else MAX_ENTRIES - self._entries
            inside = list(islice(folder.iterdir(), max(0, room) + 1))
            if len(inside) <= room and (is_top or not folder.is_symlink()):
                self._entries += len(inside)
                self._target(folder).mkdir()
                return inside
            if not self.target.resolve().is_relative_to(folder.resolve()):
                files = (Path(at, x) for at, _, names in os.walk(folder) for x in names)
                self.linked += filter(
                    Path.exists, islice(files, max(0, MAX_WATCHED - len(self.linked)))
                )
        self._target(folder).symlink_to(folder)
        return []
