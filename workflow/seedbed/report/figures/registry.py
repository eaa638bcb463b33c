"""The kinds of figure. The rules need their file names, so this imports none of their code."""

from typing import NamedTuple

from seedbed.errors import SeedbedError
from seedbed.study.grid import Grid
from seedbed.study.spec import folder_name


class Kind(NamedTuple):
    name: str
    """Of its module in this folder, and of the picture."""
    class_name: str
    """Of the `Plot` in that module."""
    per_parameter: bool = False
    """A figure for each swept parameter, in place of one for the study."""
    needs_metrics: bool = False
    """Only for a study that has metrics or variants."""
    needs_tuning: bool = False
    """Only for a tuned study. Its parameters are then the tuned ones."""

    @property
    def is_in_every_report(self) -> bool:
        return not (self.per_parameter or self.needs_metrics or self.needs_tuning)


# In the order of the page.
KINDS = [
    Kind("learning_curves", "LearningCurves"),
    Kind("final_scores", "FinalScores"),
    Kind("evaluations", "Evaluations", needs_metrics=True),
    Kind("metric_curves", "MetricCurves", needs_metrics=True),
    Kind("aggregates", "Aggregates"),
    Kind("performance_profiles", "PerformanceProfiles"),
    Kind("probability_of_improvement", "ProbabilityOfImprovement"),
    Kind("sample_efficiency", "SampleEfficiency"),
    Kind("learning_curves_wall_time", "LearningCurvesWallTime"),
    Kind("sensitivity", "Sensitivity", per_parameter=True),
    Kind("tuning_progress", "TuningProgress", needs_tuning=True),
    Kind("tuning_effect", "TuningEffect", per_parameter=True, needs_tuning=True),
    Kind("losses", "Losses"),
    Kind("throughput", "Throughput"),
    Kind("time_breakdown", "TimeBreakdown"),
]


class StudyFigure(NamedTuple):
    """One of a study's figures."""

    name: str
    """Its file's, without the suffix."""
    kind: Kind
    parameter: str = ""


def figures_of(grid: Grid) -> list[StudyFigure]:
    swept = dict.fromkeys(name for variant in grid.variants for name in variant.swept)
    tuned = dict.fromkeys(name for search in grid.searches for name in search.space)
    figures: dict[str, StudyFigure] = {}
    has_metrics = any(env.asks_for_more for env in grid.study.envs.values())
    for kind in (kind for kind in KINDS if has_metrics or not kind.needs_metrics):
        if kind.needs_tuning and not tuned:
            continue
        for parameter in (tuned if kind.needs_tuning else swept) if kind.per_parameter else [""]:
            name = f"{kind.name}_{folder_name(parameter)}" if kind.per_parameter else kind.name
            if name in figures:
                raise SeedbedError(f"two figures are named '{name}': see KINDS in {__file__}")
            figures[name] = StudyFigure(name, kind, parameter)
    return list(figures.values())
