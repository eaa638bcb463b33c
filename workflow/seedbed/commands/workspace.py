"""A private stand-in for the working directory, in which a command can write as it likes.

The command sees all the user's files, whatever their names. Afterwards only what it wrote remains,
so that an earlier run's log cannot count for this one.
"""

import contextlib
import os
from itertools import takewhile
from pathlib import Path

from seedbed import log
from seedbed.commands.mirror import MAX_COPIED_MB, MAX_ENTRIES, Mirror
from seedbed.errors import SeedbedError, listed
from seedbed.imports.readers import is_chosen, sb3, table, tensorboard
from seedbed.imports.tables.kinds import MAX_MB
from seedbed.study.reads import Reads

MAX_MB_BESIDE = 20
"""Of the files in the parent folder, which mostly have nothing to do with the study."""


class Workspace:
    def __init__(self, root: Path, reads: Reads, results: Path) -> None:
        self.root = root
        self.source = Path.cwd()
        # One level down, so that `../data` resolves too.
        self.cwd = root / (self.source.name or "root")
        self.notices: list[str] = []
        self._reads = reads
        self._mirror = Mirror(self.source, self.cwd, self._may_be_written, results)
        self._beside = Mirror(self.source.parent, root)

    def _may_be_written(self, file: Path) -> bool:
        """Through a link, parallel runs would log into one file, and that the user's own."""
        is_named = bool(self._reads.file) and is_chosen(file, self._reads)
        is_log = is_named or sb3.recognises(file) or file.name == log.FILE_NAME
        # An event file always gets a new name.
        return is_log and not tensorboard.recognises(file) and file.stat().st_size <= MAX_MB * 10**6

    def build(self) -> None:
        self.cwd.mkdir(parents=True)
        with contextlib.suppress(PermissionError):
            siblings = list(self.source.parent.iterdir())[:MAX_ENTRIES]
            for folder in siblings:
                if folder.name != self.cwd.name and not folder.is_file():
                    (self.root / folder.name).symlink_to(folder)
            self._beside.place(filter(Path.is_file, siblings), MAX_MB_BESIDE)
        self._mirror.place(self.source.iterdir())

    def refuse_shared_changes(self, since: float) -> None:
        """Through a link, what one run writes reaches the others."""
        changed = []
        for file in self._mirror.linked:
            is_log = tensorboard.recognises(file) or "__pycache__" in file.parts
            if not is_log and (not file.exists() or file.stat().st_mtime > since):
                changed.append(file.relative_to(self.source))
        if changed:
            raise SeedbedError(
                f"{listed(changed, 3)} was written to while this run could read it. It is too "
                f"large for each run to get a copy ({MAX_COPIED_MB} MB in all, {MAX_ENTRIES:,} "
                "files to a folder), so all share it. Check the original, and have the command "
                "write into {out} instead"
            )

    def keep_only_new(self) -> None:
        copies = self._mirror.copies | self._beside.copies
        for folder, folders, files in os.walk(self.root, topdown=False):
            for path in (Path(folder, name) for name in [*files, *folders]):
                if path.is_symlink() or path.parent.name == "__pycache__":
                    path.unlink()
                elif path.is_dir():
                    with contextlib.suppress(OSError):
                        path.rmdir()
                elif copies.get(path) == path.stat().st_mtime_ns:
                    path.unlink()
                elif path in self._mirror.copies and (
                    table.recognises(path) or self._may_be_written(path)
                ):
                    self._drop_earlier_rows(path)

    def is_users(self, file: Path) -> bool:
        """Whether the command only moved it here or backed it up, which keeps its time."""
        stat = file.stat()
        return (stat.st_size, stat.st_mtime_ns) in self._mirror.stamps | self._beside.stamps

    def _drop_earlier_rows(self, file: Path) -> None:
        """A script that appends to its table must not be credited with an earlier run's rows."""
        original = self.source / file.relative_to(self.cwd)
        before, after = original.read_bytes() if original.exists() else b"", file.read_bytes()
        lines = before.splitlines(keepends=True)
        comments = len(list(takewhile(lambda line: line.startswith(b"#"), lines)))
        header = [] if before.startswith(b"{") else lines[: comments + 1]
        if lines == header or after == before or not after.startswith(before):
            return
        # One that writes it anew, with the same seed and more steps, also begins with those rows.
        # A monitor does not: its first line has the time.
        with contextlib.suppress(SeedbedError):
            if sb3.is_monitor(file) or table.starts_over_after(original, file, self._reads):
                file.write_bytes(b"".join(header) + after[len(before) :])
            else:
                self.notices.append(
                    f"its log begins with the rows of {original.relative_to(self.source)}; if it "
                    "appended to that file, they are an earlier run's: move the file away"
                )
