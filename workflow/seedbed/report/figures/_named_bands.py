"""For kinds with a panel for each curve that runs recorded besides their score."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.figures.styles import (
    abbreviate_x_ticks,
    drawn,
    label_axes,
)


class NamedBands(Plot):
    name_column: str
    """What the y axis shows."""

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """Bands, with a column `panel` that tells the panels apart."""

    def panel_title(self, rows: pd.DataFrame) -> str:
        return str(rows.panel.iloc[0])

    def remark(self) -> str:
        return ""

    @cached_property
    def _groups(self) -> list[pd.DataFrame]:
        groups = self.table().groupby(["panel", self.name_column], sort=False)
        place = self.analysis.envs.index
        return sorted((rows for _, rows in groups), key=lambda rows: place(rows.env.iloc[0]))

    def has_data(self) -> bool:
        return not self.table().empty

    def panels(self) -> Panels:
        analysis, groups = self.analysis, self._groups
        note = self.styles.band_note(groups, wording.per_env_method(analysis, are_scores=False))
        if (analysis.runs.status == "diverged").any():
            note += " Diverged runs are left out."
        return Panels(
            list(map(self.panel_title, groups)),
            note + self.remark(),
            size=(3.3, 2.5) if len(groups) <= 3 else (2.6, 1.9),
            legend=in_order(analysis.algorithms, self.table().algorithm),
        )

    def draw(self, axes: Sequence[Axes]) -> None:
        label_axes(axes, self.steps_name)
        for panel, rows in zip(axes, self._groups, strict=True):
            for label, own in rows.groupby("algorithm", sort=False):
                self.styles.band(panel, label, self.steps(own, own.env.iloc[0]), own, "mean")
            panel.set_ylim(*np.clip(panel.get_ylim(), *self.styles.y_limits(rows)))
            panel.set_xlim(left=0)
            panel.set_ylabel(drawn(self.names(rows[self.name_column].iloc[0])), parse_math=True)
            panel.ticklabel_format(axis="y", useOffset=False)
            abbreviate_x_ticks(panel)
