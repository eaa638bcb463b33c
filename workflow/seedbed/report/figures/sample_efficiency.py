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
        by_step = self.table().step.notna().all()
        x, name = ("step", "Env steps") if by_step else ("fraction", "Share of each env's steps")
        self.draw_bands(panel, x)
        panel.set_xlim(left=0)
        if by_step:
            abbreviate_x_ticks(panel)
        label_axes(axes, name, "IQM of normalised scores")
