"""Where things are: the shipped workflow, the default study, and the files of a report."""

from dataclasses import dataclass
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.study.grid import Grid
from seedbed.study.spec import RESULTS, folder_name

_PACKAGE = Path(__file__).resolve().parent
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
"""The folder that holds Snakefile, rules/ and profiles/: in the wheel, or the checkout."""

STUDY = Path("config/config.yaml")
MARKER = "results/.jobs/{plan}/{pack}.done"
TRAIN_LOG = "results/logs/train/{plan}/{pack}.log"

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
CURVE_COLUMNS = ["algorithm", "env", "seed", "measure", "step", "return", "share_s"]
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


def default_study() -> Path:
    for path in (STUDY, SHIPPED / STUDY):
        if path.exists():
            return path
    raise SeedbedError(
        f"there is no {STUDY} in {Path.cwd()}. Name a study with --configfile, "
        "or write one with `seedbed init`."
    )


def report_folder(name: str) -> Path:
    return RESULTS / "reports" / name


def sensitivity_figure(parameter: str) -> str:
    return f"sensitivity_{folder_name(parameter)}"


@dataclass(frozen=True)
class ReportFiles:
    folder: Path
    figure_names: tuple[str, ...] = FIGURES

    @classmethod
    def of(cls, grid: Grid) -> "ReportFiles":
        swept = dict.fromkeys(name for variant in grid.variants for name in variant.swept)
        return cls(report_folder(grid.study.name), (*FIGURES, *map(sensitivity_figure, swept)))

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
        return RESULTS / "logs" / self.folder.name / f"{rule}.log"
