"""For kinds with one panel, in which each algorithm has a curve over the shared envs."""

from abc import abstractmethod

import pandas as pd
from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.figures.styles import band_caveats
from seedbed.report.names import joined


class AcrossEnvsBands(Plot):
    @abstractmethod
    def table(self) -> pd.DataFrame:
        """With the columns `algorithm`, `estimate`, `low`, `high` and `n`."""

    def has_data(self) -> bool:
        return not self.table().empty

    def panels(self) -> Panels:
        table = self.table()
        note = joined(
            wording.across_envs_footnote(self.analysis, table.algorithm), band_caveats(table)
        )
        labels = in_order(self.analysis.algorithms, table.algorithm)
        return Panels([""], note, size=(5.6, 3.2), legend=labels)

    def draw_bands(self, panel: Axes, x: pd.Series) -> None:
        for label, rows in self.table().groupby("algorithm", sort=False):
            self.styles.band(panel, label, x[rows.index], rows, "estimate")
