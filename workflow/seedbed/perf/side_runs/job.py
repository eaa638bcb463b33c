"""What runs inside a side run's own process.

`seedbed compare` calls this in other revisions of Seedbed, so these must stay as they are: the
jobs `resolve` and `trial` of entry.py, the keys `pack`, `pack.seeds` and `code`, and the
folders of the runs.
"""

import json
from pathlib import Path
from typing import Any

from seedbed.planning.packing import Capacity, make_packs
from seedbed.runs.store import Run
from seedbed.study.grid import Cell, Grid
from seedbed.study.pack import PlannedPack


def pack_of(content: dict[str, Any], seeds: list[int]) -> PlannedPack:
    """The job that trains these seeds of a study with one cell."""
    from seedbed.planning.resolving import resolve
    from seedbed.study.loading import validated
    from seedbed.study.model import Study

    grid = resolve(validated(Study, content))
    pack = side_pack(grid, grid.cells[0], seeds)
    pack.preflight = False
    return pack


def side_pack(grid: Grid, cell: Cell, seeds: list[int]) -> PlannedPack:
    assert cell.spec
    # Side runs join no stored cell. A learner starts afresh, but a script may need its parent.
    parent = cell.spec.start_from if cell.spec.command else None
    spec = cell.spec.replace(code=cell.spec.code_in_use, edited_code=None, start_from=parent)
    study = grid.study.model_copy(update={"seeds_per_job": len(seeds)})
    [pack] = make_packs(
        [(cell, spec, seeds)], grid.model_copy(update={"study": study}), Capacity(1)
    )
    return pack.model_copy(update={"kept_policies": []})


def resolve(study: Path, output: Path) -> None:
    """Writes the pack, and the files of the user's own code."""
    from seedbed.study.fingerprint import code_file

    pack = pack_of(json.loads(study.read_bytes()), [1])
    code = [str(code_file(name)) for name in pack.spec.code]
    output.write_text(json.dumps({"pack": pack.model_dump(mode="json"), "code": code}))


def train(frozen_pack: Path, folder: Path) -> None:
    from seedbed.jobs.train import train_pack

    pack = PlannedPack.model_validate_json(frozen_pack.read_bytes())
    runs = [Run(pack.spec, seed, folder / "cell" / f"seed-{seed}") for seed in pack.seeds]
    train_pack(pack, None, runs)
