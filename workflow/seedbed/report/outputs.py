"""The files of a report. The rules need their names, so this imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from seedbed.report.figures.registry import KINDS, figures_of
from seedbed.study.grid import Grid

TABLES = (
    "runs",
    "curves",
    "summary",
    "evaluations",
    "run_evaluations",
    "metric_curves",
    "aggregates",
    "comparisons",
    "improvement",
    "profiles",
    "efficiency",
    "performance",
    "phases",
    "timers",
)
TUNING_FILES = ("tuning.csv", "tuned.yaml")


@dataclass(frozen=True)
class ReportFiles:
    folder: Path
    figure_names: tuple[str, ...] = tuple(kind.name for kind in KINDS if kind.is_in_every_report)
    is_tuned: bool = False

    @classmethod
    def of(cls, grid: Grid) -> "ReportFiles":
        names = tuple(figure.name for figure in figures_of(grid))
        return cls(grid.results / "reports" / grid.study.name, names, bool(grid.searches))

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
        return [self.folder / name for name in names]

    def figures(self, suffix: str) -> list[Path]:
        return [self.folder / "figures" / f"{name}.{suffix}" for name in self.figure_names]

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    def log(self, rule: str) -> Path:
        return self.folder.parents[1] / "logs" / self.folder.name / f"{rule}.log"
