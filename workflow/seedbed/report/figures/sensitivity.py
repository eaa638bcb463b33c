"""The score against one swept parameter, with a panel per env."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.figures.styles import label_axes
from seedbed.study.grid import Variant
from seedbed.study.values import as_text


class Sensitivity(Plot):
    guide = "A line joins variants that differ in this parameter alone."

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"Sensitivity to {self.parameter}"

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
        labels = [variant.label for variant in self._variants]
        return Panels(self._envs, note, legend=labels, references_of=self._envs, has_dots=True)

    def draw(self, axes: Sequence[Axes]) -> None:
        ticks, summary = self._ticks(), self._summary
        lines = self._lines(ticks)
        for env, panel in zip(self._envs, axes, strict=True):
            scores = summary[summary.env == env].set_index("algorithm")
            for index, line in enumerate(lines):
                shift = 0.4 * ((index + 0.5) / len(lines) - 0.5)
                rows = scores.loc[[label for _, label in line]]
                places = [place + shift for place, _ in line]
                colours = [self.styles.colours[label] for label in rows.index]
                panel.plot(places, rows["mean"], color="#aaaaaa", linewidth=1)
                panel.vlines(places, rows.low, rows.high, colors=colours, linewidth=1.6)
                for place, (label, mean) in zip(places, rows["mean"].items(), strict=True):
                    panel.plot(place, mean, zorder=3, **self.styles.dot(label))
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

    def _lines(self, ticks: list[str]) -> list[list[tuple[int, str]]]:
        """The tick and label of each variant, for each setting of the other parameters."""
        lines: dict[tuple[str, ...], list[tuple[int, str]]] = {}
        for variant in self._variants:
            others = (repr(x) for name, x in variant.swept.items() if name != self.parameter)
            place = ticks.index(as_text(variant.swept[self.parameter]))
            lines.setdefault((variant.entry, *others), []).append((place, variant.label))
        return [sorted(line) for line in lines.values()]
