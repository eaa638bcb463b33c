"""Telling whether a report is current, which Snakemake cannot: no stored run is a rule's input."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.files import write_atomically
from seedbed.imports.paths import imported_files
from seedbed.runs.paths import EVALUATIONS_FOLDER, metrics_paths, run_folder
from seedbed.runs.provenance import installed_version
from seedbed.study.grid import Grid
from seedbed.study.own_code import text_fingerprint

_NOT_IN_REPORTS = {"seeds_per_job", "checkpoint_every", "resources", "profile"}
_IMPORTS_STAMP = ".imports"


def write_stamp(grid: Grid, stamp: Path) -> None:
    content = {"inputs": _inputs_digest(grid), "grid": grid.model_dump(mode="json")}
    write_atomically(stamp, json.dumps(content))


def stamp_imports(grid: Grid, stamp: Path) -> None:
    """Just before they are read, since a rule may have made them after the stamp was written."""
    write_atomically(stamp.with_name(_IMPORTS_STAMP), _files_digest(_imported_files(grid)))


def is_current(grid: Grid, stamp: Path) -> bool:
    try:
        if json.loads(stamp.read_bytes())["inputs"] != _inputs_digest(grid):
            return False
        return stamp.with_name(_IMPORTS_STAMP).read_text() == _files_digest(_imported_files(grid))
    except (OSError, ValueError, KeyError):
        return False


def _inputs_digest(grid: Grid) -> str:
    """Of the settings, the runs, and the code that draws them."""
    left_out: Any = {"study": _NOT_IN_REPORTS, "cells": True, "searches": True, "notices": True}
    # The order of the notices depends on the rounds that led here.
    settings = [grid.model_dump_json(exclude=left_out), sorted(grid.notices)]
    cells = [(x.label, x.env, x.spec and x.spec.digest, x.evaluations) for x in grid.cells]
    settings += [repr(trial.runs) for search in grid.searches for trial in search.trials]
    versions = [installed_version(name) for name in ("torch", "numpy", "gymnasium", "matplotlib")]
    runs = (metrics_paths(grid.results, x.spec, x.seeds) for x in grid.cells if x.spec)
    stored = _files_digest(path for paths in runs for path in paths.values())
    content = [settings, cells, text_fingerprint("."), versions, stored, _evaluations_digest(grid)]
    return hashlib.sha256(repr(content).encode()).hexdigest()


def _evaluations_digest(grid: Grid) -> str:
    cells = (cell for cell in grid.cells if cell.evaluations)
    runs = (run_folder(grid.results, x.spec, seed) for x in cells if x.spec for seed in x.seeds)
    return _files_digest(
        x for run in runs for x in sorted(run.glob(f"{EVALUATIONS_FOLDER}/*.json"))
    )


def _files_digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            stat = path.stat()
            digest.update(repr([str(path), stat.st_size, stat.st_mtime_ns]).encode())
    return digest.hexdigest()


def _imported_files(grid: Grid) -> Iterator[Path]:
    for variant in grid.variants:
        if variant.imports:
            with contextlib.suppress(SeedbedError):
                yield from imported_files(variant.imports)
