"""Env steps per second of a job."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures._job_bars import AXIS_LENGTH, JobBars
from seedbed.report.figures.styles import abbreviate_x_ticks, label_axes
from seedbed.report.figures.theme import scaled


class Throughput(JobBars):
    title = "Throughput"
    guide = (
        "What each algorithm gets out of a job's time. Packing seeds raises it, so compare rows "
        "that ran alike."
    )
    footnote = "The steps of all seeds in a job, over its whole wall time."

    def table(self) -> pd.DataFrame:
        return self.analysis.performance

    def draw(self, axes: Sequence[Axes]) -> None:
        above: dict[str, Any] = {"xytext": (3, 1), "textcoords": "offset points", "size": scaled(7)}
        for panel, rows in self.by_env(axes):
            colours = rows.algorithm.map(self.styles.colours).tolist()
            panel.barh(rows.place, rows.throughput, 0.6, color=colours, alpha=0.75, linewidth=0)
            panel.hlines(rows.place, rows.low, rows.high, color="black", linewidth=1.2)
            for row in rows.itertuples():
                panel.annotate(f"{row.throughput:,.0f}", (row.throughput, row.place), **above)
            panel.set_xlim(0, AXIS_LENGTH * rows.throughput.max())
            abbreviate_x_ticks(panel)
        label_axes(axes, f"{wording.steps_name(self.analysis)} per second")
