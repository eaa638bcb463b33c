"""What a kind of figure provides. It never makes a Figure: it draws on the axes it is given."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from seedbed.analysis.measured import Quantity
from seedbed.analysis.results import Analysis
from seedbed.errors import SeedbedError, counted, suggest
from seedbed.report import wording
from seedbed.report.figures.registry import StudyFigure
from seedbed.report.figures.styles import Styles, drawn
from seedbed.report.figures.theme import scaled
from seedbed.report.names import Names, joined

TITLE_CHARACTER_INCHES = 0.085
NARROW_INCHES = 1.8
"""A panel below this width has room for fewer ticks."""


class Section(StrEnum):
    """Where on the page a figure stands."""

    FIGURES = "figures"
    TUNING = "tuning"
    PERFORMANCE = "performance"


@dataclass(frozen=True)
class Panels:
    """What a plot asks of whoever makes its figure."""

    titles: Sequence[str]
    """One for each panel; "" for a panel without."""
    footnote: str
    """The method and n."""
    size: tuple[float, float] = (3.2, 2.4)
    """A panel's width and height in inches."""
    legend: Sequence[str] = ()
    """The algorithms to show in the legend."""
    swatches: Mapping[str, str] = field(default_factory=dict)
    """Any other entries of the legend, with their colours."""
    margin: float = 0
    """Inches on the left for the labels of rows."""
    share_y: bool = False
    references_of: Sequence[str] = ()
    """The envs whose `references` the legend names."""
    has_dots: bool = False
    """The legend shows each algorithm's dot, in place of its line."""

    def __post_init__(self) -> None:
        if isinstance(self.titles, str) or not len(self.titles):
            raise SeedbedError(f"Panels takes a list with a title per panel, not {self.titles!r}")


class Plot(ABC):
    title: str
    """Its heading on the page."""
    guide: str
    """How to read it, shown under the heading."""
    section = Section.FIGURES

    def __init__(self, analysis: Analysis, parameter: str = "") -> None:
        """`parameter` is the swept one, for a kind that has a figure for each."""
        self.analysis = analysis
        self.parameter = parameter
        self.styles = Styles(analysis)
        self.names = Names(analysis.grid)
        self.is_narrow = False
        self.unit = analysis.grid.study.report.unit

    @abstractmethod
    def has_data(self) -> bool:
        """If not, the page leaves the figure out, and `panels` and `draw` are not called."""

    @abstractmethod
    def panels(self) -> Panels: ...

    @abstractmethod
    def draw(self, axes: Sequence[Axes]) -> None:
        """On an Axes for each of the panels' titles."""

    def render(self, axes: Sequence[Axes], inches: float = 0, panels: Panels | None = None) -> None:
        """`draw`, with the titles and ticks that all kinds share. `inches` is a panel's width."""
        panels = panels or self.panels()
        inches = (inches or panels.size[0]) / scaled(1)
        self.is_narrow = inches < NARROW_INCHES
        if len(axes) != len(panels.titles):
            needed = counted(len(panels.titles), "panel")
            raise ValueError(f"'{self.title}' has {needed}, but was given axes for {len(axes)}")
        for panel, title in zip(axes, panels.titles, strict=True):
            panel.set_title(
                drawn(self.names(title), int(inches / TITLE_CHARACTER_INCHES)), parse_math=True
            )
            panel.xaxis.set_major_locator(
                MaxNLocator(3 if self.is_narrow else 4, steps=[1, 2, 2.5, 5, 10])
            )
        self.draw(axes)
        for panel in axes:
            if not 1e-4 < max(map(abs, panel.get_ylim())) < 1e6:
                # Above the axis's factor, such as 1e-8.
                panel.set_title(panel.get_title(), pad=scaled(13), parse_math=True)

    def mark_scores(self, axes: Sequence[Axes], envs: Sequence[str], axis: str, usual: str) -> None:
        """Give each env's panel its references, and name its score where any is not the usual."""
        scored = [Quantity.scored(self.analysis.grid.study.env(env)) for env in envs]
        for panel, env, quantity in zip(axes, envs, scored, strict=True):
            self.styles.references(panel, env, axis)
            if set(scored) != {Quantity()}:
                name = usual if quantity == Quantity() else self.axis_name(quantity)
                getattr(panel, f"set_{axis}label")(drawn(name, 32), parse_math=True)

    def steps(self, rows: pd.DataFrame, env: str) -> pd.Series:
        """Their `step`, in the unit that is shown."""
        frames = self.analysis.grid.study.frames_per_step(env) if self.unit == "frames" else 1
        if frames is None:
            raise SeedbedError(f"report.unit: to show frames, {env} needs an `action_repeat`")
        return rows.step * frames

    @property
    def steps_name(self) -> str:
        usual = "Frames" if self.unit == "frames" else wording.steps_name(self.analysis)
        return self.analysis.grid.study.report.steps_label or usual

    def axis_name(self, scored: Quantity) -> str:
        return str(scored) if scored.variant else self.names(scored.metric)

    def caption(self, panels: Panels | None = None) -> str:
        """The footnote, after a warning if runs are missing."""
        analysis, footnote = self.analysis, (panels or self.panels()).footnote
        if self.section == Section.FIGURES:
            footnote = joined(footnote, wording.budget_note(analysis))
        return footnote if analysis.is_complete else joined(analysis.completeness, " ", footnote)

    def legend_handles(self, panels: Panels | None = None) -> dict[str, Artist]:
        panels = panels or self.panels()
        look = self.styles.dot if panels.has_dots else self.styles.line
        lines = {self.names(label): Line2D([], [], **look(label)) for label in panels.legend}
        for env in panels.references_of:
            for name in self.analysis.grid.study.env(env).references:
                lines[joined(self.names(name), " (reference)")] = Line2D(
                    [], [], **self.styles.reference(name)
                )
        return {**lines, **{name: Patch(color=colour) for name, colour in panels.swatches.items()}}


def in_order(order: list[str], names: Iterable[str]) -> list[str]:
    """Each of `names` once, as `analysis.algorithms` or `analysis.envs` orders them."""
    return sorted(set(names), key=order.index)


def plot_of(figure: StudyFigure, analysis: Analysis) -> Plot:
    kind, module_name = figure.kind, f"{__package__}.{figure.kind.name}"
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if error.name != module_name:
            raise
        path = Path(__file__).with_name(f"{kind.name}.py")
        raise SeedbedError(f"the figure '{kind.name}' needs the file {path}") from None
    plots = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Plot) and value is not Plot
    }
    if kind.class_name not in plots:
        raise SeedbedError(
            f"{module.__file__} has no subclass of Plot named '{kind.class_name}'. "
            f"{suggest(kind.class_name, plots)}".strip()
        )
    plot_class = plots[kind.class_name]
    lacking = [name for name in ("title", "guide") if not hasattr(plot_class, name)]
    if lacking := [*lacking, *sorted(plot_class.__abstractmethods__)]:
        raise SeedbedError(f"{kind.class_name} in {module.__file__} lacks {', '.join(lacking)}")
    return plot_class(analysis, figure.parameter)
