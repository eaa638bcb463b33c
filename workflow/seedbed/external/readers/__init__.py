"""Picking the reader and the files for one run's logs.

A reader is a module of this package whose name is in `seedbed.study.model.Format`.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, get_args

from seedbed import log
from seedbed.errors import SeedbedError
from seedbed.external.logs import Logs, it_wrote
from seedbed.study.model import Format, Measure, Reads


class Reader(Protocol):
    def recognises(self, path: Path) -> bool:
        """Whether the file's name is one of this format."""

    def read(self, files: Sequence[Path], reads: Reads, measure: Measure) -> Logs:
        """One run, from all its files. `measure` is the study's score."""


READERS: dict[str, Reader] = {
    name: import_module(f"{__name__}.{name}") for name in get_args(Format)
}


def is_chosen(path: Path, reads: Reads) -> bool:
    return not reads.file or path.match(reads.file.replace("**/", ""))


def may_be_log(path: Path, reads: Reads) -> bool:
    """Whether a reader could take this file for a run's own."""
    known = any(reader.recognises(path) for reader in READERS.values())
    return known or (bool(reads.file) and is_chosen(path, reads))


def files_under(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(p for p in path.rglob("*") if p.is_file())


def format_of(files: Sequence[Path], reads: Reads) -> str:
    if reads.format or reads.tag:
        return reads.format or "tensorboard"
    if reads.describes_table or any(path.name == log.FILE_NAME for path in files):
        return "table"
    known = (name for name, reader in READERS.items() if any(map(reader.recognises, files)))
    return next(known, "table")


def read_logs(files: Sequence[Path], reads: Reads, measure: Measure) -> Logs:
    """The run that these files hold. It has returns of at least one measure, or it diverged."""
    chosen = [path for path in files if is_chosen(path, reads)]
    if reads.file and not chosen:
        raise SeedbedError(f"no file matches `reads.file`, '{reads.file}'. {it_wrote(files)}")
    logs = READERS[format_of(chosen, reads)].read(chosen, reads, measure)
    if not logs.measures and logs.diverged_at is None:
        raise SeedbedError(f"its logs hold no returns. {it_wrote(files)}")
    return logs
