"""The curves so far of the runs that are still training, with a panel per env."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from matplotlib.axes import Axes

from seedbed.errors import counted
from seedbed.report import wording
from seedbed.report.figures.base import Panels, Plot, in_order
from seedbed.report.figures.learning_curves import Y_LABELS
from seedbed.report.figures.styles import abbreviate_x_ticks, label_axes
from seedbed.study.grid import RunningCurve


class RunningRuns(Plot):
    title = "Still training"
    guide = "Partial curves of the runs that are not finished. They count in no table or statistic."

    @cached_property
    def _curves(self) -> list[RunningCurve]:
        """Without those that finished while the report was built."""
        runs = self.analysis.runs.query("status == 'missing'")
        missing = set(zip(runs.algorithm, runs.env, runs.seed, strict=True))
        return [x for x in self.analysis.grid.running if (x.label, x.env, x.seed) in missing]

    @property
    def _envs(self) -> list[str]:
        return in_order(self.analysis.envs, (curve.env for curve in self._curves))

    def has_data(self) -> bool:
        return bool(self._curves)

    def panels(self) -> Panels:
        note = (
            f"Partial curves of {counted(len(self._curves), 'running run')}, in no statistic. "
            "Each line is one seed, and a ring marks how far it has come."
        )
        labels = in_order(self.analysis.algorithms, (curve.label for curve in self._curves))
        return Panels([f"{env} (running)" for env in self._envs], note, legend=labels)

    def draw(self, axes: Sequence[Axes]) -> None:
        panel_of = dict(zip(self._envs, axes, strict=True))
        for curve in self._curves:
            look: dict[str, Any] = self.styles.line(curve.label) | {"linewidth": 0.9, "marker": "o"}
            look |= {"markevery": [len(curve.points) - 1], "markerfacecolor": "white"}
            panel_of[curve.env].plot(*zip(*curve.points, strict=True), **look)
        for env, panel in panel_of.items():
            budgets = [x.spec.steps for x in self.analysis.grid.cells if x.spec and x.env == env]
            panel.set_xlim(0, max(*budgets, panel.get_xlim()[1]))
            abbreviate_x_ticks(panel)
        label_axes(axes, wording.steps_name(self.analysis), Y_LABELS[self.analysis.grid.measure])
