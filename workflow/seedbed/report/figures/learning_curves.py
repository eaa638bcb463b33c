"""Each algorithm's mean score against env steps, with a panel per env."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from seedbed.analysis.measured import Quantity
from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.figures.styles import abbreviate_x_ticks, label_axes
from seedbed.report.names import joined

Y_LABELS = {"eval": "Evaluation return", "train": "Training return"}


class LearningCurves(Plot):
    title = "Learning curves"
    guide = "The mean score over seeds against env steps."
    x, x_label = "step", ""

    @property
    def _bands(self) -> pd.DataFrame:
        return self.analysis.bands.dropna(subset=self.x)

    def has_data(self) -> bool:
        return not self._bands.empty

    def panels(self) -> Panels:
        envs = in_order(self.analysis.envs, self._bands.env)
        return Panels(
            envs,
            self.footnote(),
            size=(3.3, 2.5) if len(envs) <= 4 else (2.5, 1.9),
            legend=in_order(self.analysis.algorithms, self._bands.algorithm),
            references_of=envs,
        )

    def footnote(self) -> str:
        analysis, bands = self.analysis, self._bands
        panels = [rows for _, rows in bands.groupby("env")]
        note = self.styles.band_note(panels, wording.per_env_method(analysis))
        counts = analysis.summary.n[analysis.summary.diverged > 0]
        if (counts > 0).any():
            note += " Diverged runs go on at the low end of the range."
        if (counts == 0).any():
            note += " Where a diverged run has no score, its algorithm has no curve."
        if any(analysis.grid.study.scored_by(env).variant for env in set(bands.env)):
            note += (
                " Curves have the study's number of episodes; final scores have their variant's."
            )
        return note

    def axis_name(self, scored: Quantity) -> str:
        return joined("Evaluation ", self.names(scored.metric))

    def draw(self, axes: Sequence[Axes]) -> None:
        bands, y_label = self._bands, Y_LABELS[self.analysis.grid.measure]
        panel_of = dict(zip(in_order(self.analysis.envs, bands.env), axes, strict=True))
        for (label, env), rows in bands.groupby(["algorithm", "env"], sort=False):
            x = self.steps(rows, env) if self.x == "step" else rows[self.x]
            self.styles.band(panel_of[env], label, x, rows, "mean")
        for env, panel in panel_of.items():
            panel.set_ylim(
                *np.clip(panel.get_ylim(), *self.styles.y_limits(bands[bands.env == env]))
            )
            panel.set_xlim(left=0)
            if self.is_narrow and max(map(abs, panel.get_ylim())) >= 10_000:
                panel.yaxis.set_major_formatter(EngFormatter(sep=""))
            if self.x == "step":
                abbreviate_x_ticks(panel)
        label_axes(axes, self.x_label or self.steps_name, y_label)
        self.mark_scores(axes, list(panel_of), "y", y_label)
