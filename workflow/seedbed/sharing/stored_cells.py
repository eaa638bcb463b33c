"""Every stored cell, whichever study it came from, described in words."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seedbed.errors import counted, listed
from seedbed.report.outputs import ReportFiles
from seedbed.runs.migrations import reported_grid
from seedbed.runs.paths import finished_runs, seed_folders
from seedbed.runs.store import spec_of
from seedbed.study.builtin import BUILTIN
from seedbed.study.grid import Grid
from seedbed.study.model import UNKNOWN_STEPS, Evaluation
from seedbed.study.pack import stretches
from seedbed.study.spec import ENV_FIELDS, Spec, digest_of
from seedbed.study.values import as_text

DIGEST = "[0-9a-f]" * 16


@dataclass
class CellFolder:
    path: Path
    spec: Spec | None
    """None until one of its runs is finished."""
    runs: dict[int, Path]
    words: str = ""

    @property
    def finished(self) -> list[int]:
        return list(finished_runs(self.path))


def stored_cells(results: Path) -> list[CellFolder]:
    cells, alike = [], defaultdict(list)
    for path in sorted((results / "runs").glob(f"*/*/{DIGEST}")):
        if runs := seed_folders(path):
            cells.append(cell := CellFolder(path, spec_of(path), runs))
            alike[path.parent].append(cell)
    for neighbours in alike.values():
        _describe(neighbours)
    return cells


def _describe(neighbours: list[CellFolder]) -> None:
    """With the settings that are not the defaults, or that tell it from one of its neighbours."""
    settings = {cell.path: _settings(cell.spec) for cell in neighbours if cell.spec}
    for cell in neighbours:
        if (spec := cell.spec) is None:
            cell.words = f"{cell.path.parts[-3]} on {cell.path.parts[-2]}, no readable run"
            continue
        usual, own = _defaults(spec), settings[cell.path]
        shown = [
            f"{name} {as_text(value)}"
            for name, value in own.items()
            if (name in usual and value not in usual[name])
            or (name not in usual and name not in ("code", "backend", "reads"))
            or any(other.get(name) != value for other in settings.values())
        ]
        steps = [] if spec.steps == UNKNOWN_STEPS else [counted(spec.steps, "step")]
        name = f"`{' '.join(spec.command)}`" if spec.command else spec.algorithm
        cell.words = ", ".join([f"{name} on {spec.env}", *steps, *shown])


def _settings(spec: Spec) -> dict[str, Any]:
    further = {*ENV_FIELDS, "revision", "device", "action_mask", "conda", "reads"} - {"env"}
    found = spec.params | spec.model_dump(mode="json", include=further, exclude_defaults=True)
    if parent := spec.start_from:
        found["start_from"] = f"{parent.spec.digest} with {parent.carry}"
    if spec.evaluation:
        found |= {f"evaluation.{name}": value for name, value in spec.evaluation}
    if code := spec.code | spec.reads_code:
        # As `seedbed accept --from` names it.
        found["code"] = digest_of(code)[:8]
    return found


def _defaults(spec: Spec) -> dict[str, list[Any]]:
    usual = {f"evaluation.{name}": [value] for name, value in Evaluation()}
    if model := BUILTIN.get(spec.algorithm):
        for name, field in model.model_fields.items():
            by_env = (model.continuous_defaults, model.image_defaults)
            usual[name] = [field.default, *(each[name] for each in by_env if name in each)]
    return usual


def reported_studies(results: Path) -> Iterator[tuple[str, Grid]]:
    """Each report's name, and the grid that it was last built from."""
    for folder in sorted((results / "reports").glob("*")):
        report = ReportFiles(folder)
        for path in (report.stamp, report.analysis):
            try:
                grid = reported_grid(json.loads(path.read_bytes())["grid"])
            except (OSError, ValueError, KeyError):
                continue
            yield folder.name, grid
            break


def size_of(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(folder, name).lstat().st_size
    return total


def size_text(size: float) -> str:
    for unit in ("kB", "MB", "GB"):
        if (size := size / 1000) < 999.5 or unit == "GB":
            break
    return f"{size:,.1f} {unit}" if size < 10 else f"{size:,.0f} {unit}"


def seeds_text(seeds: Collection[int]) -> str:
    """`seeds 1-3, 7`."""
    return f"{'seed' if len(seeds) == 1 else 'seeds'} {listed(stretches(sorted(seeds)), 20)}"
