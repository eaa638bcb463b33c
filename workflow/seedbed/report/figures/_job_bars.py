"""For kinds with a panel per env, and a bar for each group of jobs that ran alike."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, Section
from seedbed.report.figures.styles import label_inches, label_rows, row_inches
from seedbed.report.names import Name, joined

AXIS_LENGTH = 1.3
"""In longest bars. With two jobs an interval is many times as long as its bar."""


class JobBars(Plot):
    section = Section.PERFORMANCE
    footnote: str

    @abstractmethod
    def table(self) -> pd.DataFrame: ...

    def has_data(self) -> bool:
        return not self.table().empty

    def panels(self) -> Panels:
        table, names = self._placed()
        envs = list(table.env.unique())
        low, high = table.jobs.min(), table.jobs.max()
        jobs = f"n = {low}" if low == high else f"n = {low} to {high}"
        method = f"95% Student's t intervals over jobs ({jobs}); none for a single job."
        size = (4.2 if len(envs) == 1 else 2.9, 0.6 + 1.2 * row_inches(names) * len(names))
        note = f"{self.footnote} {method}"
        return Panels(envs, note, size, margin=label_inches(names), share_y=True)

    def by_env(self, axes: Sequence[Axes]) -> Iterator[tuple[Axes, pd.DataFrame]]:
        """Each panel, with its bars labelled, and its rows of the table, with their `place`."""
        table, names = self._placed()
        for panel, (_, rows) in zip(axes, table.groupby("env", sort=False), strict=True):
            label_rows(panel, names)
            yield panel, rows

    def _placed(self) -> tuple[pd.DataFrame, list[str]]:
        """The table with each row's `place`, and the label of each place."""
        table = self.table()
        mixed = table.hardware.nunique() > 1
        names = [
            joined(
                self.names(row.algorithm),
                f", {wording.packing(row, mixed)}",
                ": a worker" if getattr(row, "process", "") == "worker" else "",
            )
            for row in table.itertuples()
        ]
        table = table.assign(name=names, rank=table.algorithm.map(self.analysis.algorithms.index))
        order = list(table.sort_values(["rank", "pack_size"], kind="stable").name.unique())
        return table.assign(place=table.name.map(order.index)), list(map(Name, order))
