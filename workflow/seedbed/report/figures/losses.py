"""The losses that the algorithms reported, with a panel per env, implementation and loss."""

import pandas as pd

from seedbed.report.figures._named_bands import NamedBands
from seedbed.report.names import joined


class Losses(NamedBands):
    title = "Losses"
    guide = "What each algorithm reported as it learnt. Different algorithms' do not compare."
    name_column = "loss"

    def table(self) -> pd.DataFrame:
        rows = self.analysis.losses
        return rows.assign(panel=rows.uses.astype(str) + " on " + rows.env.astype(str))

    def panel_title(self, rows: pd.DataFrame) -> str:
        return joined(rows.uses.iloc[0], " on ", self.names(rows.env.iloc[0]))

    def remark(self) -> str:
        more = self.analysis.losses_left_out
        return f" There is no room for {more:,} more; metrics.json holds all." if more else ""
