"""The return and each metric against env steps."""

import pandas as pd

from seedbed.report.figures._named_bands import NamedBands


class MetricCurves(NamedBands):
    title = "Curves of the metrics"
    guide = "What was measured of the policies along the way."
    name_column = "metric"

    def table(self) -> pd.DataFrame:
        return self.analysis.metric_curves.assign(panel=lambda rows: rows.env)

    def remark(self) -> str:
        return " On the env itself, unless a variant is named."
