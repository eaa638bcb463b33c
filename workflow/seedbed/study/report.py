"""`report` in a study."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from seedbed.study.values import (
    Count,
    Integer,
    Real,
    Section,
    Text,
    as_list,
    as_mapping,
    refuse_repeats,
)

PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27, "bp": 72}


def _colour(name: str) -> str:
    from matplotlib.colors import is_color_like, to_hex

    if not is_color_like(name):
        raise ValueError(f"'{name}' is not a colour; use a name, or a quoted code like '#0072b2'")
    return to_hex(name)


def _inches(given: Any) -> Any:
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(in|cm|mm|pt|bp)?\s*", str(given))
    if not match:
        raise ValueError(f"expected a length such as 3.25in, 8.5cm, 85mm or 234pt, not '{given}'")
    inches = float(match[1]) / PER_INCH[match[2] or "in"]
    if not 1 <= inches <= 30:
        raise ValueError(f"must be from 1 to 30 inches, and {given} is {inches:.3g} inches")
    return inches


def _points(given: Any) -> Any:
    return given.strip().removesuffix("pt") if isinstance(given, str) else given


def _ascending(ends: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if ends[0] is not None and ends[1] is not None and ends[0] >= ends[1]:
        raise ValueError("the low end must come first")
    return ends


def _file_names(entries: dict[str, Any]) -> dict[str, Any]:
    for key in entries:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", key):
            raise ValueError(f"'{key}' names a file: use up to 60 letters, digits, - and _")
    refuse_repeats([key.lower() for key in entries])
    return entries


Inches = Annotated[float, BeforeValidator(_inches)]
Labels = Annotated[list[Text], BeforeValidator(as_list), AfterValidator(refuse_repeats)]
Band = Literal["interval", "std", "sem", "range", "seeds", "none"]
Limits = Annotated[tuple[Real | None, Real | None], AfterValidator(_ascending)]
Caption = Annotated[Text, BeforeValidator(lambda given: " ".join(str(given).split()))]


class ForPaper(Section):
    algorithms: Labels = []
    """The labels to show, in this order; all if unset. A swept entry stands for its variants."""
    envs: Labels = []
    """The envs to show, in this order; all if unset."""
    caption: Caption | None = None
    """Plain text that opens the caption. The method and n follow it."""


class NamedFigure(ForPaper):
    """A figure for a paper: `figures/<key>.<format>`, with its caption in `figures/<key>.tex`."""

    kind: Text
    """The name of a standard figure, such as `learning_curves`."""
    width: Inches = 5.5
    """In inches, or as `3.25in`, `8.5cm`, `85mm` or `234pt`."""
    height: Inches | None = None
    """Likewise; what the panels need if unset."""
    columns: Count | None = None
    """Panels in a row; as many as fit if unset."""
    font_size: Annotated[Real, Field(ge=4, le=40), BeforeValidator(_points)] | None = None
    """In points. If unset, the style's, or else 8."""
    formats: Annotated[
        list[Literal["pdf", "svg", "png"]],
        Field(min_length=1),
        BeforeValidator(as_list),
        AfterValidator(refuse_repeats),
    ] = ["pdf"]
    """Any of `pdf`, `svg` and `png`."""
    band: Band | None = None
    """In place of `report.band`."""
    xlabel: str | None = None
    """In place of the x axis's own label. Text between two `$` is maths."""
    ylabel: str | None = None
    """Likewise for the y axis."""
    xlim: Limits | None = None
    """`[low, high]` of every panel's x axis; `null` leaves an end free."""
    ylim: Limits | None = None
    """Likewise for the y axis."""


class NamedTable(ForPaper):
    """A table for a paper: `tables/<key>.tex` and `tables/<key>.md`."""

    kind: Literal["scores", "aggregates", "hyperparameters"] = "scores"
    """`scores`, `aggregates` or `hyperparameters`."""
    digits: Annotated[Integer, Field(ge=0, le=10)] | None = None
    """Digits after the decimal point. If unset, scores have four significant digits."""
    rows: Literal["algorithms", "envs"] | None = None
    """Whether `algorithms` or `envs` run down a table of scores; the more numerous if unset."""
    wide: bool = False
    """Span both columns of a two-column page."""


class Report(Section):
    """How results are shown."""

    order: Annotated[list[Text], AfterValidator(refuse_repeats)] = []
    """Labels to show first; the others follow in the order of `algorithms`."""
    colors: dict[Text, Annotated[str, AfterValidator(_colour)]] = {}
    """A colour per label, by name or as `'#0072b2'`."""
    smoothing: Count = 1
    """Each run's drawn curve is averaged over this many points. Tables are never smoothed."""
    band: Band | None = None
    """Around mean curves: `interval`, `std`, `sem`, `range`, `seeds` (a line each) or `none`."""
    steps_label: Text | None = None
    """What the axes call a step, such as `Gradient steps` for offline RL."""
    names: Annotated[dict[Text, Text], BeforeValidator(as_mapping)] = {}
    """What figures and tables show in place of a label. Text between two `$` is maths."""
    style: Text | None = None
    """A Matplotlib style for the named figures: a file, or the name of one of Matplotlib's."""
    figures: Annotated[
        dict[Text, NamedFigure], BeforeValidator(as_mapping), AfterValidator(_file_names)
    ] = {}
    """Figures for a paper, by the name of their file."""
    tables: Annotated[
        dict[Text, NamedTable], BeforeValidator(as_mapping), AfterValidator(_file_names)
    ] = {}
    """Tables for a paper, by the name of their file."""
    videos: bool = False
    """Record an episode of each cell's median seed, and play it in the report."""
