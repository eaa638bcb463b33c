"""Making the figures: a size, a grid of axes, the legend and the footnote around each `Plot`."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend

from seedbed.analysis.results import Analysis
from seedbed.errors import SeedbedError
from seedbed.files import write_atomically
from seedbed.report.figures import theme
from seedbed.report.figures.base import Panels, Plot, plot_of
from seedbed.report.figures.registry import figures_of
from seedbed.report.figures.styles import drawn, label_axes, label_inches, row_inches
from seedbed.report.markup import plain_text
from seedbed.report.names import Name
from seedbed.study.report import NamedFigure

DPI = 150
MAX_PIXELS = 30e6
MAX_ROW_INCHES = 10
MAX_COLUMNS = 6
PAGE_INCHES = 7.6
"""The most for a named figure's panels, which leaves a page room for its legend and caption."""
LEGEND_SHARE = 0.19
"""The most of a named figure's height."""
LEGEND_SIZES = (1, 0.875, 0.75)
NARROWEST_PANEL = 1.4
"""Inches, with its ticks, at the standard font size."""
OPTIONS: dict[str, dict[str, Any]] = {
    # The usual level takes 60% longer, for files that are 4% smaller.
    "png": {"pil_kwargs": {"compress_level": 3}},
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
}


def write_figures(analysis: Analysis, folder: Path) -> None:
    # Maths takes its letters from the first font alone.
    has_maths = "$" in "".join(analysis.grid.study.report.names.values())
    fonts = theme.FONT if has_maths else theme.quick_fonts()
    with matplotlib.rc_context(theme.STYLE | {"font.family": fonts}):
        for entry in figures_of(analysis.grid):
            plot = plot_of(entry, analysis)
            figure = make_figure(plot) if plot.has_data() else placeholder(entry.name)
            save(figure, folder / entry.name, ["png", "pdf"], DPI)


def save(figure: Figure, stem: Path, formats: Sequence[str], dpi: float) -> None:
    dpi = min(dpi, (MAX_PIXELS / np.prod(figure.get_size_inches())) ** 0.5)
    for suffix in formats:
        content = io.BytesIO()
        figure.savefig(content, format=suffix, dpi=dpi, **OPTIONS[suffix])
        write_atomically(stem.with_name(f"{stem.name}.{suffix}"), content.getvalue())


def make_figure(plot: Plot) -> Figure:
    """As large as its panels ask for, with the legend above and the footnote below."""
    panels = plot.panels()
    handles = plot.legend_handles(panels)
    count, size, legend = len(panels.titles), panels.size, list(handles)
    fits_one_row = count * size[0] <= MAX_ROW_INCHES
    columns = count if fits_one_row else min(MAX_COLUMNS, math.ceil(math.sqrt(count)))
    width = max(5.2, columns * size[0] + panels.margin + 0.3)
    per_row = max(1, int(width / (label_inches(legend) + 0.7)))
    legend_rows = math.ceil(len(legend) / per_row)
    above = 0.1 + legend_rows * row_inches(legend) if legend else 0.02
    note = textwrap.fill(plain_text(plot.caption(panels)), int(width / 0.058))
    below = 0.08 + 0.125 * (note.count("\n") + 1)
    height = math.ceil(count / columns) * size[1] + above + below + 0.3

    figure = _figure(width, height)
    figure.text(0.06 / width, 0.05 / height, note, size=7, color="#444444", va="bottom")
    if legend:
        _legend(figure, handles, math.ceil(len(legend) / legend_rows))
    _draw_panels(figure, plot, panels, columns, size[0])
    _lay_out(figure, above, below)
    return figure


def make_paper_figure(plot: Plot, request: NamedFigure, key: str) -> Figure:
    """Exactly as wide as was asked, and without the footnote."""
    panels, scale = plot.panels(), theme.scaled(1)
    handles = plot.legend_handles(panels)
    count, room = len(panels.titles), request.width - scale * panels.margin
    most = max(1, int(room / (scale * min(NARROWEST_PANEL, 0.6 * panels.size[0]))))
    rows = math.ceil(count / (request.columns or most))
    columns = min(count, request.columns or math.ceil(count / rows))
    panel_width = max(room / columns, 0.5)
    # A panel of labelled rows is as high as their text, however narrow it is.
    natural = scale * panels.size[1]
    panel_height = natural if panels.margin else min(natural, max(0.7 * panel_width, 1.6 * scale))

    if not panels.margin:
        panel_height = min(panel_height, max(PAGE_INCHES / rows, scale))

    figure, tallest = _figure(request.width, 10), max(rows * panel_height, request.width)
    above = _narrow_legend(figure, handles, LEGEND_SHARE * (request.height or tallest))
    natural_height = max(rows * panel_height + above + 0.2 * scale, above / LEGEND_SHARE)
    figure.set_figheight(request.height or natural_height)
    _draw_panels(figure, plot, panels, columns, panel_width)
    label_axes(figure.axes, *(x and Name(x) for x in (request.xlabel, request.ylabel)))
    for panel in figure.axes:
        panel.set(**request.model_dump(include={"xlim", "ylim"}, exclude_none=True))
    for label in (axis.label for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)):
        # At the figure's edge. Matplotlib would also break a line within maths.
        label.set_wrap("$" not in label.get_text())
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "constrained_layout not applied")
        try:
            _lay_out(figure, above, 0)
        except UserWarning:
            raise SeedbedError(
                f"report.figures.{key}: its labels leave no room for the panels. Give it more "
                "width or height, fewer columns, a smaller font_size or shorter names."
            ) from None
    return figure


def _narrow_legend(figure: Figure, handles: dict[str, Any], room: float) -> float:
    """In as few rows as fit, and in smaller type if it is then higher than `room`. Its height."""
    inches, height = figure.get_figwidth(), 0.0
    sizes = [theme.scaled(theme.FONT_SIZE) * share for share in LEGEND_SIZES]
    fewest_rows_first = dict.fromkeys(
        math.ceil(len(handles) / (x + 1)) for x in range(len(handles))
    )
    for size in sizes if handles else []:
        for columns in fewest_rows_first:
            figure.legends.clear()
            options = {} if size == sizes[0] else {"fontsize": size}
            legend = _legend(figure, handles, columns, int(106 * inches / size), **options)
            width, height = (pixels / figure.dpi for pixels in legend.get_window_extent().size)
            if width <= inches:
                break
        if height <= room:
            break
    return height


def placeholder(name: str, width: float = 5.2) -> Figure:
    """The rules expect the same files of every study."""
    figure = _figure(width, 0.8)
    text = f"This study has no data for the figure '{name.replace('_', ' ')}'."
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True)
    return figure


def _figure(width: float, height: float) -> Figure:
    """With one canvas for the layout and the PNG, so that each text is measured once."""
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    figure = Figure((width, height), min(DPI, (MAX_PIXELS / width / height) ** 0.5))
    FigureCanvasAgg(figure)
    return figure


def _legend(
    figure: Figure, handles: dict[str, Any], columns: int, characters: int = 44, **options: Any
) -> Legend:
    names = [drawn(name, characters) for name in handles]
    legend = figure.legend(
        list(handles.values()), names, loc="upper center", ncols=columns, frameon=False, **options
    )
    for text in legend.texts:
        text.set_parse_math(True)
    return legend


def _draw_panels(figure: Figure, plot: Plot, panels: Panels, columns: int, inches: float) -> None:
    count = len(panels.titles)
    rows = math.ceil(count / columns)
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=panels.share_y).ravel())
    for spare in axes[count:]:
        spare.remove()
    plot.render(axes[:count], inches, panels)


def _lay_out(figure: Figure, above: float, below: float) -> None:
    """Once: a figure that keeps a layout engine is drawn twice for each of its files."""
    height = figure.get_figheight()
    ConstrainedLayoutEngine(rect=(0, below / height, 1, 1 - (above + below) / height)).execute(
        figure
    )
    # Each drawing would otherwise measure all tick labels again, to place these beside them.
    for panel in figure.axes:
        for axis in (panel.xaxis, panel.yaxis):
            if axis.get_label_text():
                axis.get_tightbbox()
            place = axis.label.get_transform().transform(axis.label.get_position())
            axis.set_label_coords(*panel.transAxes.inverted().transform(place))
