"""The runs in someone else's archive or folder. No name in it decides where anything is written."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from seedbed.errors import SeedbedError

_RUN_FILE = re.compile(
    r"(?P<run>(?:.*/)?(?P<place>[^/]+/[^/]+/[0-9a-f]{16}/seed-[0-9]+))"
    r"/(?P<name>metrics\.json|policy(?:-[0-9]+)?\.pt|state\.bin|evaluations/[0-9a-f]{16}\.json)"
)
_LEAVES_FOLDER = re.compile(r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)")


@dataclass
class Member:
    path: Path | zipfile.Path
    size: int


@dataclass
class IncomingRun:
    place: str
    """Its folder beneath `runs/`."""
    files: dict[str, Member] = field(default_factory=dict)


@dataclass
class Incoming:
    runs: list[IncomingRun]
    has_accepted_edits: bool


@contextmanager
def opened(source: Path) -> Iterator[Incoming]:
    if source.is_dir():
        yield _sorted(source, dict(_in_folder(source)))
        return
    try:
        archive = zipfile.ZipFile(source)
    except OSError as error:
        raise SeedbedError(f"cannot read {source}: {error.strerror}") from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise SeedbedError(f"{source} is neither a folder nor a whole zip file") from None
    with archive:
        for name in filter(_LEAVES_FOLDER.search, archive.namelist()):
            raise SeedbedError(
                f"{source} has the entry {name!r}, which points outside the archive. "
                "Seedbed writes no such archives, so nothing of it was merged."
            )
        sizes = {x.filename: x.file_size for x in archive.infolist()}
        members = {x: Member(zipfile.Path(archive, x), size) for x, size in sizes.items()}
        yield _sorted(source, members)


def _in_folder(source: Path) -> Iterator[tuple[str, Member]]:
    """It may be a study's folder, the one around that, its results/, or any folder in its runs/."""
    near = [source / "results/runs", source / "runs", *sorted(source.glob("*/results/runs"))]
    for runs in [folder for folder in near if folder.is_dir()] or [source.resolve()]:
        for path in [*sorted(runs.rglob("*")), runs.parent / "accepted/edits.json"]:
            if path.is_file():
                yield path.as_posix(), Member(path, path.stat().st_size)


def _sorted(source: Path, members: dict[str, Member]) -> Incoming:
    found: dict[tuple[str, str], dict[str, Member]] = defaultdict(dict)
    for name, member in members.items():
        if match := _RUN_FILE.fullmatch(name):
            found[match["run"], match["place"]][match["name"]] = member
    # A study's imports may hold runs too, which are not its own.
    own = {
        key: files
        for key, files in found.items()
        if f"/{key[0]}".endswith(f"/results/runs/{key[1]}")
    }
    runs = [
        IncomingRun(place, files)
        for (_, place), files in (own or found).items()
        if "metrics.json" in files
    ]
    if not runs:
        raise SeedbedError(f"{source} holds no finished run, as in results/runs/.../seed-1/")
    return Incoming(runs, any(name.endswith("accepted/edits.json") for name in members))
