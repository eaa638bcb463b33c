"""What one call of Snakemake hands to its jobs: its plan and those of later rounds, in files."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from seedbed.files import is_locked, write_atomically
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import Plan
from seedbed.study.grid import Grid
from seedbed.study.pack import PlannedPack

PLANS = Path(".snakemake/seedbed/plans")
KEEP_PLANS_S = 90 * 24 * 3600
JOBS = ("train", "evaluate")

Packs = dict[str, list[PlannedPack]]
"""For each of `JOBS`."""


def plan_path(call: str) -> Path:
    return PLANS / f"{call}.json"


def rounds_folder(results: Path, call: str) -> Path:
    """It holds a folder for each chain, with its rounds' packs and its part of the grid."""
    return results / ".jobs" / call / ".rounds"


def _packs_as_json(plan: Plan) -> dict[str, Any]:
    return {
        job: {pack.name: pack.model_dump(mode="json") for pack in packs}
        for job, packs in zip(JOBS, (plan.packs, plan.evaluation_packs), strict=True)
    }


def write_plan(plan: Plan, call: str) -> None:
    for old in PLANS.glob("*.json"):
        if old.exists() and old.stat().st_mtime < time.time() - KEEP_PLANS_S:
            old.unlink(missing_ok=True)
    content = {"grid": plan.grid.model_dump(mode="json"), "capacity": asdict(plan.capacity)}
    write_atomically(plan_path(call), json.dumps(content | _packs_as_json(plan)))


def write_round(plan: Plan, path: Path) -> None:
    """`plan` is of one chain's part of the grid."""
    write_atomically(path.with_name("grid.json"), plan.grid.model_dump_json())
    write_atomically(path, json.dumps(_packs_as_json(plan)))


def _packs_in(content: dict[str, Any]) -> Packs:
    return {job: list(map(PlannedPack.model_validate, content[job].values())) for job in JOBS}


def read_round(path: Path) -> Packs:
    return _packs_in(json.loads(path.read_bytes()))


def round_files(results: Path, call: str, chain: str = "*") -> list[Path]:
    return sorted(rounds_folder(results, call).glob(f"{chain}/round-*.json"))


def read_plan(path: Path) -> Plan:
    content = json.loads(path.read_bytes())
    packs, capacity = _packs_in(content), Capacity(**content["capacity"])
    return Plan(Grid.model_validate(content["grid"]), capacity, packs["train"], packs["evaluate"])


def read_pack(plan: Path, job: str, name: str) -> PlannedPack:
    content = json.loads(plan.read_bytes())
    packs = content[job]
    if name not in packs:
        for path in round_files(Path(content["grid"]["results"]), plan.stem):
            packs |= json.loads(path.read_bytes())[job]
    return PlannedPack.model_validate(packs[name])


def read_grid(plan_or_stamp: Path) -> Grid:
    return Grid.model_validate(json.loads(plan_or_stamp.read_bytes())["grid"])


def latest_grid(grid: Grid, call: str, chain: str = "*") -> Grid:
    """The plan's grid, as this call's rounds have advanced it."""
    paths = sorted(rounds_folder(grid.results, call).glob(f"{chain}/grid.json"))
    parts = [Grid.model_validate_json(path.read_bytes()) for path in paths]
    cells = {(cell.label, cell.env): cell for part in [grid, *parts] for cell in part.cells}
    searches = {(x.label, *x.envs): x for part in [grid, *parts] for x in part.searches}
    notices = dict.fromkeys(notice for part in [grid, *parts] for notice in part.notices)
    changes = {"cells": [*cells.values()], "searches": [*searches.values()], "notices": [*notices]}
    return grid.model_copy(update=changes)


def lock_path(results: Path, call: str) -> Path:
    """A call holds it for as long as it runs."""
    return results / ".jobs" / call / ".lock"


def running_grids(results: Path) -> list[Grid]:
    calls = (x.stem for x in PLANS.glob("*.json") if is_locked(lock_path(results, x.stem)))
    return [latest_grid(read_grid(plan_path(call)), call) for call in calls]
