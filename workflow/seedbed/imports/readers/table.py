"""Runs from a table. The work is done in `seedbed.imports.tables`, which loads pandas."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from seedbed import log
from seedbed.errors import SeedbedError, listed
from seedbed.imports.logs import Found, it_wrote, resumed
from seedbed.imports.tables.kinds import SUFFIXES, suffix_of
from seedbed.imports.tables.names import NoValues
from seedbed.study.reads import Measure, Reads


def recognises(path: Path) -> bool:
    return any(suffix_of(path) in group for group in SUFFIXES)


def read(files: Sequence[Path], reads: Reads, measure: Measure) -> list[Found]:
    from seedbed.imports.tables.loading import load
    from seedbed.imports.tables.runs import runs_in

    errors: list[SeedbedError] = []
    for group in _candidates(files, reads):
        sheets = []
        for path in group:
            try:
                sheets.append(load(path, reads))
            except SeedbedError as error:
                errors.append(error)
        if len(sheets) == 1:
            return runs_in(sheets[0], reads, measure)
        if sheets:
            parts = [run for sheet in sheets for run in runs_in(sheet, reads, measure)]
            is_one_run = len({(part.env, part.seed) for part in parts}) == 1
            if is_one_run and (whole := resumed([part.result for part in parts])):
                return [replace(parts[0], result=whole)]
            raise SeedbedError(
                f"several tables hold returns ({listed(sheet.path.name for sheet in sheets)}); "
                "choose one with `reads.file`"
            )
        # A lesser file must not stand in for a damaged log.
        if not all(isinstance(error, NoValues) for error in errors):
            break
    raise SeedbedError(
        " ".join(map(str, errors[:3]))
        or f"it left no logs that Seedbed can read. {it_wrote(files)}"
    )


def names_seeds(files: Sequence[Path], reads: Reads) -> bool:
    """Whether the table that `read` takes gives seeds, where others' runs are just counted."""
    from seedbed.imports.tables.loading import load
    from seedbed.imports.tables.table import Table

    for path in (path for group in _candidates(files, reads) for path in group):
        with suppress(SeedbedError):
            return Table(load(path, reads), reads, "eval").seed is not None
    return False


def starts_over_after(beginning: Path, whole: Path, reads: Reads) -> bool:
    """Whether the further rows of `whole` are a run of their own, as far as their steps tell."""
    from seedbed.imports.tables.loading import load
    from seedbed.imports.tables.table import Table

    above, steps = (Table(load(path, reads), reads, "eval").steps for path in (beginning, whole))
    if above is None or steps is None:
        return False
    above, below = (x[~np.isnan(x)] for x in (above, steps[len(above) :]))
    return bool(above.size and below.size and (below[0] < above[-1] or below[0] <= above[0]))


def _candidates(files: Sequence[Path], reads: Reads) -> list[Sequence[Path]]:
    if own := [path for path in files if path.name == log.FILE_NAME]:
        return [own]
    if reads.file or reads.uses:
        return [files]
    return [[path for path in files if suffix_of(path) in group] for group in SUFFIXES]
