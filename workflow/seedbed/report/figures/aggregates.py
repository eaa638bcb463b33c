"""The IQM, mean, median and optimality gap across envs, with a panel for each."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.figures.styles import label_axes, label_inches, label_rows, row_inches
from seedbed.report.names import joined


class Aggregates(Plot):
    title = "Aggregates"
    guide = (
        "Normalised scores across envs. The IQM is the mean of the middle half of all runs; the "
        "optimality gap is how far runs fall short of 1 on average."
    )

    def has_data(self) -> bool:
        return not self.analysis.aggregates.empty

    def panels(self) -> Panels:
        frame = self.analysis.aggregates
        labels = list(map(self.names, in_order(self.analysis.algorithms, frame.algorithm)))
        note = wording.across_envs_footnote(self.analysis, frame.algorithm)
        if frame.low.isna().any():
            note = joined(note, " A tick without a bar has no interval: one seed, or no spread.")
        size = (1.8, 0.45 + row_inches(labels) * len(labels))
        titles = list(wording.metrics(self.analysis).values())
        return Panels(titles, note, size, margin=label_inches(labels), share_y=True)

    def draw(self, axes: Sequence[Axes]) -> None:
        frame = self.analysis.aggregates
        labels = in_order(self.analysis.algorithms, frame.algorithm)
        panel_of = dict(zip(wording.metrics(self.analysis), axes, strict=True))
        for metric, panel in panel_of.items():
            rows = frame[frame.metric == metric]
            self.styles.intervals(panel, rows, list(map(labels.index, rows.algorithm)), "estimate")
            label_rows(panel, list(map(self.names, labels)))
        label_axes(axes, "Normalised score")
        panel_of["optimality_gap"].set_xlabel("Lower is better")
