"""What all figures share: an algorithm's look, the panels, the legend and the footnote."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from seedbed.analysis.results import Analysis

# Okabe and Ito's colours without their yellow, then five of Paul Tol's.
PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
PALETTE += ["#882255", "#999933", "#332288", "#44aa99", "#888888"]
# No twelve colours are distinct to every eye, so later algorithms differ in their dashes too.
DASHES: list[Any] = ["-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2, 1))]
PER_DASH = 6
CHARACTER_INCHES = 0.068
LINE_INCHES = 0.16
MAX_LABEL = 44
MAX_ROW_INCHES = 10
MAX_COLUMNS = 6
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8.5,
    "grid.color": "#e6e6e6",
    "font.family": "DejaVu Sans",
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
}


def wrapped(label: str, width: int = MAX_LABEL) -> str:
    return textwrap.fill(label, width, break_on_hyphens=False)


def label_inches(labels: Sequence[str]) -> float:
    return CHARACTER_INCHES * min(MAX_LABEL, max(map(len, labels), default=0))


def row_inches(labels: Sequence[str]) -> float:
    return 0.08 + LINE_INCHES * max(wrapped(label).count("\n") + 1 for label in labels)


class Canvas:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        chosen = analysis.grid.study.report.colors
        # By place in the study file, so that neither `order` nor a new last entry recolours.
        labels = [variant.label for variant in analysis.grid.variants]
        free = cycle([colour for colour in PALETTE if colour not in chosen.values()] or PALETTE)
        self.colours = {label: chosen.get(label) or next(free) for label in labels}
        self.dashes = {label: DASHES[i // PER_DASH % len(DASHES)] for i, label in enumerate(labels)}

    def panels(
        self,
        titles: Sequence[str],
        size: tuple[float, float],
        note: str,
        legend: Sequence[str] = (),
        margin: float = 0,
        swatches: Mapping[str, str] | None = None,
        **sharing: Any,
    ) -> tuple[Figure, list[Axes]]:
        """A figure with a panel of `size` inches per title, the legend above and `note` below.

        The legend shows algorithms or, given `swatches`, their names and colours.
        """
        legend = list(swatches or legend)
        count = len(titles)
        fits_one_row = count * size[0] <= MAX_ROW_INCHES
        columns = count if fits_one_row else min(MAX_COLUMNS, math.ceil(math.sqrt(count)))
        rows = math.ceil(count / columns)
        width = max(5.2, columns * size[0] + margin + 0.3)
        per_row = max(1, int(width / (label_inches(legend) + 0.7)))
        legend_rows = math.ceil(len(legend) / per_row)
        above = 0.1 + legend_rows * row_inches(legend) if legend else 0.02
        if not self.analysis.is_complete:
            note = f"{self.analysis.completeness} {note}"
        note = textwrap.fill(note, int(width / 0.058))
        below = 0.08 + 0.125 * (note.count("\n") + 1)
        height = rows * size[1] + above + below + 0.3

        figure = Figure(figsize=(width, height), layout="constrained")
        engine: Any = figure.get_layout_engine()
        engine.set(rect=(0, below / height, 1, 1 - (above + below) / height))
        figure.text(0.06 / width, 0.05 / height, note, size=7, color="#444444", va="bottom")
        if legend:
            handles = [
                Patch(color=swatches[name]) if swatches else Line2D([], [], **self.line(name))
                for name in legend
            ]
            names, ncols = list(map(wrapped, legend)), math.ceil(len(legend) / legend_rows)
            figure.legend(handles, names, loc="upper center", ncols=ncols, frameon=False)
        axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
        for index, panel in enumerate(axes):
            if index >= count:
                panel.remove()
                continue
            panel.set_title(wrapped(titles[index], int(size[0] / 0.085)))
            panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        return figure, axes[:count]

    def name_axes(self, axes: Sequence[Axes], x: str, y: str = "") -> None:
        """On the left column, and on each column's lowest panel."""
        columns = axes[0].get_gridspec().ncols  # type: ignore[union-attr]
        for index, panel in enumerate(axes):
            panel.set_xlabel(x if index >= len(axes) - columns else "")
            panel.set_ylabel("" if index % columns else y)

    def line(self, label: str) -> dict[str, Any]:
        return {"color": self.colours[label], "linestyle": self.dashes[label], "linewidth": 1.6}

    def band(self, panel: Axes, label: str, x: pd.Series, rows: pd.DataFrame, y: str) -> None:
        """A line with its interval. Where some of the runs have no data it is thin and dotted."""
        whole = rows.n == rows.n.max()
        opacity = 0.18 if len(self.analysis.algorithms) <= 4 else 0.08
        colour, marker = self.colours[label], "o" if whole.sum() == 1 else None
        panel.plot(x, rows[y].where(whole), marker=marker, markersize=4, **self.line(label))
        if not whole.all():
            # The mean of a minority would look like a sudden rise or collapse.
            most = rows[y].where(rows.n > rows.n.max() / 2)
            panel.plot(x, most, color=colour, linestyle=":", linewidth=0.8)
        # A hole where seeds tie would also take away the band on either side of it.
        low, high = (
            rows[end].astype(float).fillna(rows[y]).where(whole) for end in ("low", "high")
        )
        panel.fill_between(x, low, high, color=colour, alpha=opacity, linewidth=0)
        if marker:
            panel.vlines(x, low, high, color=colour, alpha=0.5)

    def intervals(self, panel: Axes, rows: pd.DataFrame, places: Sequence[float], y: str) -> None:
        """A bar from `low` to `high` for each row, with a tick at the estimate."""
        for place, (_, row) in zip(places, rows.iterrows(), strict=True):
            if pd.notna(row["low"]):
                colour, span = self.colours[row["algorithm"]], row["high"] - row["low"]
                bar = panel.barh(
                    place, span, 0.6, row["low"], color=colour, alpha=0.45, linewidth=0
                )
                bar[0].sticky_edges.x.clear()
            panel.vlines(row[y], place - 0.3, place + 0.3, color="black", linewidth=1.5, zorder=4)

    def name_rows(self, panel: Axes, names: Sequence[str]) -> None:
        panel.set_yticks(range(len(names)), list(map(wrapped, names)))
        panel.set_ylim(len(names) - 0.4, -0.6)
        panel.grid(False, axis="y")


def band_caveats(rows: pd.DataFrame) -> str:
    """What `Canvas.band` draws where these rows have no interval."""
    is_tied = rows.low.isna() & (rows.n > 1)
    return " A band closes where there is no spread to estimate it from." if is_tied.any() else ""


def count_steps(panel: Axes) -> None:
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
