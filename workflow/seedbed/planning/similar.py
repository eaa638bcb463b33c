"""Why a cell would be trained although similar runs are stored."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from seedbed.errors import first_lines, listed
from seedbed.runs.accepted import edited_files
from seedbed.runs.paths import cell_folder, finished_runs
from seedbed.runs.store import spec_of
from seedbed.study.grid import Cell, Grid
from seedbed.study.spec import Spec
from seedbed.study.values import canonical

MAX_DIFFERENCES = 6
"""A stored cell that differs in more settings than this is another experiment."""
MAX_REASONS = 10
MAX_VALUE_LENGTH = 100
CODE = "code"

Missing = Sequence[tuple[Cell, Spec, list[int]]]


@dataclass
class StoredCell:
    spec: Spec
    runs: dict[int, Path]
    """Each finished seed's `metrics.json`."""

    @cached_property
    def last_stored(self) -> float:
        return max(path.stat().st_mtime for path in self.runs.values())


def with_neighbours(grid: Grid, missing: Missing) -> Iterator[tuple[Missing, list[StoredCell]]]:
    """For each algorithm and env: its cells with missing seeds, and the stored ones not in use."""
    by_folder = defaultdict(list)
    for cell, spec, seeds in missing:
        if spec.edited_code is None:
            by_folder[cell_folder(grid.results, spec).parent].append((cell, spec, seeds))
    used = {spec.digest for spec in grid.specs} if by_folder else set()
    for folder, cells in by_folder.items():
        others = (other for other in sorted(folder.glob("*")) if other.name not in used)
        if stored := [StoredCell(own, finished_runs(x)) for x in others if (own := spec_of(x))]:
            yield cells, stored


def explain(grid: Grid, missing: Missing) -> list[str]:
    """A line for each reason."""
    reasons = defaultdict(list)
    for cells, stored in with_neighbours(grid, missing):
        for cell, reason in _nearest(cells, stored):
            reasons[reason].append(f"{cell.label} on {cell.env}")
    lines = [
        f"{listed(cells, 3)} would be trained although similar runs are stored: {reason}"
        for reason, cells in sorted(reasons.items(), key=lambda item: -len(item[1]))
    ]
    return first_lines(lines, MAX_REASONS)


def _nearest(cells: Missing, stored: list[StoredCell]) -> Iterator[tuple[Cell, str]]:
    """A sweep may have thousands of cells on both sides, so settings are compared as numbers."""
    import numpy as np  # here, as every job imports the plan

    stored = sorted(stored, key=lambda other: -other.last_stored)
    specs = [*(other.spec for other in stored), *(spec for _, spec, _ in cells)]
    settings = list(map(_settings, specs))
    names = [CODE, *sorted(set().union(*settings) - {CODE})]
    table = np.array([_numbered([own.get(name) for own in settings]) for name in names], np.int32)
    varying = [row for row in table[1:] if row.any()]
    holding: dict[tuple[int, ...], Any] = {}
    for index, (cell, spec, seeds) in enumerate(cells, len(stored)):
        if (key := tuple(seeds)) not in holding:
            holding[key] = np.array([not x.runs.keys().isdisjoint(seeds) for x in stored])
        # An edit counts half, so that runs which `seedbed accept` can bring back come first.
        distance = np.float32(0.5) * (table[0, : len(stored)] != table[0, index])
        for row in varying:
            distance += row[: len(stored)] != row[index]
        distance[~holding[key]] = np.inf
        best = int(distance.argmin())
        if distance[best] <= MAX_DIFFERENCES and _is_same_program(spec, specs[best]):
            yield cell, _reason(spec, specs[best], settings[index], settings[best])


def _numbered(values: list[Any]) -> list[int]:
    """Equal values get the same number, and the first gets 0."""
    numbers: dict[Any, int] = {}
    if values.count(values[0]) == len(values):
        return [0] * len(values)
    keys = (_text(value) if isinstance(value, list | dict) else value for value in values)
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _is_same_program(spec: Spec, other: Spec) -> bool:
    """All commands are stored in one folder."""
    return spec.command == other.command or bool(spec.code.keys() & other.code.keys())


def _settings(spec: Spec) -> dict[str, Any]:
    """By their names in a study, such as `params.gamma`."""
    flat: dict[str, Any] = {CODE: spec.code}
    for name, value in spec.model_dump(
        mode="json", exclude={CODE, "edited_code", "start_from"}
    ).items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        for key, part in parts:
            if part is not None:
                flat[f"{name}.{key}" if key else name] = part
    if parent := spec.start_from:
        flat |= {"its parent's digest": parent.spec.digest, "start_from.carry": parent.carry}
    return flat


def _text(value: Any) -> str:
    text = json.dumps(canonical(value), sort_keys=True, ensure_ascii=False)
    return "unset" if value is None else text


def _reason(spec: Spec, stored: Spec, now: Mapping[str, Any], then: Mapping[str, Any]) -> str:
    parts = [
        "{} is {} (stored: {})".format(name, *_short(_text(now.get(name)), _text(then.get(name))))
        for name in sorted({*now, *then} - {CODE})
        if now.get(name) != then.get(name)
    ]
    if spec.code == stored.code:
        return f"{'; '.join(parts) or 'the type of a setting differs'}."
    edit = f"the code of {edited_files(stored.code, spec.code)} differs"
    if parts:
        return "; ".join([*parts, edit]) + "."
    return f"{edit}. If that changes no result, `seedbed accept` makes them count again."


def _short(*values: str) -> Iterator[str]:
    """Long ones are cut down to where they begin to differ."""
    is_long = max(map(len, values)) > MAX_VALUE_LENGTH
    alike = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*values, strict=False))))
    start = max(0, alike - MAX_VALUE_LENGTH // 3) if is_long else 0
    for value in values:
        end = start + MAX_VALUE_LENGTH
        yield "..." * (start > 0) + value[start:end] + "..." * (len(value) > end)
