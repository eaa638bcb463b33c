"""Every seed's score, with a panel per env and a row per algorithm."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot
from seedbed.report.figures.styles import label_axes, label_inches, label_rows, row_inches
from seedbed.report.figures.theme import scaled

MAX_DOTS_PER_ROW = 12


class FinalScores(Plot):
    title = "Final scores"
    guide = "Every seed's score, with the mean and its interval."

    def has_data(self) -> bool:
        return bool(self.analysis.summary.n.any())

    def panels(self) -> Panels:
        analysis, labels = self.analysis, list(map(self.names, self.analysis.algorithms))
        note = (
            "A dot per seed, a cross if it diverged; "
            f"the mean of {wording.seeds(analysis.summary.n)} "
            f"with its {wording.per_env_method(analysis)} interval. "
            f"Score: {wording.score_name(analysis)}."
        )
        width = 2.7 if len(analysis.envs) <= 4 else 2.2
        size = (width, 0.6 + 1.2 * row_inches(labels) * len(labels))
        return Panels(
            analysis.envs,
            note,
            size,
            margin=label_inches(labels),
            share_y=True,
            references_of=analysis.envs,
        )

    def draw(self, axes: Sequence[Axes]) -> None:
        analysis, labels = self.analysis, self.analysis.algorithms
        for env, panel in zip(analysis.envs, axes, strict=True):
            rows = analysis.summary[analysis.summary.env == env]
            scored = rows[rows.n > 0]
            self.styles.intervals(panel, scored, list(map(labels.index, scored.algorithm)), "mean")
            for row in rows[rows.n == 0].itertuples():
                place, across = labels.index(row.algorithm), panel.get_yaxis_transform()
                panel.text(
                    0.5, place, row.note, transform=across, ha="center", va="center", size=scaled(8)
                )
            self._dots(panel, analysis.runs[analysis.runs.env == env].dropna(subset="score"))
            label_rows(panel, list(map(self.names, labels)))
        label_axes(axes, "Score")
        self.mark_scores(axes, analysis.envs, "x", "return")

    def _dots(self, panel: Axes, runs: pd.DataFrame) -> None:
        turn = runs.groupby("algorithm").cumcount()
        lanes = runs.groupby("algorithm").score.transform("size").clip(upper=MAX_DOTS_PER_ROW)
        # Seeds that tie must not hide each other, and a figure must not change between builds.
        jitter = 0.56 * ((turn % lanes + 0.5) / lanes - 0.5)
        for status, marker, size in (("completed", "o", 18), ("diverged", "X", 36)):
            chosen = runs.status == status
            if chosen.any():
                panel.scatter(
                    x=runs.score[chosen],
                    y=runs.algorithm[chosen].map(self.analysis.algorithms.index) + jitter[chosen],
                    color=runs.algorithm[chosen].map(self.styles.colours).tolist(),
                    marker=marker,
                    s=size * scaled(1) ** 2,
                    edgecolor="white",
                    linewidth=0.3,
                    zorder=3,
                )
