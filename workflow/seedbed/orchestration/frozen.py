"""What one call of Snakemake hands to its jobs: the frozen plan, and the stamp of the reports."""

import hashlib
import json
import time
from collections.abc import Iterator
from pathlib import Path

from seedbed.files import write_atomically
from seedbed.planning.plan import Plan
from seedbed.runs.paths import metrics_paths
from seedbed.runs.provenance import installed_version
from seedbed.study.fingerprint import fingerprint_own
from seedbed.study.grid import Grid
from seedbed.study.pack import PlannedPack

PLANS = Path(".snakemake/seedbed/plans")
KEEP_PLANS_S = 90 * 24 * 3600
_NOT_IN_REPORTS = {"seeds_per_job", "checkpoint_every", "resources", "profile"}


def plan_path(token: str) -> Path:
    return PLANS / f"{token}.json"


def write_plan(plan: Plan, token: str) -> None:
    for old in PLANS.glob("*.json"):
        if old.exists() and old.stat().st_mtime < time.time() - KEEP_PLANS_S:
            old.unlink(missing_ok=True)
    packs = {pack.name: pack.model_dump(mode="json") for pack in plan.packs}
    content = {"grid": plan.grid.model_dump(mode="json"), "packs": packs}
    write_atomically(plan_path(token), json.dumps(content))


def read_pack(plan: Path, name: str) -> PlannedPack:
    return PlannedPack.model_validate(json.loads(plan.read_bytes())["packs"][name])


def read_grid(plan_or_stamp: Path) -> Grid:
    return Grid.model_validate(json.loads(plan_or_stamp.read_bytes())["grid"])


def write_stamp(grid: Grid, path: Path) -> None:
    content = {"inputs": _inputs_digest(grid), "grid": grid.model_dump(mode="json")}
    write_atomically(path, json.dumps(content))


def is_current(grid: Grid, stamp: Path) -> bool:
    try:
        return bool(json.loads(stamp.read_bytes())["inputs"] == _inputs_digest(grid))
    except (OSError, ValueError, KeyError):
        return False


def _inputs_digest(grid: Grid) -> str:
    """Of all that the reports depend on: settings, runs, imports, and the code that draws them."""
    settings = grid.model_dump_json(exclude={"study": _NOT_IN_REPORTS, "cells": True})
    cells = [(cell.label, cell.env, cell.spec and cell.spec.digest) for cell in grid.cells]
    code = fingerprint_own(".")
    versions = [installed_version(name) for name in ("torch", "numpy", "gymnasium", "matplotlib")]
    digest = hashlib.sha256(repr([settings, cells, code, versions]).encode())
    for path in _input_files(grid):
        stat = path.stat() if path.exists() else None
        digest.update(repr([str(path), stat and (stat.st_size, stat.st_mtime_ns)]).encode())
    return digest.hexdigest()


def _input_files(grid: Grid) -> Iterator[Path]:
    for spec in grid.specs:
        yield from metrics_paths(grid.results, spec, grid.study.seeds).values()
    for variant in grid.variants:
        if variant.imports:
            from seedbed.external.imports import matches
            from seedbed.external.readers import files_under

            for path, _, _ in matches(variant.imports):
                yield from files_under(path)
