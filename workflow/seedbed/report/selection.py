"""An analysis narrowed to the algorithms and envs that a named figure or table shows."""

from dataclasses import fields
from functools import cached_property
from typing import Any

import pandas as pd

from seedbed.analysis import distributions
from seedbed.analysis.aggregates import AcrossEnvs
from seedbed.analysis.analyse import scored_runs
from seedbed.analysis.cells import Cells
from seedbed.analysis.results import Analysis
from seedbed.errors import listed
from seedbed.report.checking import chosen_algorithms, chosen_envs
from seedbed.report.markup import plain_text
from seedbed.report.names import Names
from seedbed.study.report import ForPaper

ACROSS_ENVS = {
    "aggregates": AcrossEnvs.aggregates,
    "efficiency": AcrossEnvs.efficiency,
    "improvement": distributions.improvement,
    "profiles": distributions.profiles,
}
"""Tables that pool envs, so that no choice of their rows would do."""
_FIELDS = {field.name for field in fields(Analysis)}


class Selection(Analysis):
    """Scores, their normalisation and the tests stay those of the whole study.

    Leaving an algorithm out of a figure therefore cannot turn a comparison into a significant one.
    """

    def __init__(self, whole: Analysis, request: ForPaper, where: str) -> None:
        self.whole = whole
        self.algorithms = chosen_algorithms(whole.grid, request, where) or whole.algorithms
        self.envs = chosen_envs(whole.envs, request, where) or whole.envs

    def __getattr__(self, name: str) -> Any:
        if name not in _FIELDS:
            raise AttributeError(name)
        is_whole = (self.algorithms, self.envs) == (self.whole.algorithms, self.whole.envs)
        if name in ACROSS_ENVS and not is_whole:
            value = ACROSS_ENVS[name](self._across)
        elif name == "shared_envs":
            value = self._across.envs
        elif name == "normalisation":
            value = self._normalisation() + self._left_out()
        elif isinstance(value := getattr(self.whole, name), pd.DataFrame):
            value = self._rows(value)
        setattr(self, name, value)
        return value

    @cached_property
    def _across(self) -> AcrossEnvs:
        cells = Cells(self.grid, scored_runs(self.grid).runs)
        cells.algorithms, cells.envs = self.algorithms, self.envs
        return AcrossEnvs(cells)

    def _normalisation(self) -> str:
        """For a reader who has never seen the study file."""
        ranges = {env: self._across.cells.ranges[env] for env in self.shared_envs}
        free = [env for env in ranges if not self.grid.study.env(env).score_range]
        sentence = "Scores are normalised to a fixed range for each env"
        if len(ranges) <= 5:
            ends = listed(f"[{low:g}, {high:g}]" for low, high in ranges.values())
            ends = ends.replace("-", "\N{MINUS SIGN}")
            sentence = f"Scores are normalised from {ends} to [0, 1]"
        elif free:
            sentence = "Scores are normalised to a range for each env"
        if not free:
            return f"{sentence}."
        some = "" if len(free) == len(ranges) else f"on {len(free)} of the envs "
        return f"{sentence}; {some}the ends are the lowest and highest score in the study."

    def _left_out(self) -> str:
        names, pooled = Names(self.grid), self._across.labels
        absent = [plain_text(names(label)) for label in self.algorithms if label not in pooled]
        return f" Not pooled, for want of scores on those envs: {listed(absent)}." if absent else ""

    def _rows(self, table: pd.DataFrame) -> pd.DataFrame:
        for column, every, chosen in (
            ("other", self.whole.algorithms, self.algorithms),
            ("algorithm", self.whole.algorithms, self.algorithms),
            ("env", self.whole.envs, self.envs),
        ):
            if column in table:
                table = table[~table[column].isin(set(every) - set(chosen))]
                places = table[column].map({label: i for i, label in enumerate(chosen)})
                table = table.loc[places.sort_values(kind="stable").index]
        return table.reset_index(drop=True)
