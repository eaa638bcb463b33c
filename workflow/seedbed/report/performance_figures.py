"""Throughput, and where the time went. A row holds the jobs that ran alike."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seedbed.report.canvas import Canvas, count_steps, label_inches, row_inches
from seedbed.report.performance import present_phases, setting
from seedbed.telemetry.phases import OTHER, PHASES

# Paul Tol's muted colours, which stay apart from the algorithms' own.
_MUTED = "#ddcc77 #117733 #44aa99 #88ccee #332288 #aa4499 #cc6677 #999933 #882255"
PHASE_COLOURS = dict(zip(PHASES, _MUTED.split(), strict=False)) | {OTHER: "#cccccc"}
REACH = 1.3
"""Of the axis, in longest bars. With two jobs an interval is many times as long as its bar."""


def _named(canvas: Canvas, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """With each row's `name` and `place`, and the names in order."""
    mixed = frame.hardware.nunique() > 1
    names = [
        f"{row.algorithm}, {setting(row, mixed)}"
        + (": a worker" if getattr(row, "process", "") == "worker" else "")
        for row in frame.itertuples()
    ]
    frame = frame.assign(name=names, rank=frame.algorithm.map(canvas.analysis.algorithms.index))
    order = list(frame.sort_values(["rank", "pack_size"], kind="stable").name.unique())
    return frame.assign(place=frame.name.map(order.index)), order


def _panels(
    canvas: Canvas, frame: pd.DataFrame, names: list[str], note: str, **options: Any
) -> tuple[Figure, dict[str, Axes]]:
    envs = list(frame.env.unique())
    low, high = frame.jobs.min(), frame.jobs.max()
    jobs = f"n = {low}" if low == high else f"n = {low} to {high}"
    note += f" 95% Student's t intervals over jobs ({jobs}); none for a single job."
    size = (4.2 if len(envs) == 1 else 2.9, 0.6 + 1.2 * row_inches(names) * len(names))
    figure, axes = canvas.panels(
        envs, size, note, margin=label_inches(names), sharey=True, **options
    )
    for panel in axes:
        canvas.name_rows(panel, names)
    return figure, dict(zip(envs, axes, strict=True))


def throughput(canvas: Canvas) -> Figure:
    frame, names = _named(canvas, canvas.analysis.performance)
    note = "The steps of all seeds in a job, over its whole wall time."
    figure, panels = _panels(canvas, frame, names, note)
    for env, rows in frame.groupby("env", sort=False):
        colours = rows.algorithm.map(canvas.colours).tolist()
        panels[env].barh(rows.place, rows.throughput, 0.6, color=colours, alpha=0.75, linewidth=0)
        panels[env].hlines(rows.place, rows.low, rows.high, color="black", linewidth=1.2)
        for row in rows.itertuples():
            above: dict[str, Any] = {"xytext": (3, 1), "textcoords": "offset points", "size": 7}
            panels[env].annotate(f"{row.throughput:,.0f}", (row.throughput, row.place), **above)
        panels[env].set_xlim(0, REACH * rows.throughput.max())
        count_steps(panels[env])
    canvas.name_axes(list(panels.values()), "Env steps per second")
    return figure


def time_breakdown(canvas: Canvas) -> Figure:
    frame, names = _named(canvas, canvas.analysis.phases)
    note = (
        "A job's time is divided among the seeds that it trained together. A command has no "
        "timers, so all its time is 'other'. The line at a part's end is for that part's length:"
    )
    swatches = {phase: PHASE_COLOURS[phase] for phase in present_phases(frame)}
    figure, panels = _panels(canvas, frame, names, note, swatches=swatches)
    for env, rows in frame.groupby("env", sort=False):
        left = rows.groupby("place").share_s.cumsum() - rows.share_s
        colours = rows.phase.map(PHASE_COLOURS).tolist()
        panels[env].barh(rows.place, rows.share_s, 0.7, left, color=colours, linewidth=0)
        # Staggered, so that the intervals of neighbouring parts do not merge.
        lanes = rows.place + 0.14 * (rows.groupby("place").cumcount() % 5 - 2)
        panels[env].hlines(lanes, left + rows.low, left + rows.high, color="black", linewidth=0.7)
        panels[env].set_xlim(0, REACH * (left + rows.share_s).max())
    canvas.name_axes(list(panels.values()), "Wall time per seed (s)")
    return figure
