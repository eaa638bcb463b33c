"""All that a report shows, handed from the rule that computes it to the rules that draw it."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from seedbed.analysis.gathering import RESULT_STATUSES
from seedbed.errors import counted, suggest
from seedbed.files import write_atomically
from seedbed.study.grid import Grid


@dataclass
class Analysis:
    grid: Grid
    algorithms: list[str]
    """In the order in which they are shown."""
    envs: list[str]
    shared_envs: list[str]
    """Those on which every algorithm has a result: the aggregates are over these."""
    normalisation: str
    """A sentence on how scores were normalised."""
    notices: list[str]
    faults: list[str]
    provenance: dict[str, dict[str, int]]
    runs: pd.DataFrame
    curves: pd.DataFrame
    bands: pd.DataFrame
    summary: pd.DataFrame
    evaluations: pd.DataFrame
    run_evaluations: pd.DataFrame
    metric_curves: pd.DataFrame
    losses: pd.DataFrame
    losses_left_out: int
    """The number of losses for which the figure has no room."""
    aggregates: pd.DataFrame
    comparisons: pd.DataFrame
    overall: pd.DataFrame
    improvement: pd.DataFrame
    profiles: pd.DataFrame
    efficiency: pd.DataFrame
    cost: dict[str, float]
    """The number of jobs, and the hours that they took."""
    performance: pd.DataFrame
    phases: pd.DataFrame
    timers: pd.DataFrame
    timer_tree: pd.DataFrame

    @property
    def planned(self) -> pd.DataFrame:
        return self.runs[self.runs.status != "not_applicable"]

    @cached_property
    def unevaluated(self) -> pd.DataFrame:
        """The rows of `run_evaluations` that lack a value though their run has its score."""
        keys, rows = ["algorithm", "env", "seed"], self.run_evaluations
        scored = self.runs[self.runs.status == "completed"][keys]
        return rows[rows.status.isin(["failed", "missing"])].merge(scored, on=keys)

    @property
    def has_all_scores(self) -> bool:
        return not self.faults and bool(self.planned.status.isin(RESULT_STATUSES).all())

    @property
    def is_complete(self) -> bool:
        return self.has_all_scores and self.unevaluated.empty

    @property
    def completeness(self) -> str:
        counts, runs = self.planned.status.value_counts(), counted(len(self.planned), "run")
        diverged = f" {counts['diverged']:,} diverged." if "diverged" in counts else ""
        if self.is_complete:
            return f"All {runs} finished.{diverged}"
        if self.has_all_scores:
            lacking = len(self.unevaluated.drop_duplicates(["algorithm", "env", "seed"]))
            return f"Incomplete: all {runs} finished, but {lacking:,} lack a metric.{diverged}"
        finished = sum(counts.get(status, 0) for status in RESULT_STATUSES)
        rest = ", ".join(f"{counts[s]:,} {s}" for s in ("failed", "missing") if s in counts)
        rest = rest or "an import cannot be read"
        return f"Incomplete: {finished:,} of {runs} finished ({rest}).{diverged}"

    def save(self, path: Path) -> None:
        content = {field.name: getattr(self, field.name) for field in fields(self)}
        content["grid"] = self.grid.model_dump(mode="json")
        write_atomically(path, json.dumps(content, default=_as_json))

    @staticmethod
    def load(path: Path) -> "Analysis":
        return _SavedAnalysis(json.loads(path.read_bytes()))


class _SavedAnalysis(Analysis):
    """A table is parsed when first used: `curves` and `timers` are large, and seldom drawn."""

    def __init__(self, content: dict[str, Any]) -> None:
        tables = [field.name for field in fields(self) if field.type is pd.DataFrame]
        self._unparsed = {name: content.pop(name) for name in tables}
        vars(self).update(content, grid=Grid.model_validate(content["grid"]))

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in vars(self).get("_unparsed", ()):
            raise AttributeError(f"an Analysis has no '{name}'. {suggest(name, _FIELDS)}")
        columns = json.loads(self._unparsed[name])
        table = pd.DataFrame(
            {key: pd.Series(x, dtype=dtype) for key, (dtype, x) in columns.items()}
        )
        setattr(self, name, table)
        return table


_FIELDS = [field.name for field in fields(Analysis)]


def _as_json(table: pd.DataFrame) -> str:
    """With each column's type, which neither an empty column nor one with gaps shows."""
    columns = {
        name: (str(column.dtype), column.to_numpy(object, na_value=None).tolist())
        for name, column in table.items()
    }
    return json.dumps(columns)
