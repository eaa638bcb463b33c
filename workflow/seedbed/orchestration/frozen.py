"""What one call of Snakemake hands to its jobs: its plan, frozen in a file."""

import json
import time
from pathlib import Path

from seedbed.files import write_atomically
from seedbed.planning.plan import Plan
from seedbed.study.grid import Grid
from seedbed.study.pack import PlannedPack

PLANS = Path(".snakemake/seedbed/plans")
KEEP_PLANS_S = 90 * 24 * 3600


def plan_path(call: str) -> Path:
    return PLANS / f"{call}.json"


def write_plan(plan: Plan, call: str) -> None:
    for old in PLANS.glob("*.json"):
        if old.exists() and old.stat().st_mtime < time.time() - KEEP_PLANS_S:
            old.unlink(missing_ok=True)
    content = {"grid": plan.grid.model_dump(mode="json")}
    for job, packs in (("train", plan.packs), ("evaluate", plan.evaluation_packs)):
        content[job] = {pack.name: pack.model_dump(mode="json") for pack in packs}
    write_atomically(plan_path(call), json.dumps(content))


def read_plan(path: Path) -> Plan:
    content = json.loads(path.read_bytes())
    training, evaluating = (
        [PlannedPack.model_validate(pack) for pack in content[job].values()]
        for job in ("train", "evaluate")
    )
    return Plan(Grid.model_validate(content["grid"]), training, evaluating)


def read_pack(plan: Path, job: str, name: str) -> PlannedPack:
    return PlannedPack.model_validate(json.loads(plan.read_bytes())[job][name])


def read_grid(plan_or_stamp: Path) -> Grid:
    return Grid.model_validate(json.loads(plan_or_stamp.read_bytes())["grid"])
