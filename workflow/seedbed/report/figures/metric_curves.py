"""The return and each metric against env steps, on the envs that the runs trained on."""

import pandas as pd

from seedbed.report.figures._named_bands import NamedBands


class MetricCurves(NamedBands):
    title = "Curves of the metrics"
    guide = "What the evaluations during training measured, on the env itself."
    name_column = "metric"

    def table(self) -> pd.DataFrame:
        return self.analysis.metric_curves.assign(panel=lambda rows: rows.env)

    def remark(self) -> str:
        return " Evaluated during training, on the env itself."
