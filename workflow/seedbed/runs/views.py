"""A run's files under a study's own names, in `results/studies/`.

They are copies. Snakemake takes a link's age from its target, so going back to an older run would
leave what was made from the newer one looking current.
"""

import os
from pathlib import Path
from typing import IO, cast

from seedbed import files
from seedbed.errors import SeedbedError
from seedbed.runs.paths import METRICS_FILE, POLICY_FILE, kept_files

SOURCE = ".source"
"""Holds the path from a view's folder to its run's."""


def source_of(view: Path) -> Path | None:
    """The folder of the run that a folder shows, or None if it is no view."""
    try:
        relative = (view / SOURCE).read_text(encoding="utf-8")
    except FileNotFoundError:
        return None
    return Path(os.path.normpath(view / relative))


def is_current(stored: Path, copy: Path) -> bool:
    if source_of(copy.parent) != stored.parent or not (copy.exists() and stored.exists()):
        return False
    # A run that was deleted and trained again is in the same place, but may have other bits.
    return stored.stat().st_mtime <= copy.stat().st_mtime


def show(stored: Path, copy: Path) -> None:
    if not stored.exists():
        raise SeedbedError(f"there is no {stored}: the run diverged, or cannot be played again")
    view = copy.parent
    with cast(IO[bytes], files.lock(view / SOURCE, wait=True)):
        if source_of(view) != stored.parent:
            for old in [view / METRICS_FILE, view / POLICY_FILE, *kept_files(view)]:
                old.unlink(missing_ok=True)
            (view / SOURCE).write_text(os.path.relpath(stored.parent, view), encoding="utf-8")
        files.copy_atomically(stored, copy)
