"""Making the figures: a size, a grid of axes, the legend and the footnote around each `Plot`."""

import io
import math
import textwrap
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

from seedbed.analysis.results import Analysis
from seedbed.files import write_atomically
from seedbed.report.figures.base import Plot, plot_of
from seedbed.report.figures.registry import KINDS, figures_of
from seedbed.report.styles import STYLE, label_inches, row_inches, wrapped

DPI = 150
MAX_PIXELS = 30e6
MAX_ROW_INCHES = 10
MAX_COLUMNS = 6


def write_figures(analysis: Analysis, folder: Path) -> None:
    sns.set_theme(style="whitegrid", rc=STYLE)
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    # A parameter may have left the sweep, or the last metric the study.
    for kind in KINDS:
        for old in [] if kind.is_in_every_report else folder.glob(f"{kind.name}[._]*"):
            old.unlink()
    for entry in figures_of(analysis.grid):
        plot = plot_of(entry, analysis)
        figure = make_figure(plot) if plot.has_data() else _placeholder(entry.name)
        dpi = min(DPI, (MAX_PIXELS / np.prod(figure.get_size_inches())) ** 0.5)
        for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=dpi, metadata=metadata)
            write_atomically(folder / f"{entry.name}.{suffix}", content.getvalue())
            figure.set_layout_engine("none")


def make_figure(plot: Plot) -> Figure:
    """As large as its panels ask for, with the legend above and the footnote below."""
    panels, handles = plot.panels(), plot.legend_handles()
    count, size, legend = len(panels.titles), panels.size, list(handles)
    fits_one_row = count * size[0] <= MAX_ROW_INCHES
    columns = count if fits_one_row else min(MAX_COLUMNS, math.ceil(math.sqrt(count)))
    rows = math.ceil(count / columns)
    width = max(5.2, columns * size[0] + panels.margin + 0.3)
    per_row = max(1, int(width / (label_inches(legend) + 0.7)))
    legend_rows = math.ceil(len(legend) / per_row)
    above = 0.1 + legend_rows * row_inches(legend) if legend else 0.02
    note = textwrap.fill(plot.caption(), int(width / 0.058))
    below = 0.08 + 0.125 * (note.count("\n") + 1)
    height = rows * size[1] + above + below + 0.3

    figure = Figure(figsize=(width, height), layout="constrained")
    engine: Any = figure.get_layout_engine()
    engine.set(rect=(0, below / height, 1, 1 - (above + below) / height))
    figure.text(0.06 / width, 0.05 / height, note, size=7, color="#444444", va="bottom")
    if legend:
        names, ncols = list(map(wrapped, legend)), math.ceil(len(legend) / legend_rows)
        figure.legend(list(handles.values()), names, loc="upper center", ncols=ncols, frameon=False)
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=panels.share_y).ravel())
    for spare in axes[count:]:
        spare.remove()
    plot.render(axes[:count])
    return figure


def _placeholder(name: str) -> Figure:
    """The rules expect the same files of every study."""
    figure = Figure(figsize=(5.2, 0.8))
    text = f"This study has no data for the figure '{name.replace('_', ' ')}'."
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure
