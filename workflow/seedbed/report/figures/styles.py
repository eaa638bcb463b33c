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
from seedbed.report.wording import seeds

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
MOST_BANDS = 4
FEW_POINTS = 8
"""So few are marked, or the straight line between two would pass for slow learning."""
BARS = "bars"
"""The interval at a few steps, which differ among the algorithms, as more bands would be mud."""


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
    whole, width = "".join(words), max([width, *map(len, maths)])
    lines = textwrap.fill(whole, width, break_on_hyphens=max(map(len, whole.split(" "))) > width)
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
        self._shown = analysis.algorithms
        self.choose_band(None)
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

    def choose_band(self, band: str | None) -> None:
        default = "interval" if len(self._shown) <= MOST_BANDS else BARS
        self.band_kind = band or self._study.report.band or default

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
        """A line with its band. Where some of the runs have no data it is thin and dotted."""
        whole = rows.n == rows.n.max()
        colour, is_point = self.colours[label], whole.sum() == 1
        look = self.dot(label) if is_point else self.line(label)
        if 1 < len(rows) <= FEW_POINTS:
            look |= {"marker": self.markers[label], "markevery": 1, "markersize": scaled(3.5)}
        panel.plot(x, rows[y].where(whole), **look)
        if not whole.all():
            # The mean of a minority would look like a sudden rise or collapse.
            most = rows[y].where(rows.n > rows.n.max() / 2)
            panel.plot(x, most, color=colour, linestyle=":", linewidth=0.8)
        if self.band_kind == "seeds" and "runs" in rows:
            panel.plot(x, rows.runs.tolist(), color=colour, linewidth=scaled(0.5), alpha=0.45)
            return
        if self.band_kind == "none":
            return
        # A hole where seeds tie would also take away the band on either side of it.
        low, high = (end.astype(float).fillna(rows[y]).where(whole) for end in self.ends(rows))
        if self.band_kind == BARS or is_point:
            place = (self._shown.index(label) + 1) / len(self._shown)
            at = np.unique(((np.arange(3) + place) / 3 * (whole.sum() - 1)).round().astype(int))
            ends = (column[whole].iloc[at] for column in (x, low, high))
            panel.vlines(*ends, color=colour, linewidth=scaled(1), alpha=0.8)
        else:
            opacity = 0.18 if len(self._shown) <= MOST_BANDS else 0.12
            panel.fill_between(x, low, high, color=colour, alpha=opacity, linewidth=0)

    def ends(self, rows: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        """Of the band. What pools envs has no single runs, and so always has its interval."""
        if self.band_kind in ("interval", BARS) or "runs" not in rows:
            return rows.low, rows.high
        if self.band_kind == "none":
            return rows["mean"], rows["mean"]
        runs = pd.DataFrame(rows.runs.tolist(), rows.index, dtype=float)
        if self.band_kind in ("range", "seeds"):
            return runs.min(axis=1), runs.max(axis=1)
        half = runs.std(axis=1) if self.band_kind == "std" else runs.sem(axis=1)
        return rows["mean"] - half, rows["mean"] + half

    def band_note(self, panels: Sequence[pd.DataFrame], method: str) -> str:
        """The caption of panels of mean curves that are limited by `y_limits`."""
        cells = [(own, self.y_limits(x)) for x in panels for _, own in x.groupby("algorithm")]
        drawn = {
            "interval": f" with {method} bands",
            BARS: f", with bars for {method} intervals",
            "std": " with bands of one standard deviation",
            "sem": " with bands of one standard error",
            "range": " with bands from the lowest seed to the highest",
            "seeds": ", with a thin line for each seed",
            "none": "",
        }[self.band_kind]
        note = f"Mean of {seeds(pd.Series([own.n.max() for own, _ in cells]))}{drawn}."
        note += band_caveats(pd.concat(panels)) if self.band_kind == "interval" else ""
        for own, (bottom, top) in cells if self.band_kind != BARS else []:
            low, high = (end[own.n == own.n.max()] for end in self.ends(own))
            if (low < bottom).any() or (high > top).any():
                note += " Some bands go on beyond their panel."
                break
        if any(own.n.nunique() > 1 for own, _ in cells):
            note += " Dotted where some seeds have no data, and not drawn where half have none."
        if (smoothing := self._study.report.smoothing) > 1:
            note += f" Each run is smoothed over {smoothing // 2 * 2 + 1} points."
        return note

    def y_limits(self, bands: pd.DataFrame) -> tuple[float, float]:
        """With two seeds an interval is many times the height of the curves, and flattens them."""
        low, high = bands["mean"].min(), bands["mean"].max()
        margin = (high - low) * 0.75 if self.band_kind in ("interval", BARS) else 0
        return low - (margin or np.inf), high + (margin or np.inf)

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


def label_axes(axes: Sequence[Axes], x: str | None, y: str | None = "") -> None:
    """`x` under each column's lowest panel, and `y` beside each row's first. None leaves it."""
    boxes = [Bbox(panel.bbox.get_points()) for panel in axes]
    for panel, own in zip(axes, boxes, strict=True):
        is_lowest = not any(
            box.y0 < own.y0 and box.x0 < own.x1 and own.x0 < box.x1 for box in boxes
        )
        is_first = not any(box.x0 < own.x0 and box.y0 < own.y1 and own.y0 < box.y1 for box in boxes)
        if x is not None:
            panel.set_xlabel(drawn(x) if is_lowest else "", parse_math=True)
        if y is not None:
            panel.set_ylabel(drawn(y) if is_first else "", parse_math=True)


def label_rows(panel: Axes, names: Sequence[str]) -> None:
    panel.set_yticks(range(len(names)), list(map(drawn, names)), parse_math=True)
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.grid(False, axis="y")


def band_caveats(rows: pd.DataFrame) -> str:
    """What `Styles.band` draws where these rows have no interval."""
    is_tied = rows.low.isna() & (rows.n > 1)
    return " A band closes where there is no spread to estimate it from." if is_tied.any() else ""


def abbreviate_x_ticks(panel: Axes) -> None:
    """20k for 20000."""
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
