"""The score against one swept parameter, with a panel per env."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.figures.styles import label_axes
from seedbed.report.figures.theme import scaled
from seedbed.report.names import joined
from seedbed.study.grid import Variant
from seedbed.study.values import as_text


class Sensitivity(Plot):
    guide = "A line joins variants that differ in this parameter alone. Other algorithms are level."

    @property
    def title(self) -> str:  # type: ignore[override]
        return joined("Sensitivity to ", self.names(self.parameter))

    @property
    def _variants(self) -> list[Variant]:
        swept = {v.label: v for v in self.analysis.grid.variants if self.parameter in v.swept}
        return [swept[label] for label in self.analysis.algorithms if label in swept]

    @property
    def _summary(self) -> pd.DataFrame:
        summary = self.analysis.summary
        return summary[summary.algorithm.isin([variant.label for variant in self._variants])]

    @property
    def _envs(self) -> list[str]:
        return in_order(self.analysis.envs, self._summary.env[self._summary.n > 0])

    def has_data(self) -> bool:
        return bool(self._envs)

    def panels(self) -> Panels:
        seeds, method = wording.seeds(self._summary.n), wording.per_env_method(self.analysis)
        note = (
            f"Mean of {seeds} with {method} intervals. "
            "The best variant's score is biased upward, since the same seeds chose it."
            f"{wording.unusual_scores(self.analysis)}"
        )
        note += " Level lines are the means of the other algorithms." * bool(self._others)
        return Panels(self._envs, note, references_of=self._envs)

    @property
    def _others(self) -> list[str]:
        swept, summary = {variant.label for variant in self._variants}, self.analysis.summary
        scored = summary.algorithm[summary.env.isin(self._envs) & (summary.n > 0)]
        return in_order(self.analysis.algorithms, set(scored) - swept)

    def _look(self, series: list[tuple[int, str]]) -> dict[str, Any]:
        """That of its first variant, which no other algorithm has."""
        return self.styles.dot(series[0][1]) | {"linestyle": "-"}

    def _level(self, label: str) -> dict[str, Any]:
        return {"color": self.styles.colours[label], "linestyle": "--", "linewidth": scaled(1)}

    def legend_handles(self, panels: Panels | None = None) -> dict[str, Artist]:
        looks = {name: self._look(series) for name, series in self._series().items()}
        looks |= {self.names(label): self._level(label) for label in self._others}
        own: dict[str, Artist] = {name: Line2D([], [], **look) for name, look in looks.items()}
        return own | super().legend_handles(panels)

    def draw(self, axes: Sequence[Axes]) -> None:
        ticks, summary, lines = self._ticks(), self.analysis.summary, self._series().values()
        for env, panel in zip(self._envs, axes, strict=True):
            scores = summary[summary.env == env].set_index("algorithm")
            for index, line in enumerate(lines):
                shift = 0.4 * ((index + 0.5) / len(lines) - 0.5)
                rows = scores.loc[[label for _, label in line]]
                places = [place + shift for place, _ in line]
                look = self._look(line)
                panel.plot(places, rows["mean"], zorder=3, **look)
                panel.vlines(places, rows.low, rows.high, color=look["color"], linewidth=scaled(1))
            for label, mean in scores["mean"][self._others].dropna().items():
                panel.plot([-0.5, len(ticks) - 0.5], [mean, mean], **self._level(label))
            is_crowded = sum(map(len, ticks)) > 30
            panel.set_xticks(range(len(ticks)), ticks, rotation=30 if is_crowded else 0)
            panel.set_xlim(-0.5, len(ticks) - 0.5)
        label_axes(axes, self.names(self.parameter), "Score")
        self.mark_scores(axes, self._envs, "y", "return")

    def _ticks(self) -> list[str]:
        """Numbers ascend; other values keep the study's order."""
        values = {as_text(v.swept[self.parameter]): v.swept[self.parameter] for v in self._variants}
        are_numbers = all(isinstance(value, int | float) for value in values.values())
        return sorted(values, key=values.__getitem__) if are_numbers else list(values)

    def _series(self) -> dict[str, list[tuple[int, str]]]:
        """The tick and label of each variant, by the name of the other parameters' setting."""
        ticks, lines = self._ticks(), defaultdict(list)
        for variant in self._variants:
            others = {name: x for name, x in variant.swept.items() if name != self.parameter}
            place = ticks.index(as_text(variant.swept[self.parameter]))
            lines[self.names.of_setting(variant.entry, others)].append((place, variant.label))
        return {name: sorted(line) for name, line in lines.items()}
