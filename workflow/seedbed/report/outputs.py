"""The files of a report, and printing its summary. It loads nothing heavy, for the rules."""

import shutil
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from seedbed.report.figures.registry import KINDS, figures_of
from seedbed.study.grid import Grid
from seedbed.study.report import Report

SUMMARY_FILE = "summary.txt"
TABLE_INDENT = "  "
MAX_WIDTH = 100
ENDS_WITH_SUMMARY = "SEEDBED_ENDS_WITH_SUMMARY"
"""The variable that tells a job that its notices will be printed at the end of the call."""


def print_summary(folder: Path, stream: TextIO | None = None) -> None:
    stream, path = stream or sys.stdout, folder / SUMMARY_FILE
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    if stream.isatty():
        width = min(shutil.get_terminal_size().columns, MAX_WIDTH)
        lines = [
            x if x.startswith(TABLE_INDENT) else textwrap.fill(x, width, break_on_hyphens=False)
            for x in lines
        ]
    print("", *lines, sep="\n", file=stream)


TABLES = (
    "runs",
    "curves",
    "summary",
    "evaluations",
    "run_evaluations",
    "metric_curves",
    "aggregates",
    "comparisons",
    "overall",
    "improvement",
    "profiles",
    "efficiency",
    "performance",
    "phases",
    "timers",
)
TUNING_FILES = ("tuning.csv", "tuned.yaml")
PROTOCOL_FILES = ("protocol.txt", "protocol.tex", "references.bib")


@dataclass(frozen=True)
class ReportFiles:
    folder: Path
    figure_names: tuple[str, ...] = tuple(kind.name for kind in KINDS if kind.is_in_every_report)
    is_tuned: bool = False
    settings: Report = Report()  # noqa: RUF009 (it is frozen)
    has_protocol: bool = False

    @classmethod
    def of(cls, grid: Grid) -> "ReportFiles":
        names = tuple(figure.name for figure in figures_of(grid))
        return cls(
            grid.results / "reports" / grid.study.name,
            names,
            bool(grid.searches),
            grid.study.report,
            bool(grid.suite or grid.published),
        )

    @property
    def stamp(self) -> Path:
        """Exists only when all planned runs do. It holds the grid and a digest of the inputs."""
        return self.folder / ".stamp.json"

    @property
    def analysis(self) -> Path:
        return self.folder / ".analysis.json"

    @property
    def tables(self) -> list[Path]:
        names = [*(f"{name}.csv" for name in TABLES), "summary.md", "summary.tex"]
        names += TUNING_FILES if self.is_tuned else []
        names += PROTOCOL_FILES if self.has_protocol else []
        names += [f"hyperparameters.{suffix}" for suffix in ("csv", "md", "tex")]
        return [self.folder / name for name in names]

    def figures(self, suffix: str) -> list[Path]:
        return [self.folder / "figures" / f"{name}.{suffix}" for name in self.figure_names]

    @property
    def named(self) -> list[Path]:
        """The files of the figures and tables that the study names."""
        figures = self.settings.figures.items()
        names = [f"figures/{key}.{x}" for key, figure in figures for x in (*figure.formats, "tex")]
        names += [f"tables/{key}.{x}" for key in self.settings.tables for x in ("tex", "md")]
        return [self.folder / name for name in names]

    @property
    def style(self) -> list[Path]:
        """The study's style, if that is a file."""
        path = Path(self.settings.style or "").expanduser()
        return [path] if path.is_file() else []

    @property
    def video_index(self) -> Path:
        return self.folder / "videos" / "videos.json"

    @property
    def videos(self) -> list[Path]:
        return [self.video_index] if self.settings.videos else []

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    def log(self, rule: str) -> Path:
        return self.folder.parents[1] / "logs" / self.folder.name / f"{rule}.log"
