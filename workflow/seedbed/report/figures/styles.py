"""What all figures share: an algorithm's look, the marks for intervals, and the axes' labels."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from matplotlib.transforms import Bbox

from seedbed.analysis.results import Analysis
from seedbed.report.figures.theme import scaled
from seedbed.report.markup import plain_text
from seedbed.report.names import Name, joined, spans

# Okabe and Ito's colours without their yellow, then five of Paul Tol's.
PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
PALETTE += ["#882255", "#999933", "#332288", "#44aa99", "#888888"]
# No twelve colours are distinct to every eye, so later algorithms differ in their dashes too.
DASHES: list[Any] = ["-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2, 1))]
PER_DASH = 6
MARKERS = "os^Dv*P<>"
"""For those that share a colour. Numerals follow."""
REFERENCE_DASHES = [(0, (6, 3)), (0, (1, 1.5)), (0, (6, 2, 1, 2)), (0, (3, 1.5, 1, 1.5, 1, 1.5))]
REFERENCE_GREYS = ["#333333", "#999999"]
CHARACTER_INCHES = 0.068
LINE_INCHES = 0.16
MAX_LABEL = 44


def wrapped(label: str, width: int = MAX_LABEL) -> str:
    return textwrap.fill(label, width, break_on_hyphens=False)


def drawn(text: str, width: int = MAX_LABEL) -> str:
    """Wrapped and escaped, for a Text with `parse_math`."""
    maths = [part for part, is_maths in spans(text) if is_maths]
    # While the lines are broken, a word of about its length stands for each piece of maths.
    words = [
        "\0" * len(plain_text(Name(f"${x}$")).replace(" ", "")) + "\1" if is_maths else x
        for x, is_maths in spans(text)
    ]
    lines = textwrap.fill("".join(words), max([width, *map(len, maths)]), break_on_hyphens=False)
    escaped = str(joined(lines.replace("\0", "")))
    for part in maths:
        escaped = escaped.replace("\1", f"${part}$", 1)
    return escaped


def _marker(index: int) -> str:
    return MARKERS[index] if index < len(MARKERS) else f"${index}$"


def label_inches(labels: Sequence[str]) -> float:
    return CHARACTER_INCHES * min(MAX_LABEL, max(map(len, map(plain_text, labels)), default=0))


def row_inches(labels: Sequence[str]) -> float:
    return 0.08 + LINE_INCHES * max(drawn(label).count("\n") + 1 for label in labels)


class Styles:
    """Each algorithm's colour, dashes and marker: the same in all figures, and like no other's."""

    def __init__(self, analysis: Analysis) -> None:
        self._study = analysis.grid.study
        self._band_opacity = 0.18 if len(analysis.algorithms) <= 4 else 0.08
        chosen = analysis.grid.study.report.colors
        # By place in the study file, so that neither `order` nor a new last entry recolours.
        labels = [variant.label for variant in analysis.grid.variants]
        free = cycle([colour for colour in PALETTE if colour not in chosen.values()] or PALETTE)
        self.colours = {label: chosen.get(label) or next(free) for label in labels}
        self.dashes = {label: DASHES[i // PER_DASH % len(DASHES)] for i, label in enumerate(labels)}
        self.markers: dict[str, str] = {}
        self._is_marked: dict[str, bool] = {}
        uses: Counter[Any] = Counter()
        for label, colour in self.colours.items():
            self.markers[label] = _marker(uses[colour])
            self._is_marked[label] = uses[colour, self.dashes[label]] > 0
            uses.update([colour, (colour, self.dashes[label])])

    def reference(self, name: str) -> dict[str, Any]:
        """Keywords for its line: grey, with the same dashes on every env."""
        envs = self._study.envs.values()
        index = list(dict.fromkeys(x for env in envs for x in env.references)).index(name)
        grey = REFERENCE_GREYS[index // len(REFERENCE_DASHES) % len(REFERENCE_GREYS)]
        dashes = REFERENCE_DASHES[index % len(REFERENCE_DASHES)]
        look = {"color": grey, "linestyle": dashes, "linewidth": scaled(1)}
        turn = index // (len(REFERENCE_DASHES) * len(REFERENCE_GREYS))
        return look | {"marker": _marker(turn)} if turn else look

    def references(
        self, panel: Axes, env: str, axis: str = "y", span: tuple[float, float] = (0, 1)
    ) -> None:
        """A line for each of the env's, across `span` of the panel, whose `axis` grows to fit."""
        if not (references := self._study.env(env).references):
            return
        shown = [*getattr(panel, f"get_{axis}lim")()]
        margin = 0.05 * np.ptp([*shown, *references.values()])
        shown += [value + side for value in references.values() for side in (-margin, margin)]
        panel.set(**{f"{axis}lim": (min(shown), max(shown))})
        draw = panel.axhline if axis == "y" else panel.axvline
        for name, value in references.items():
            draw(value, *span, label=name, **self.reference(name))

    def line(self, label: str) -> dict[str, Any]:
        """Keywords for `Axes.plot`."""
        look = {"color": self.colours[label], "linestyle": self.dashes[label]}
        look |= {"linewidth": rcParams["lines.linewidth"], "markersize": scaled(5)}
        marks = {"marker": self.markers[label], "markevery": 0.12}
        return look | marks if self._is_marked[label] else look

    def dot(self, label: str) -> dict[str, Any]:
        """Keywords for `Axes.plot`, in a figure that has dots in place of lines."""
        look = {"color": self.colours[label], "marker": self.markers[label], "linestyle": "none"}
        is_numeral = len(self.markers[label]) > 1
        return look | {"markersize": scaled(5), "markeredgewidth": 0.3 if is_numeral else 0}

    def band(self, panel: Axes, label: str, x: pd.Series, rows: pd.DataFrame, y: str) -> None:
        """A line with its interval. Where some of the runs have no data it is thin and dotted."""
        whole = rows.n == rows.n.max()
        colour, is_point = self.colours[label], whole.sum() == 1
        panel.plot(x, rows[y].where(whole), **(self.dot if is_point else self.line)(label))
        if not whole.all():
            # The mean of a minority would look like a sudden rise or collapse.
            most = rows[y].where(rows.n > rows.n.max() / 2)
            panel.plot(x, most, color=colour, linestyle=":", linewidth=0.8)
        # A hole where seeds tie would also take away the band on either side of it.
        low, high = (
            rows[end].astype(float).fillna(rows[y]).where(whole) for end in ("low", "high")
        )
        panel.fill_between(x, low, high, color=colour, alpha=self._band_opacity, linewidth=0)
        if is_point:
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
            panel.vlines(
                row[y], place - 0.3, place + 0.3, color="black", linewidth=scaled(1.5), zorder=4
            )


def label_axes(axes: Sequence[Axes], x: str, y: str = "") -> None:
    """`x` under each column's lowest panel, and `y` beside each row's first."""
    boxes = [Bbox(panel.bbox.get_points()) for panel in axes]
    for panel, own in zip(axes, boxes, strict=True):
        is_lowest = not any(
            box.y0 < own.y0 and box.x0 < own.x1 and own.x0 < box.x1 for box in boxes
        )
        is_first = not any(box.x0 < own.x0 and box.y0 < own.y1 and own.y0 < box.y1 for box in boxes)
        panel.set_xlabel(drawn(x) if is_lowest else "", parse_math=True)
        panel.set_ylabel(drawn(y) if is_first else "", parse_math=True)


def label_rows(panel: Axes, names: Sequence[str]) -> None:
    panel.set_yticks(range(len(names)), list(map(drawn, names)), parse_math=True)
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.grid(False, axis="y")


def band_caveats(rows: pd.DataFrame) -> str:
    """What `Styles.band` draws where these rows have no interval."""
    is_tied = rows.low.isna() & (rows.n > 1)
    return " A band closes where there is no spread to estimate it from." if is_tied.any() else ""


def band_notes(panels: Sequence[pd.DataFrame], smoothing: int) -> str:
    """How to read panels of bands that are limited by `y_limits`."""
    cells = [(own, y_limits(rows)) for rows in panels for _, own in rows.groupby("algorithm")]
    note = band_caveats(pd.concat(panels))
    if any(_overflows(own, *limits) for own, limits in cells):
        note += " Some bands go on beyond their panel."
    if any(own.n.nunique() > 1 for own, _ in cells):
        note += " Dotted where some seeds have no data, and not drawn where half have none."
    if smoothing > 1:
        note += f" Each run is smoothed over {smoothing // 2 * 2 + 1} points."
    return note


def y_limits(bands: pd.DataFrame) -> tuple[float, float]:
    """With two seeds a t band is many times the height of the curves, and would flatten them."""
    low, high = bands["mean"].min(), bands["mean"].max()
    margin = (high - low) * 0.75 or np.inf
    return low - margin, high + margin


def _overflows(band: pd.DataFrame, bottom: float, top: float) -> bool:
    drawn = band[band.n == band.n.max()]
    return bool((drawn.low < bottom).any() or (drawn.high > top).any())


def abbreviate_x_ticks(panel: Axes) -> None:
    """20k for 20000."""
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
