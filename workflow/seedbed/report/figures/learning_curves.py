"""Each algorithm's mean return against env steps, with a panel per env."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.styles import abbreviate_x_ticks, band_caveats, label_axes

Y_LABELS = {"eval": "Evaluation return", "train": "Training return"}


class LearningCurves(Plot):
    title = "Learning curves"
    guide = "The mean return over seeds against env steps."
    x, x_label = "step", "Env steps"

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
        )

    def footnote(self) -> str:
        analysis, bands = self.analysis, self._bands
        cells, limits = bands.groupby(["algorithm", "env"], sort=False), _y_limits(bands)
        seeds, method = wording.seeds(cells.n.max()), wording.per_env_method(analysis)
        note = f"Mean of {seeds} with {method} bands.{band_caveats(bands)}"
        if any(_overflows(rows, *limits[env]) for (_, env), rows in cells):
            note += " Some bands go on beyond their panel."
        if (cells.n.nunique() > 1).any():
            note += " Dotted where some seeds have no data, and not drawn where half have none."
        if (smoothing := analysis.grid.study.report.smoothing) > 1:
            note += f" Each run is smoothed over {smoothing // 2 * 2 + 1} points."
        if analysis.summary.diverged.any():
            note += " Diverged runs go on at the low end of the range."
        return note

    def draw(self, axes: Sequence[Axes]) -> None:
        bands, limits = self._bands, _y_limits(self._bands)
        panel_of = dict(zip(in_order(self.analysis.envs, bands.env), axes, strict=True))
        for (label, env), rows in bands.groupby(["algorithm", "env"], sort=False):
            self.styles.band(panel_of[env], label, rows[self.x], rows, "mean")
        for env, panel in panel_of.items():
            panel.set_ylim(*np.clip(panel.get_ylim(), *limits[env]))
            panel.set_xlim(left=0)
            if self.x == "step":
                abbreviate_x_ticks(panel)
        label_axes(axes, self.x_label, Y_LABELS[self.analysis.grid.measure])


def _y_limits(bands: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """With two seeds a t band is many times the height of the curves, and would flatten them."""
    limits = {}
    for env, means in bands.groupby("env")["mean"]:
        margin = (means.max() - means.min()) * 0.75 or np.inf
        limits[env] = means.min() - margin, means.max() + margin
    return limits


def _overflows(band: pd.DataFrame, bottom: float, top: float) -> bool:
    drawn = band[band.n == band.n.max()]
    return bool((drawn.low < bottom).any() or (drawn.high > top).any())
