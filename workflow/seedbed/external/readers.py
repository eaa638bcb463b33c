"""Picking the reader and the files for one run's logs."""

from collections.abc import Sequence
from pathlib import Path

from seedbed import log
from seedbed.errors import SeedbedError, listed
from seedbed.external.logs import Logs
from seedbed.external.sb3 import is_evaluations, is_monitor, read_sb3
from seedbed.external.spreadsheet import read_sheet
from seedbed.external.table import read_table, value_names
from seedbed.external.tensorboard import read_events
from seedbed.study.model import Measure, Reads

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")


def is_events(path: Path) -> bool:
    return "tfevents" in path.name


def is_log(path: Path, reads: Reads) -> bool:
    """Whether a reader would take this file for a run's own."""
    known = is_events(path) or is_monitor(path) or is_evaluations(path)
    return known or path.name == log.FILE_NAME or (bool(reads.file) and _is_chosen(path, reads))


def _is_chosen(path: Path, reads: Reads) -> bool:
    return not reads.file or path.match(reads.file.replace("**/", ""))


def files_under(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(p for p in path.rglob("*") if p.is_file())


def _format(files: Sequence[Path], reads: Reads) -> str:
    if reads.format or reads.tag:
        return reads.format or "tensorboard"
    if reads.describes_table or any(path.name == log.FILE_NAME for path in files):
        return "table"
    if any(is_monitor(path) or is_evaluations(path) for path in files):
        return "sb3"
    return "tensorboard" if any(map(is_events, files)) else "table"


def read_logs(files: Sequence[Path], reads: Reads, measure: Measure) -> Logs:
    """The run that these files hold. It has returns of at least one measure, or it diverged."""
    chosen = [path for path in files if _is_chosen(path, reads)]
    wrote = f"It wrote {listed(path.name for path in files) or 'no files'}."
    if reads.file and not chosen:
        raise SeedbedError(f"no file matches `reads.file`, '{reads.file}'. {wrote}")
    match _format(chosen, reads):
        case "sb3":
            logs = read_sb3(chosen)
        case "tensorboard":
            if not any(map(is_events, chosen)):
                raise SeedbedError(f"it left no TensorBoard event file. {wrote}")
            logs = read_events(list(filter(is_events, chosen)), reads, measure)
        case _:
            logs = _only_run(_only_table(chosen, reads, wrote), reads, measure)
    if not logs.measures and logs.diverged_at is None:
        raise SeedbedError(f"its logs hold no returns. {wrote}")
    return logs


def _only_table(files: Sequence[Path], reads: Reads, wrote: str) -> Path:
    own = [path for path in files if path.name == log.FILE_NAME]
    tables = own or [path for path in files if reads.file or path.suffix.lower() in TABLE_SUFFIXES]
    tables = tables or [path for path in files if path.suffix == ".json"]
    if not tables:
        raise SeedbedError(f"it left no logs that Seedbed can read. {wrote}")
    fitting = [path for path in tables if len(tables) == 1 or _has_returns(path, reads)]
    if len(fitting) > 1:
        names = listed(path.name for path in fitting)
        raise SeedbedError(f"several tables hold returns ({names}); choose one with `reads.file`")
    return (fitting or tables)[0]


def _has_returns(path: Path, reads: Reads) -> bool:
    try:
        return read_sheet(path, value_names(reads)).find(value_names(reads)) is not None
    except SeedbedError:
        return False


def _only_run(path: Path, reads: Reads, measure: Measure) -> Logs:
    runs = list(read_table(path, reads, measure).values())
    if len(runs) != 1:
        raise SeedbedError(f"{path} holds {len(runs)} runs where one is expected")
    if isinstance(runs[0], SeedbedError):
        raise runs[0]
    if not isinstance(runs[0], Logs):
        raise SeedbedError(f"{path} has no step column; name yours under `reads.columns`")
    return runs[0]
