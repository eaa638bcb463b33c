"""The files of a report. The rules need their names, so this imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from seedbed.study.grid import Grid
from seedbed.study.spec import folder_name

TABLES = (
    "runs",
    "curves",
    "summary",
    "aggregates",
    "comparisons",
    "improvement",
    "profiles",
    "efficiency",
    "performance",
    "phases",
    "timers",
)
FIGURES = (
    "learning_curves",
    "learning_curves_wall_time",
    "final_scores",
    "aggregates",
    "performance_profiles",
    "probability_of_improvement",
    "sample_efficiency",
    "throughput",
    "time_breakdown",
)


def sensitivity_figure(parameter: str) -> str:
    return f"sensitivity_{folder_name(parameter)}"


@dataclass(frozen=True)
class ReportFiles:
    folder: Path
    figure_names: tuple[str, ...] = FIGURES

    @classmethod
    def of(cls, grid: Grid) -> "ReportFiles":
        swept = dict.fromkeys(name for variant in grid.variants for name in variant.swept)
        return cls(
            grid.results / "reports" / grid.study.name, (*FIGURES, *map(sensitivity_figure, swept))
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
        return [self.folder / name for name in names]

    def figures(self, suffix: str) -> list[Path]:
        return [self.folder / "figures" / f"{name}.{suffix}" for name in self.figure_names]

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    def log(self, rule: str) -> Path:
        return self.folder.parents[1] / "logs" / self.folder.name / f"{rule}.log"
