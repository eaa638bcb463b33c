"""Every stored cell, whichever study it came from, described in words."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, counted, listed
from seedbed.report.outputs import ReportFiles
from seedbed.runs.migrations import reported_grid
from seedbed.runs.paths import METRICS_FILE, seed_folders
from seedbed.runs.store import read_spec
from seedbed.study.builtin import BUILTIN
from seedbed.study.grid import Grid
from seedbed.study.model import UNKNOWN_STEPS, Evaluation
from seedbed.study.spec import Spec, digest_of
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
        return [seed for seed, run in self.runs.items() if (run / METRICS_FILE).exists()]


def stored_cells(results: Path) -> list[CellFolder]:
    cells, alike = [], defaultdict(list)
    for path in sorted((results / "runs").glob(f"*/*/{DIGEST}")):
        if runs := seed_folders(path):
            cells.append(cell := CellFolder(path, _spec_of(path, runs.values()), runs))
            alike[path.parent].append(cell)
    for neighbours in alike.values():
        _describe(neighbours)
    return cells


def _spec_of(cell: Path, runs: Iterable[Path]) -> Spec | None:
    for run in runs:
        with suppress(SeedbedError):
            if (spec := read_spec(run / METRICS_FILE)).digest == cell.name:
                return spec
    return None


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
    further = {
        "revision",
        "kwargs",
        "wrappers",
        "device",
        "backend",
        "action_mask",
        "conda",
        "reads",
    }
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


def seeds_text(seeds: Iterable[int]) -> str:
    """`seeds 1-3, 7`."""
    stretches: list[list[int]] = []
    for seed in (seeds := sorted(seeds)):
        if stretches and stretches[-1][-1] == seed - 1:
            stretches[-1].append(seed)
        else:
            stretches.append([seed])
    texts = (f"{x[0]}-{x[-1]}" if len(x) > 1 else str(x[0]) for x in stretches)
    return f"{'seed' if len(seeds) == 1 else 'seeds'} {listed(texts, 20)}"
