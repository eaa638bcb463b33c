"""Writing files so that a reader sees all of one or none, and locks that end with their process.

Some cluster file systems have no `flock`, or one that other nodes do not see. So whoever holds a
lock also keeps a ticket beside it: an empty file whose name says who that is.
"""

import errno
import fcntl
import functools
import glob
import io
import os
import platform
import secrets
import shutil
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SCRATCH_PREFIX = "seedbed-"
RENEW_EVERY_S = 10
TICKET_LASTS_S = 120
"""After its last renewal. Only on the holder's own host can its death be seen sooner."""
_UNSUPPORTED = {errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK, errno.EPERM}


def write_atomically(path: Path, content: bytes | str, *, overwrite: bool = True) -> None:
    with writing_atomically(path, overwrite=overwrite) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def copy_atomically(source: Path | zipfile.Path, path: Path, *, overwrite: bool = True) -> None:
    with source.open("rb") as original, writing_atomically(path, overwrite=overwrite) as file:
        shutil.copyfileobj(original, file)


@contextmanager
def writing_atomically(path: Path, *, overwrite: bool = True) -> Iterator[io.BufferedRandom]:
    """Without `overwrite`, an existing file stays and FileExistsError is raised."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    try:
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            draft.replace(path)
        else:
            _move_unless_taken(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _move_unless_taken(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        with exclusively(path.with_name(f".{path.name}")):
            refuse_existing(path)
            draft.replace(path)


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))


def drafts(folder: Path) -> list[Path]:
    """The files that are being written, and what a killed writer left."""
    return list(folder.glob(".*.draft"))


class Holder(NamedTuple):
    """Of a lock."""

    host: str
    pid: str
    slurm_job: str

    def __str__(self) -> str:
        job = f" (SLURM job {self.slurm_job})" if self.slurm_job else ""
        return f"process {self.pid} on {self.host}{job}"


class Lock(io.FileIO):
    """Held until it is closed."""

    ticket: Path | None = None

    def close(self) -> None:
        if self.ticket:
            _give_up(self.ticket)
        super().close()


def lock(path: Path, *, wait: bool) -> Lock | None:
    """None if, without `wait`, another process has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = Lock(path, "ab")
    if _flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)):
        file.ticket = _take_ticket(path, wait)
    if not file.ticket:
        file.close()
        return None
    return file


@contextmanager
def exclusively(name: Path) -> Iterator[None]:
    """A lock for a moment, which leaves no file behind."""
    ticket = _take_ticket(name, wait=True)
    assert ticket
    try:
        yield
    finally:
        _give_up(ticket)


def is_locked(path: Path) -> bool:
    try:
        with io.FileIO(path) as file:
            return not _flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB) or bool(holder(path))
    except FileNotFoundError:
        return False


def holder(path: Path, besides: Path | None = None) -> Holder | None:
    """It clears away the tickets of this host's dead, and for a new ticket also lapsed ones."""
    for ticket in path.parent.glob(f"{glob.escape(path.name)}@*@*@*@*"):
        owner = Holder(*ticket.name.split("@")[-4:-1])
        with suppress(OSError):
            if owner.host == platform.node() and not _is_alive(int(owner.pid)):
                ticket.unlink()
            elif ticket == besides:
                continue
            elif _renewed(ticket) > _now(besides) - TICKET_LASTS_S:
                return owner
            elif besides:
                ticket.unlink()
    return None


def _flock(file: io.FileIO, operation: int) -> bool:
    """False if another process is in the way."""
    try:
        fcntl.flock(file, operation)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    return True


def _take_ticket(path: Path, wait: bool) -> Path | None:
    """Each puts its own down before it looks for others, so of two at least one steps back."""
    owner = Holder(platform.node(), str(os.getpid()), os.environ.get("SLURM_JOB_ID", ""))
    ticket = path.with_name("@".join([path.name, *owner, secrets.token_hex(4)]))
    while True:
        ticket.touch()
        if not holder(path, besides=ticket):
            _tickets_of(os.getpid()).add(ticket := ticket.absolute())
            return ticket
        ticket.unlink()
        if not wait:
            return None
        # Not `random`, whose state belongs to the run.
        time.sleep(secrets.randbelow(500) / 1000)


def _give_up(ticket: Path) -> None:
    # A fork inherits its parent's locks, but must leave them standing.
    if ticket.name.split("@")[-3] == str(os.getpid()):
        _tickets_of(os.getpid()).discard(ticket)
        with suppress(OSError):
            ticket.unlink()


@functools.cache
def _tickets_of(pid: int) -> set[Path]:
    """Those of this process, which a thread keeps renewing."""
    tickets: set[Path] = set()

    def renew() -> None:
        while not threading.Event().wait(RENEW_EVERY_S):
            for ticket in list(tickets):
                with suppress(OSError):
                    os.utime(ticket)

    threading.Thread(target=renew, daemon=True).start()
    return tickets


def _renewed(ticket: Path) -> float:
    # Opening a file makes NFS ask the server, where `stat` may answer from its cache.
    with ticket.open("rb") as file:
        return os.fstat(file.fileno()).st_mtime


def _now(new_ticket: Path | None) -> float:
    """By the file server's clock where that is at hand, as a node's may be off."""
    return _renewed(new_ticket) if new_ticket else time.time()


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def stamp(file: Path) -> tuple[str, int, int, int]:
    """Changes whenever the content does, also if a copy keeps an older file's time."""
    stat = file.stat()
    return str(file.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def last_lines(path: Path | None, count: int = 15) -> str:
    if path is None or not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 8192))
        return "\n".join(file.read().decode(errors="replace").splitlines()[-count:])
