"""How often one algorithm beats another: a row per pair or, with many pairs, a matrix."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot
from seedbed.report.figures.styles import drawn, label_axes, label_inches, label_rows, row_inches
from seedbed.report.figures.theme import scaled
from seedbed.report.names import joined

MAX_LISTED_PAIRS = 15


class ProbabilityOfImprovement(Plot):
    title = "Probability of improvement"
    guide = "How often one algorithm beats another, not by how much. 0.5 is a coin toss."

    @property
    def _is_matrix(self) -> bool:
        return len(self.analysis.improvement) > MAX_LISTED_PAIRS

    @property
    def _pair_names(self) -> list[str]:
        pairs = self.analysis.improvement.itertuples()
        return [joined(self.names(x.algorithm), " > ", self.names(x.other)) for x in pairs]

    def has_data(self) -> bool:
        return not self.analysis.improvement.empty

    def panels(self) -> Panels:
        analysis = self.analysis
        note = (
            "The chance that a run of the first beats a run of the second, on an env that they "
            f"share. {wording.across_envs_method(analysis)} intervals, "
            f"{wording.seeds_of(analysis, analysis.algorithms, analysis.envs)} per env."
            f"{wording.unusual_scores(analysis)}"
        )
        if self._is_matrix:
            count, margin = (
                len(analysis.algorithms),
                label_inches(list(map(self.names, analysis.algorithms))),
            )
            size = (0.62 * count, 0.38 * count + 0.7 * margin)
            return Panels([""], f"Row against column. {note}", size, margin=margin)
        names = self._pair_names
        size = (3.6, 0.4 + row_inches(names) * len(names))
        return Panels([""], note, size, margin=label_inches(names))

    def draw(self, axes: Sequence[Axes]) -> None:
        (panel,) = axes
        if self._is_matrix:
            self._draw_matrix(panel)
        else:
            self._draw_rows(panel)

    def _draw_rows(self, panel: Axes) -> None:
        pairs = self.analysis.improvement
        panel.axvline(0.5, color="#888888", linewidth=1, linestyle="--")
        self.styles.intervals(panel, pairs, range(len(pairs)), "estimate")
        label_rows(panel, self._pair_names)
        panel.set_xlim(-0.02, 1.02)
        panel.set_xticks([0, 0.5, 1] if self.is_narrow else [0, 0.25, 0.5, 0.75, 1])
        label_axes([panel], "Probability of improvement")

    def _draw_matrix(self, panel: Axes) -> None:
        # Here, as seaborn is slow to import and few studies have this many pairs.
        import seaborn as sns

        labels = self.analysis.algorithms
        chances = np.full((len(labels), len(labels)), np.nan)
        texts = np.full(chances.shape, "", object)
        for row in self.analysis.improvement.itertuples():
            i, j = labels.index(row.algorithm), labels.index(row.other)
            for at, (chance, low, high) in (
                ((i, j), (row.estimate, row.low, row.high)),
                ((j, i), (1 - row.estimate, 1 - row.high, 1 - row.low)),
            ):
                interval = "" if np.isnan(low) else f"\n{low:.2f}\N{EN DASH}{high:.2f}"
                chances[at], texts[at] = chance, f"{chance:.2f}{interval}"
        look = {"cmap": "PuOr", "vmin": -0.2, "vmax": 1.2, "cbar": False, "linewidths": 1}
        sns.heatmap(chances, annot=texts, fmt="", annot_kws={"size": scaled(6.5)}, ax=panel, **look)
        names, centres = [drawn(self.names(x)) for x in labels], np.arange(len(labels)) + 0.5
        panel.set_xticks(
            centres, names, rotation=40, ha="right", rotation_mode="anchor", parse_math=True
        )
        panel.set_yticks(centres, names, rotation=0, parse_math=True)
        panel.grid(False)
