"""The scored policies on each variant, with a panel per env and metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from seedbed.analysis.measured import Quantity
from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.figures.styles import drawn
from seedbed.report.figures.theme import scaled


class Evaluations(Plot):
    title = "Metrics and variants"
    guide = "How the scored policies do on the env that they trained on, and on its variants."

    @property
    def _rows(self) -> pd.DataFrame:
        rows = wording.further_evaluations(self.analysis)
        return rows[rows.n > 0]

    def _groups(self) -> list[tuple[tuple[str, str], pd.DataFrame]]:
        groups = self._rows.groupby(["env", "metric"], sort=False)
        return sorted(groups, key=lambda group: self.analysis.envs.index(group[0][0]))

    def has_data(self) -> bool:
        return not self._rows.empty

    def panels(self) -> Panels:
        analysis, rows = self.analysis, self._rows
        labels = in_order(analysis.algorithms, rows.algorithm)
        note = f"A dot per seed. {wording.evaluations_caption(analysis)}"
        per_variant = max(0.9, 0.25 * len(labels))
        width = min(9, 0.9 + per_variant * max(2, rows.groupby("env").variant.nunique().max()))
        envs = [env for (env, _), _ in self._groups()]
        marked = envs if analysis.grid.measure == "eval" else []
        return Panels(envs, note, (width, 2.5), legend=labels, references_of=marked, has_dots=True)

    def draw(self, axes: Sequence[Axes]) -> None:
        labels = in_order(self.analysis.algorithms, self._rows.algorithm)
        runs = self.analysis.run_evaluations.dropna(subset="value")
        dots = dict(list(runs.groupby(["env", "metric", "variant", "algorithm"]).value))
        width = 0.8 / len(labels)
        for panel, ((env, metric), rows) in zip(axes, self._groups(), strict=True):
            entry = self.analysis.grid.study.env(env)
            variants = ["", *entry.evaluate_on]
            for row in rows.itertuples():
                colour = self.styles.colours[row.algorithm]
                x = variants.index(row.variant) - 0.4 + width * (labels.index(row.algorithm) + 0.5)
                if pd.notna(row.low):
                    look: dict[str, Any] = {"color": colour, "alpha": 0.45, "linewidth": 0}
                    bar = panel.bar(x, row.high - row.low, 0.8 * width, row.low, **look)
                    bar[0].sticky_edges.y.clear()
                panel.hlines(row.mean, x - 0.4 * width, x + 0.4 * width, color="black", zorder=4)
                values = dots.get((env, metric, row.variant, row.algorithm), [])
                jitter = 0.6 * width * ((np.arange(len(values)) + 0.5) / max(1, len(values)) - 0.5)
                panel.scatter(
                    x + jitter,
                    values,
                    scaled(4) ** 2,
                    colour,
                    marker=self.styles.markers[row.algorithm],
                    linewidth=0,
                    zorder=3,
                )
            panel.set_xticks(
                range(len(variants)),
                [drawn(self.names(x) or "as trained", 14) for x in variants],
                parse_math=True,
            )
            panel.set_xlim(-0.5, len(variants) - 0.5)
            panel.grid(False, axis="x")
            panel.set_ylabel(drawn(self.names(metric)), parse_math=True)
            scored = Quantity.scored(entry)
            if metric == scored.metric and self.analysis.grid.measure == "eval":
                place = variants.index(scored.variant)
                span = (place / len(variants), (place + 1) / len(variants))
                self.styles.references(panel, env, span=span)
