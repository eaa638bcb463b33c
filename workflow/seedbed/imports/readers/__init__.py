"""Picking the reader and the files for some logs.

A reader is a module of this package whose name is in `seedbed.study.reads.Format`. All are imported
while the Snakefile is parsed, so they import pandas and the like only where they read.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, get_args

from seedbed import log
from seedbed.errors import SeedbedError
from seedbed.imports.logs import Failed, Found, Logs, it_wrote
from seedbed.imports.paths import files_under
from seedbed.study.reads import Format, Measure, Reads


class Reader(Protocol):
    def recognises(self, path: Path) -> bool:
        """Whether this is a file of the format."""

    def read(self, files: Sequence[Path], reads: Reads, measure: Measure) -> Logs | list[Found]:
        """The one run in a folder's files, or a list of runs. `measure` is the study's score."""


READERS: dict[str, Reader] = {
    name: import_module(f"{__name__}.{name}") for name in get_args(Format)
}


def is_chosen(path: Path, reads: Reads) -> bool:
    return not reads.file or path.match(reads.file.replace("**/", ""))


def format_of(files: Sequence[Path], reads: Reads) -> str:
    if reads.format or reads.tag:
        return reads.format or "tensorboard"
    if reads.describes_table:
        return "table"
    known = (name for name, reader in READERS.items() if any(map(reader.recognises, files)))
    name = next(known, "table")
    has_own_log = any(path.name == log.FILE_NAME for path in files)
    return "table" if has_own_log and name != "seedbed" else name


def read_runs(paths: Sequence[Path], reads: Reads, measure: Measure) -> list[Found]:
    """The runs in a folder of an import, or in files that belong together."""
    if reads.uses and not reads.file:
        return read_files(paths, reads, measure)
    if paths[0].is_file() and not reads.file:
        # A file that is named is read, whatever its extension.
        reads = reads.model_copy(update={"file": "*"})
    return read_files([file for path in paths for file in files_under(path)], reads, measure)


def read_logs(files: Sequence[Path], reads: Reads, measure: Measure) -> Logs:
    return curves_of(read_files(files, reads, measure), files)


def curves_of(runs: Sequence[Found], files: Sequence[Path]) -> Logs:
    """Of the one run that was found in a command's files."""
    if len(runs) != 1:
        raise SeedbedError(f"its table holds {len(runs)} runs where one is expected")
    if isinstance(logs := runs[0].result, Failed):
        raise SeedbedError(logs.reason)
    if not isinstance(logs, Logs):
        raise SeedbedError("its logs have no steps; name a step column under `reads.columns`")
    if not logs.returns and logs.diverged_at is None:
        raise SeedbedError(f"its logs hold no returns. {it_wrote(files)}")
    return logs


def read_files(files: Sequence[Path], reads: Reads, measure: Measure) -> list[Found]:
    chosen = [path for path in files if is_chosen(path, reads)]
    if reads.file and not chosen:
        raise SeedbedError(f"no file matches `reads.file`, '{reads.file}'. {it_wrote(files)}")
    found = READERS[format_of(chosen, reads)].read(chosen, reads, measure)
    return [Found(found)] if isinstance(found, Logs) else found
