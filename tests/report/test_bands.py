"""What surrounds a mean curve, a named figure's axes and legend, and the sensitivity plot."""

import matplotlib
import numpy as np
import pytest

from seedbed.analysis.analyse import analyse
from seedbed.errors import SeedbedError
from seedbed.report import paper
from seedbed.report.figures import layout, theme
from stored_scores import store

SCORES = np.array([100.0, 110, 150])


def drawn(project, request, algorithms="[ppo]", report=""):
    figures = f"figures: {{f: {{{request}}}}}"
    text = (
        f"seeds: 3\nenvs: [CartPole-v1]\nalgorithms: {algorithms}\nreport: {{{figures}, {report}}}"
    )
    grid = project.study(text + "\nstatistics: {resamples: 100}").grid()
    for index, cell in enumerate(grid.cells):
        store(grid, cell.label, SCORES + 20 * index, start=10)
    plot = paper.named_plot(analyse(grid), "f")
    with matplotlib.rc_context(theme.for_paper(None, None)):
        return layout.make_paper_figure(plot, grid.study.report.figures["f"], "f"), plot


@pytest.mark.parametrize(
    ("band", "top", "said"),
    [
        ("std", 120 + SCORES.std(ddof=1), "one standard deviation"),
        ("sem", 120 + SCORES.std(ddof=1) / 3**0.5, "one standard error"),
        ("range", 150, "lowest seed to the highest"),
    ],
)
def test_a_band_is_what_its_caption_says(project, band, top, said):
    figure, plot = drawn(project, f"kind: learning_curves, band: {band}", report="band: none")
    assert figure.axes[0].collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(top)
    assert said in plot.caption() and "95%" not in plot.caption()


@pytest.mark.parametrize(("band", "ends"), [("seeds", [120, *SCORES]), ("none", [120])])
def test_lines_in_place_of_a_band(project, band, ends):
    (panel,) = drawn(project, "kind: learning_curves", report=f"band: {band}")[0].axes
    assert [line.get_ydata()[-1] for line in panel.lines] == ends and not panel.collections


def test_labels_and_limits(project):
    request = (
        "kind: learning_curves, xlabel: Frames, ylabel: '$R$', ylim: [0, 1e3], xlim: [5, null]"
    )
    (panel,) = drawn(project, request)[0].axes
    assert (panel.get_xlabel(), panel.get_ylabel(), panel.get_ylim()) == (
        "Frames",
        "$R$",
        (0, 1000),
    )
    assert panel.get_xlim()[0] == 5
    with pytest.raises(SeedbedError, match="low end must come first"):
        drawn(project, "kind: learning_curves, ylim: [5, 1]")


def test_seven_entries_get_bars_and_a_fifth_of_a_column_for_their_legend(project):
    sweep = "{ppo: {sweep: {gae_lambda: [0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]}}}"
    figure, plot = drawn(project, "kind: learning_curves, width: 3.25in", sweep)
    width, height = figure.legends[0].get_window_extent().size / figure.bbox.size
    assert width <= 1 and height <= 0.2
    assert "bars for 95%" in plot.caption()
    assert {type(x).__name__ for x in figure.axes[0].collections} == {"LineCollection"}


def test_the_sensitivity_plot_colours_series_and_has_the_others_as_level_lines(project):
    entries = "{ppo: {sweep: {gamma: [0.9, 0.99], gae_lambda: [0.8, 0.9]}}, dqn: {}}"
    names = "names: {gamma: Discount, gae_lambda: Trace, dqn: DQN}"
    figure, plot = drawn(project, "kind: sensitivity_gamma", entries, names)
    legend = [text.get_text() for text in figure.legends[0].texts]
    assert legend == ["ppo, Trace = 0.8", "ppo, Trace = 0.9", "DQN"]
    lines = figure.axes[0].lines
    assert len({line.get_color() for line in lines}) == len(lines) == 3
    assert list(lines[-1].get_ydata()) == [200, 200]
    assert plot.title == "Sensitivity to Discount"
