"""A seed's wall time, by phase of training."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from seedbed.report.figures._job_bars import AXIS_LENGTH, JobBars
from seedbed.report.figures.base import Panels, in_order
from seedbed.report.figures.styles import label_axes
from seedbed.telemetry.phases import OTHER, PHASES

# Paul Tol's muted colours, which stay apart from the algorithms' own.
_MUTED = "#ddcc77 #117733 #44aa99 #88ccee #332288 #aa4499 #cc6677 #999933 #882255"
PHASE_COLOURS = dict(zip(PHASES, _MUTED.split(), strict=False)) | {OTHER: "#cccccc"}


class TimeBreakdown(JobBars):
    title = "Where the time went"
    guide = (
        "What one seed costs, by phase. A worker runs beside its learner, so their bars do not "
        "add up."
    )
    footnote = (
        "A job's time is divided among the seeds that it trained together. A command has no "
        "timers, so all its time is 'other'. The line at a part's end is for that part's length:"
    )

    def table(self) -> pd.DataFrame:
        return self.analysis.phases

    def panels(self) -> Panels:
        phases = in_order(PHASES, self.table().phase)
        return replace(super().panels(), swatches={name: PHASE_COLOURS[name] for name in phases})

    def draw(self, axes: Sequence[Axes]) -> None:
        for panel, rows in self.by_env(axes):
            left = rows.groupby("place").share_s.cumsum() - rows.share_s
            colours = rows.phase.map(PHASE_COLOURS).tolist()
            panel.barh(rows.place, rows.share_s, 0.7, left, color=colours, linewidth=0)
            # Staggered, so that the intervals of neighbouring parts do not merge.
            lanes = rows.place + 0.14 * (rows.groupby("place").cumcount() % 5 - 2)
            panel.hlines(lanes, left + rows.low, left + rows.high, color="black", linewidth=0.7)
            panel.set_xlim(0, AXIS_LENGTH * (left + rows.share_s).max())
        label_axes(axes, "Wall time per seed (s)")
