"""A comparison as a figure: each pair's ratios, and the timers that differ most."""

import textwrap
import warnings
from pathlib import Path

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seedbed.perf.compare.model import Comparison, Estimate, Result
from seedbed.perf.compare.verdict import timed, values
from seedbed.perf.compare.wording import TIMERS_SHOWN, WORDS, said
from seedbed.report.figures.styles import PALETTE, wrapped
from seedbed.report.figures.theme import STYLE

GREY = "#888888"


def write_figure(comparison: Comparison, result: Result, path: Path) -> None:
    sns.set_theme(style="whitegrid", rc=STYLE)
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    figure = Figure(figsize=(8, 3.3), layout="constrained")
    panels = figure.subplots(1, 2 if result.timers else 1, squeeze=False)[0]
    _ratios(panels[0], comparison, result)
    note = f"{said('variants', comparison)} A dot per pair. {said('method', comparison)}"
    if result.timers:
        _timers(panels[1], result)
        note += " Timers in colour differ after Holm's correction."
    figure.suptitle(textwrap.fill(said("verdict", comparison), 105), size=10)
    figure.supxlabel(textwrap.fill(note, 145), size=7, color="#444444", x=0.01, ha="left")
    figure.savefig(path, dpi=150)


def _ratios(panel: Axes, comparison: Comparison, result: Result) -> None:
    for place, (metric, ratio) in enumerate(result.ratios.items()):
        baseline, candidate = values(timed(comparison.pairs), metric)
        _bar(panel, place, ratio, PALETTE[0])
        lanes = place + np.linspace(-0.22, 0.22, ratio.n)
        panel.scatter(candidate / baseline, lanes, s=9, color=PALETTE[0], linewidth=0, zorder=3)
    _frame(panel, [WORDS.names[metric] for metric in result.ratios], 1, "Candidate / baseline")


def _timers(panel: Axes, result: Result) -> None:
    changes = result.timers[:TIMERS_SHOWN]
    for place, change in enumerate(changes):
        _bar(panel, place, change, PALETTE[1] if change.differs else GREY)
    _frame(panel, list(map(WORDS.timer, changes)), 0, "Difference in own time (s)")


def _bar(panel: Axes, place: int, estimate: Estimate, colour: str) -> None:
    if estimate.low is not None and estimate.high is not None:
        ends = [estimate.low, estimate.high]
        panel.fill_between(ends, place - 0.3, place + 0.3, color=colour, alpha=0.4, linewidth=0)
    panel.vlines(estimate.estimate, place - 0.3, place + 0.3, color="black", zorder=4)


def _frame(panel: Axes, names: list[str], no_change: float, label: str) -> None:
    panel.axvline(no_change, color=GREY, linewidth=1, linestyle="--")
    panel.set_yticks(range(len(names)), [wrapped(name, 30) for name in names])
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.grid(False, axis="y")
    panel.locator_params(axis="x", nbins=5)
    panel.set_xlabel(label)
