"""The figures, each with a footnote that gives its method and n."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from seedbed.analysis.results import Analysis
from seedbed.errors import counted, listed
from seedbed.files import write_atomically
from seedbed.report import captions, wording
from seedbed.report.canvas import (
    STYLE,
    Canvas,
    band_caveats,
    count_steps,
    label_inches,
    row_inches,
    wrapped,
)
from seedbed.report.outputs import sensitivity_figure
from seedbed.report.performance_figures import throughput, time_breakdown
from seedbed.study.commands import as_text

DPI = 150
MAX_PIXELS = 30e6
MAX_LISTED_PAIRS = 15
MAX_DOTS_PER_ROW = 12


def write_figures(analysis: Analysis, folder: Path) -> None:
    sns.set_theme(style="whitegrid", rc=STYLE)
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    canvas, drawn = Canvas(analysis), captions.drawn(analysis)
    for old in folder.glob("sensitivity_*"):
        old.unlink()
    for name, draw in _figures(analysis):
        figure = draw(canvas) if name in drawn else _placeholder(name)
        dpi = min(DPI, (MAX_PIXELS / np.prod(figure.get_size_inches())) ** 0.5)
        for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=dpi, metadata=metadata)
            write_atomically(folder / f"{name}.{suffix}", content.getvalue())
            figure.set_layout_engine("none")


def _figures(analysis: Analysis) -> Iterator[tuple[str, Callable[[Canvas], Figure]]]:
    yield "learning_curves", partial(learning_curves, x="step")
    yield "learning_curves_wall_time", partial(learning_curves, x="seconds")
    yield "final_scores", final_scores
    yield "aggregates", aggregates
    yield "performance_profiles", performance_profiles
    yield "probability_of_improvement", probability_of_improvement
    yield "sample_efficiency", sample_efficiency
    yield "throughput", throughput
    yield "time_breakdown", time_breakdown
    for parameter in captions.swept_parameters(analysis):
        yield sensitivity_figure(parameter), partial(sensitivity, parameter=parameter)


def _placeholder(name: str) -> Figure:
    """The rules expect the same files of every study."""
    figure = Figure(figsize=(5.2, 0.8))
    text = f"This study has no data for the figure '{name.replace('_', ' ')}'."
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def _present(order: list[str], held: Iterable[str]) -> list[str]:
    return sorted(set(held), key=order.index)


def _across_note(analysis: Analysis, counts: pd.Series) -> str:
    envs = analysis.shared_envs
    where = listed(envs) if len(envs) <= 5 else f"{counted(len(envs), 'shared env')}"
    method = wording.across_envs_method(analysis)
    return (
        f"{method} intervals, {wording.seeds(counts)} per env, on {where}. {analysis.normalisation}"
    )


def learning_curves(canvas: Canvas, x: str) -> Figure:
    analysis = canvas.analysis
    bands = analysis.bands.dropna(subset=x)
    envs, labels = (
        _present(analysis.envs, bands.env),
        _present(analysis.algorithms, bands.algorithm),
    )
    cells = bands.groupby(["algorithm", "env"], sort=False)
    note = f"Mean of {wording.seeds(cells.n.max())} with {wording.per_env_method(analysis)} bands."
    note += band_caveats(bands)
    limits = {env: _height_limits(rows["mean"]) for env, rows in bands.groupby("env")}
    if any(_overflows(rows, *limits[env]) for (_, env), rows in cells):
        note += " Some bands go on beyond their panel."
    if (cells.n.nunique() > 1).any():
        note += " Dotted where some seeds have no data, and not drawn where half have none."
    if (smoothing := analysis.grid.study.report.smoothing) > 1:
        note += f" Each run is smoothed over {smoothing // 2 * 2 + 1} points."
    if analysis.summary.diverged.any():
        note += " Diverged runs go on at the low end of the range."
    if x == "seconds":
        note += " A job's time is divided among the seeds that it trained together."
    figure, axes = canvas.panels(envs, (3.3, 2.5) if len(envs) <= 4 else (2.5, 1.9), note, labels)
    panel_of = dict(zip(envs, axes, strict=True))
    for (label, env), rows in cells:
        canvas.band(panel_of[env], label, rows[x], rows, "mean")
    for env, panel in panel_of.items():
        panel.set_ylim(*np.clip(panel.get_ylim(), *limits[env]))
        panel.set_xlim(left=0)
        if x == "step":
            count_steps(panel)
    measure = "Evaluation return" if analysis.grid.measure == "eval" else "Training return"
    canvas.name_axes(axes, "Env steps" if x == "step" else "Wall time per seed (s)", measure)
    return figure


def _height_limits(means: pd.Series) -> tuple[float, float]:
    """With two seeds a t band is many times the height of the curves, and would flatten them."""
    reach = (means.max() - means.min()) * 0.75 or np.inf
    return means.min() - reach, means.max() + reach


def _overflows(band: pd.DataFrame, bottom: float, top: float) -> bool:
    drawn = band[band.n == band.n.max()]
    return bool((drawn.low < bottom).any() or (drawn.high > top).any())


def final_scores(canvas: Canvas) -> Figure:
    analysis, labels = canvas.analysis, canvas.analysis.algorithms
    note = (
        f"A dot per seed, a cross if it diverged; the mean of {wording.seeds(analysis.summary.n)} "
        f"with its {wording.per_env_method(analysis)} interval. "
        f"Score: {wording.score_name(analysis)}."
    )
    size = (2.7 if len(analysis.envs) <= 4 else 2.2, 0.6 + 1.2 * row_inches(labels) * len(labels))
    figure, axes = canvas.panels(
        analysis.envs, size, note, margin=label_inches(labels), sharey=True
    )
    for env, panel in zip(analysis.envs, axes, strict=True):
        rows = analysis.summary[analysis.summary.env == env]
        held = rows[rows.n > 0]
        canvas.intervals(panel, held, [labels.index(label) for label in held.algorithm], "mean")
        for row in rows[rows.n == 0].itertuples():
            place, across = labels.index(row.algorithm), panel.get_yaxis_transform()
            panel.text(0.5, place, row.note, transform=across, ha="center", va="center", size=8)
        runs = analysis.runs[(analysis.runs.env == env) & analysis.runs.score.notna()]
        turn = runs.groupby("algorithm").cumcount()
        lanes = runs.groupby("algorithm").score.transform("size").clip(upper=MAX_DOTS_PER_ROW)
        # Seeds that tie must not hide each other, and a figure must not change between builds.
        places = runs.algorithm.map(labels.index) + 0.56 * ((turn % lanes + 0.5) / lanes - 0.5)
        for status, marker in (("completed", "o"), ("diverged", "X")):
            chosen = runs.status == status
            if chosen.any():
                sns.scatterplot(
                    x=runs.score[chosen],
                    y=places[chosen],
                    color=runs.algorithm[chosen].map(canvas.colours).tolist(),
                    marker=marker,
                    s=18 if marker == "o" else 36,
                    linewidth=0.3,
                    zorder=3,
                    ax=panel,
                )
        canvas.name_rows(panel, labels)
    canvas.name_axes(axes, "Score")
    return figure


def aggregates(canvas: Canvas) -> Figure:
    analysis, frame = canvas.analysis, canvas.analysis.aggregates
    labels = _present(analysis.algorithms, frame.algorithm)
    note = _across_note(analysis, frame.n)
    if frame.low.isna().any():
        note += " A tick without a bar has no interval: one seed, or no spread."
    size = (1.8, 0.45 + row_inches(labels) * len(labels))
    titles = list(wording.METRIC_NAMES.values())
    figure, axes = canvas.panels(titles, size, note, margin=label_inches(labels), sharey=True)
    for metric, panel in zip(wording.METRIC_NAMES, axes, strict=True):
        rows = frame[frame.metric == metric]
        canvas.intervals(panel, rows, [labels.index(label) for label in rows.algorithm], "estimate")
        canvas.name_rows(panel, labels)
    canvas.name_axes(axes, "Normalised score")
    axes[-1].set_xlabel("Lower is better")
    return figure


def _one_panel_of_bands(canvas: Canvas, table: str, x: str, names: tuple[str, str]) -> Figure:
    frame = getattr(canvas.analysis, table)
    labels = _present(canvas.analysis.algorithms, frame.algorithm)
    note = _across_note(canvas.analysis, frame.n) + band_caveats(frame)
    figure, axes = canvas.panels([""], (5.6, 3.2), note, labels)
    for label, rows in frame.groupby("algorithm", sort=False):
        canvas.band(axes[0], label, rows[x], rows, "estimate")
    canvas.name_axes(axes, *names)
    return figure


def performance_profiles(canvas: Canvas) -> Figure:
    names = ("Normalised score", "Share of runs that score higher")
    figure = _one_panel_of_bands(canvas, "profiles", "threshold", names)
    figure.axes[0].set_ylim(-0.02, 1.02)
    return figure


def sample_efficiency(canvas: Canvas) -> Figure:
    by_step = canvas.analysis.efficiency.step.notna().all()
    x, name = ("step", "Env steps") if by_step else ("fraction", "Share of each env's steps")
    figure = _one_panel_of_bands(canvas, "efficiency", x, (name, "IQM of normalised scores"))
    figure.axes[0].set_xlim(left=0)
    if by_step:
        count_steps(figure.axes[0])
    return figure


def probability_of_improvement(canvas: Canvas) -> Figure:
    analysis, pairs = canvas.analysis, canvas.analysis.improvement
    note = (
        "The chance that a run of the first beats a run of the second, on an env that they share. "
        f"{wording.across_envs_method(analysis)} intervals, {wording.seeds(pairs.n)} per env."
    )
    if len(pairs) > MAX_LISTED_PAIRS:
        return _improvement_matrix(canvas, note)
    names = [f"{row.algorithm} > {row.other}" for row in pairs.itertuples()]
    size = (3.6, 0.4 + row_inches(names) * len(names))
    figure, axes = canvas.panels([""], size, note, margin=label_inches(names))
    axes[0].axvline(0.5, color="#888888", linewidth=1, linestyle="--")
    canvas.intervals(axes[0], pairs, range(len(pairs)), "estimate")
    canvas.name_rows(axes[0], names)
    axes[0].set_xlim(-0.02, 1.02)
    axes[0].set_xticks([0, 0.25, 0.5, 0.75, 1])
    canvas.name_axes(axes, "Probability of improvement")
    return figure


def _improvement_matrix(canvas: Canvas, note: str) -> Figure:
    labels = canvas.analysis.algorithms
    chances = np.full((len(labels), len(labels)), np.nan)
    texts = np.full(chances.shape, "", object)
    for row in canvas.analysis.improvement.itertuples():
        i, j = labels.index(row.algorithm), labels.index(row.other)
        for at, (chance, low, high) in (
            ((i, j), (row.estimate, row.low, row.high)),
            ((j, i), (1 - row.estimate, 1 - row.high, 1 - row.low)),
        ):
            interval = "" if np.isnan(low) else f"\n{low:.2f}\N{EN DASH}{high:.2f}"
            chances[at], texts[at] = chance, f"{chance:.2f}{interval}"
    margin = label_inches(labels)
    size = (0.62 * len(labels), 0.38 * len(labels) + 0.7 * margin)
    figure, axes = canvas.panels([""], size, f"Row against column. {note}", margin=margin)
    names = list(map(wrapped, labels))
    look = {"cmap": "PuOr", "vmin": -0.2, "vmax": 1.2, "cbar": False, "linewidths": 1}
    sns.heatmap(chances, annot=texts, fmt="", annot_kws={"size": 6.5}, ax=axes[0], **look)
    centres = np.arange(len(labels)) + 0.5
    axes[0].set_xticks(centres, names, rotation=40, ha="right", rotation_mode="anchor")
    axes[0].set_yticks(centres, names, rotation=0)
    axes[0].grid(False)
    return figure


def sensitivity(canvas: Canvas, parameter: str) -> Figure:
    analysis = canvas.analysis
    variants = [variant for variant in analysis.grid.variants if parameter in variant.swept]
    values = list({as_text(v.swept[parameter]): v.swept[parameter] for v in variants}.items())
    if all(isinstance(value, int | float) for _, value in values):
        values.sort(key=lambda item: item[1])
    ticks = [text for text, _ in values]
    # A line joins the variants that differ in this parameter alone.
    lines: dict[str, list[tuple[int, str]]] = {}
    for variant in variants:
        rest = str([variant.entry, {k: v for k, v in variant.swept.items() if k != parameter}])
        place = ticks.index(as_text(variant.swept[parameter]))
        lines.setdefault(rest, []).append((place, variant.label))
    summary = analysis.summary[analysis.summary.algorithm.isin([v.label for v in variants])]
    note = (
        f"Mean of {wording.seeds(summary.n)} with {wording.per_env_method(analysis)} intervals. "
        "The best variant's score is biased upward, since the same seeds chose it."
    )
    envs = _present(analysis.envs, summary.env[summary.n > 0])
    figure, axes = canvas.panels(envs, (3.2, 2.4), note, [variant.label for variant in variants])
    for env, panel in zip(envs, axes, strict=True):
        scores = summary[summary.env == env].set_index("algorithm")
        for index, line in enumerate(lines.values()):
            shift = 0.4 * ((index + 0.5) / len(lines) - 0.5)
            rows = scores.loc[[label for _, label in sorted(line)]]
            places = [place + shift for place, _ in sorted(line)]
            colours = [canvas.colours[label] for label in rows.index]
            panel.plot(places, rows["mean"], color="#aaaaaa", linewidth=1)
            panel.vlines(places, rows.low, rows.high, colors=colours, linewidth=1.6)
            panel.scatter(places, rows["mean"], c=colours, s=24, zorder=3)
        is_crowded = sum(map(len, ticks)) > 30
        panel.set_xticks(range(len(ticks)), ticks, rotation=30 if is_crowded else 0)
        panel.set_xlim(-0.5, len(ticks) - 0.5)
    canvas.name_axes(axes, parameter, "Score")
    return figure
