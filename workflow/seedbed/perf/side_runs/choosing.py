"""Picking a cell from a study, and cutting the study down to it."""

import time
from itertools import count, islice
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.study.grid import Cell, Grid
from seedbed.study.model import Study
from seedbed.study.spec import folder_name


def choose_cell(grid: Grid, label: str, env: str | None) -> Cell:
    """`env` may be left out if the algorithm runs on only one."""
    variants = {variant.label: variant for variant in grid.variants}
    if label not in variants:
        raise SeedbedError(f"the study has no algorithm '{label}'. {suggest(label, variants)}")
    if variants[label].imports:
        raise SeedbedError(f"{label} is imported from files, so there is nothing to run")
    cells = {cell.env: cell for cell in grid.cells if cell.label == label}
    if env is None:
        usable = [name for name, cell in cells.items() if cell.spec] or list(cells)[:1]
        if len(usable) > 1:
            raise SeedbedError(f"{label} runs on {listed(usable)}; choose one with --env")
        env = usable[0]
    if env not in cells:
        raise SeedbedError(f"the study has no env '{env}'. {suggest(env, cells)}")
    if cells[env].spec is None:
        raise SeedbedError(f"{label} is not applicable to {env}")
    return cells[env]


def choose_cells(grid: Grid, label: str | None, env: str | None) -> list[Cell]:
    """None stands for each. A sweep's name stands for all its variants."""
    runnable = [cell for cell in grid.cells if cell.spec]
    if not runnable:
        raise SeedbedError("all algorithms are imported from files, so there is nothing to run")
    labels = [x.label for x in grid.variants if label in (None, x.label, x.entry) and not x.imports]
    cells = [cell for cell in runnable if cell.label in labels and env in (None, cell.env)]
    # Where nothing matches, this says why.
    return cells or [choose_cell(grid, labels[0] if labels else label or "", env)]


def study_of(grid: Grid, cell: Cell, steps: int | None) -> dict[str, Any]:
    """A study of this cell alone. It is left unresolved, so each revision uses its own defaults."""
    assert cell.spec
    variant = next(variant for variant in grid.variants if variant.label == cell.label)
    kept = {"score", "evaluation", "checkpoint_every", "device", "backend", "resources", "params"}
    study = grid.study.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    env, entry = study["envs"][cell.env], study["algorithms"][variant.entry]
    # Only training is timed, and an older revision may not know these keys.
    for key in ("metrics", "evaluate_on", "scored_by", "references"):
        env.pop(key, None)
    for level in (study, env):
        # The others are meant for other algorithms, and would now be refused as stray.
        level["params"] = {
            k: v for k, v in level.get("params", {}).items() if k in cell.spec.params
        }
    on_env = entry.get("envs", {}).get(cell.env, {})
    by_suite = grid.suite.built_in_params.keys() & cell.spec.params.keys() if grid.suite else []
    on_env["params"] = on_env.get("params", {}) | variant.swept | cell.tuned
    on_env["params"] |= {name: cell.spec.params[name] for name in by_suite}
    if entry.pop("start_from", None):
        if cell.spec.command:
            raise SeedbedError(f"{cell.label} needs its parent's files. Time that one instead.")
        on_env["params"], entry["wrappers"] = cell.spec.params, [*map(dict, cell.wrappers)]
    for level in (env, entry, on_env):
        level.pop("keep_policies", None)
    entry.pop("only_on", None)
    on_env["steps"] = steps or cell.spec.steps
    entry |= {"sweep": {}, "envs": {cell.env: on_env}}
    entry.pop("tune", None)
    return {key: value for key, value in study.items() if key in kept} | {
        "seeds": 1,
        "retrain_outdated": True,
        "envs": {cell.env: env},
        "algorithms": {variant.entry: entry},
    }


def first_seeds(study: Study, number: int) -> list[int]:
    """The study's own, and then the lowest that it does not use."""
    others = (seed for seed in count(1) if seed not in study.seeds)
    return [*study.seeds[:number], *islice(others, max(0, number - len(study.seeds)))]


def dated_name(*parts: str) -> str:
    return ".".join([time.strftime("%Y%m%d-%H%M%S"), *map(folder_name, parts)])


def make_empty(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SeedbedError(f"cannot make the folder {folder}: {error.strerror}") from None
    if any(folder.iterdir()):
        raise SeedbedError(f"{folder} is not empty; remove it, or name another with --output")
