"""The share of runs above each normalised score."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from seedbed.report.figures._across_envs import AcrossEnvsBands
from seedbed.report.figures.styles import label_axes


class PerformanceProfiles(AcrossEnvsBands):
    title = "Performance profiles"
    guide = (
        "The share of runs above each normalised score. A curve that is higher everywhere "
        "belongs to the better algorithm, whatever score one cares about."
    )

    def table(self) -> pd.DataFrame:
        return self.analysis.profiles

    def draw(self, axes: Sequence[Axes]) -> None:
        (panel,) = axes
        self.draw_bands(panel, self.table().threshold)
        panel.set_ylim(-0.02, 1.02)
        label_axes(axes, "Normalised score", "Share of runs that score higher")
