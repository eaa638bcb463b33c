"""What the three profilers' tables share."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tabulate import tabulate

from seedbed.perf.side_runs.site import PACKAGE
from seedbed.study.spec import folder_name

MAX_SIDE_BY_SIDE = 8


def short_path(file: str) -> str:
    """Relative to the nearest folder that it could be imported from."""
    path, roots = Path(file), (Path.cwd(), PACKAGE.parent, *map(Path, sys.path))
    inside = (str(path.relative_to(root)) for root in roots if path.is_relative_to(root))
    return min(inside, key=len, default=file)


def busiest(seconds: Mapping[str, float], by_process: bool) -> list[str]:
    """The processes that get a column of their own."""
    chosen = sorted(seconds, key=lambda name: -seconds[name])[:MAX_SIDE_BY_SIDE]
    return [name for name in seconds if by_process and name in chosen]


def file_of(folder: Path, process: str, suffix: str) -> Path:
    (folder / "processes").mkdir(exist_ok=True)
    return folder / "processes" / f"{folder_name(process)}{suffix}"


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Numbers to the right, and the last column as it is."""
    sides = [*["right"] * (len(rows[0]) - 1), "left"]
    table: str = tabulate(
        rows, tablefmt="plain", colalign=sides, disable_numparse=True, preserve_whitespace=True
    )
    return table
