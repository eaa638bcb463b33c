"""`tuning.csv`, and `tuned.yaml`: the study with the chosen values and no tuning."""

import io
from copy import deepcopy
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from seedbed.report.names import Names
from seedbed.study.grid import Grid
from seedbed.study.tuning import is_number
from seedbed.study.values import as_text

COLUMNS = ["algorithm", "env", "trial", "seed", "status", "score", "chosen"]
LAST_COLUMNS = ["reason", "path"]


def trial_runs(grid: Grid) -> pd.DataFrame:
    """A parameter that has the name of another column gets `params.` in front."""
    columns = {
        name: f"params.{name}" if name in COLUMNS + LAST_COLUMNS else name
        for search in grid.searches
        for name in search.space
    }
    rows = [
        run.model_dump()
        | {"algorithm": search.label, "trial": trial.number}
        | {"chosen": as_text(trial.number == search.chosen)}
        | {columns[name]: _cell(value) for name, value in trial.values.items()}
        for search in grid.searches
        for trial in search.trials
        for run in trial.runs
    ]
    return pd.DataFrame(rows, columns=[*COLUMNS, *columns.values(), *LAST_COLUMNS], dtype=object)


def _cell(value: Any) -> Any:
    return value if is_number(value) else as_text(value)


def _refer_to_variants(report: dict[str, Any], grid: Grid, entries: dict[str, Any]) -> None:
    """In place of a sweep that has become an entry for each of its variants."""
    named = [*report.get("figures", {}).values(), *report.get("tables", {}).values()]
    for chosen in [report.get("order", []), *(x.get("algorithms", []) for x in named)]:
        labels = (x.label for name in chosen for x in grid.variants if name in (x.label, x.entry))
        chosen[:] = dict.fromkeys(labels)
    names, shown = report.get("names", {}), Names(grid)
    for variant in grid.variants:
        if variant.entry not in entries and shown(variant.label) != variant.label:
            names[variant.label] = str(shown(variant.label))
            names.pop(variant.entry, None)


def tuned_study(grid: Grid) -> str:
    content = grid.study.model_dump(mode="json", exclude_defaults=True, exclude={"name", "tuning"})
    if grid.study.sequential:
        # Readers should see the rule, even where its values are the defaults.
        content["seeds"] = grid.study.sequential.model_dump()
    elif (seeds := grid.study.seeds) == list(range(1, len(seeds) + 1)):
        content["seeds"] = len(seeds)
    entries, content["algorithms"] = content["algorithms"], {}
    for variant in grid.variants:
        entry = deepcopy(entries[variant.entry])
        if not entry.pop("tune", None):
            content["algorithms"][variant.entry] = entry
            continue
        # The variants of a sweep were tuned apart, so each needs an entry.
        if entry.pop("sweep", None):
            entry["params"] = entry.get("params", {}) | variant.swept
            entry |= {} if "command" in entry else {"uses": entry.get("uses", variant.entry)}
        for cell in grid.cells:
            if cell.label == variant.label and cell.tuned:
                on_env = entry.setdefault("envs", {}).setdefault(cell.env, {})
                on_env["params"] = on_env.get("params", {}) | cell.tuned
        content["algorithms"][variant.label] = entry
    _refer_to_variants(content.get("report", {}), grid, content["algorithms"])
    text = io.StringIO()
    YAML().dump(content, text)
    return f"# The study {grid.study.name}, with the values that tuning chose.\n{text.getvalue()}"
