"""The IQM across envs as training goes on."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from seedbed.report.figures._across_envs import AcrossEnvsBands
from seedbed.report.figures.styles import abbreviate_x_ticks, label_axes


class SampleEfficiency(AcrossEnvsBands):
    title = "Sample efficiency"
    guide = "The IQM across envs as training goes on."

    def table(self) -> pd.DataFrame:
        return self.analysis.efficiency

    def draw(self, axes: Sequence[Axes]) -> None:
        (panel,) = axes
        table = self.table()
        first, *others = (self.steps(table, env) for env in self.analysis.shared_envs)
        by_step = first.notna().all() and all(map(first.equals, others))
        self.draw_bands(panel, first if by_step else table.fraction)
        panel.set_xlim(left=0)
        if by_step:
            abbreviate_x_ticks(panel)
        label_axes(
            axes,
            self.steps_name if by_step else "Share of each env's steps",
            "IQM of normalised scores",
        )
