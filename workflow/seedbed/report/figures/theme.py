"""Matplotlib's settings: for the standard figures, and for a paper's."""

import io
import tempfile
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager

from seedbed.errors import SeedbedError, suggest
from seedbed.files import write_atomically
from seedbed.study.loading import read_text

FONT = "DejaVu Sans"
FONT_SIZE = 9
PAPER_FONT_SIZE = 8
_SIZES = (
    "axes.titlesize",
    "axes.labelsize",
    "xtick.labelsize",
    "ytick.labelsize",
    "legend.fontsize",
)
_FIXED = {
    "text.parse_math": False,
    "text.usetex": False,
    # TrueType, since many publishers refuse Matplotlib's usual Type 3 fonts.
    "pdf.fonttype": 42,
    "pdf.use14corefonts": False,
    "svg.hashsalt": "seedbed",
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.formatter.use_mathtext": False,
}
"""What no style may change."""
# Seaborn's "whitegrid", which would take a second to import.
_WHITE_GRID = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], ".15"),
    **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width"], 1.25),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 6),
    **dict.fromkeys(["xtick.bottom", "ytick.left"], False),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": ".8",
    "grid.linewidth": 1,
    "lines.solid_capstyle": "round",
}
STYLE: dict[Any, Any] = {
    **_WHITE_GRID,
    **dict(zip(_SIZES, (9.5, 9, 8, 8, 8.5), strict=True)),
    **_FIXED,
    "font.size": FONT_SIZE,
    "font.family": FONT,
    "grid.color": "#e6e6e6",
    "lines.linewidth": 1.6,
    # Finding the place anew would measure every tick label at each drawing.
    "axes.titley": 1.0,
}
_PAPER = {
    **dict.fromkeys(_SIZES, "medium"),
    **dict.fromkeys(["xtick.major.pad", "ytick.major.pad", "axes.labelpad"], 2),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2),
    **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width"], 0.6),
    "font.size": PAPER_FONT_SIZE,
    "axes.titlepad": 3,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "legend.columnspacing": 0.9,
    "legend.handlelength": 1.6,
    "legend.borderpad": 0.15,
    "legend.handletextpad": 0.4,
    "legend.borderaxespad": 0,
    "legend.labelspacing": 0.2,
}


def scaled(points: float) -> float:
    """A size that suits the standard figures' font, for the font in use."""
    return float(points * matplotlib.rcParams["font.size"] / FONT_SIZE)


def for_paper(style: str | None, font_size: float | None) -> dict[Any, Any]:
    sizes = {"font.size": font_size, **dict.fromkeys(_SIZES, "medium")} if font_size else {}
    return STYLE | _PAPER | (read_style(style) if style else {}) | sizes | _FIXED


def read_style(style: str) -> dict[Any, Any]:
    if not (path := Path(style).expanduser()).is_file():
        from matplotlib.style import available, library

        if style not in library:
            raise SeedbedError(
                f"report.style: '{style}' is no file in {Path.cwd()}, and none of Matplotlib's "
                f"styles. {suggest(style, available)}"
            )
        return dict(library[style])
    text = read_text(path)
    for number, line in enumerate(text.splitlines(), 1):
        key = line.partition("#")[0].partition(":")[0].strip()
        if key and key not in matplotlib.rcParams:
            hint = suggest(key, matplotlib.rcParams)
            raise SeedbedError(f"{style}, line {number}: Matplotlib has no setting '{key}'. {hint}")
    # Matplotlib would take a byte-order mark for part of the first key.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as clean:
        print(text, file=clean, flush=True)
        try:
            found = matplotlib.rc_params_from_file(clean.name, True, use_default_template=False)
        except ValueError as error:
            raise SeedbedError(f"{style}: {error}") from None
    return {key: value for key, value in dict.items(found) if key != "backend"}


def quick_fonts() -> list[str]:
    """The font's Latin letters as a small font of their own, and then the whole font.

    Each PDF embeds the glyphs that it uses, and finding them among 6,000 takes longer than drawing.
    """
    name = f"{FONT} Latin"
    path = Path(matplotlib.get_cachedir(), f"seedbed-latin-{matplotlib.__version__}.ttf")
    if not path.exists():
        from fontTools import subset

        options = subset.Options(layout_features=[], legacy_kern=True, notdef_outline=True)
        options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
        font, content = subset.load_font(font_manager.findfont(FONT), options), io.BytesIO()
        subsetter = subset.Subsetter(options)
        subsetter.populate(text="".join(map(chr, range(32, 127))) + "\N{MINUS SIGN}\N{EN DASH}")
        subsetter.subset(font)
        font.save(content)
        write_atomically(path, content.getvalue())
    if name not in font_manager.get_font_names():
        font_manager.fontManager.ttflist.append(
            font_manager.FontEntry(fname=str(path), name=name, weight=400, size="scalable")
        )
    return [name, FONT]
