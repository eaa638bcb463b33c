"""Which figures a study has data for, with a title and a reading guide for each."""

from seedbed.analysis.results import Analysis
from seedbed.report.outputs import sensitivity_figure

CAPTIONS = {
    "learning_curves": ("Learning curves", "The mean return over seeds against env steps."),
    "final_scores": ("Final scores", "Every seed's score, with the mean and its interval."),
    "aggregates": (
        "Aggregates",
        "Normalised scores across envs. The IQM is the mean of the middle half of all runs; the "
        "optimality gap is how far runs fall short of 1 on average.",
    ),
    "performance_profiles": (
        "Performance profiles",
        "The share of runs above each normalised score. A curve that is higher everywhere "
        "belongs to the better algorithm, whatever score one cares about.",
    ),
    "probability_of_improvement": (
        "Probability of improvement",
        "How often one algorithm beats another, not by how much. 0.5 is a coin toss.",
    ),
    "sample_efficiency": ("Sample efficiency", "The IQM across envs as training goes on."),
    "learning_curves_wall_time": (
        "Learning curves by wall time",
        "Times depend on the machine and on how many seeds shared a job.",
    ),
}
PERFORMANCE = {
    "throughput": (
        "Throughput",
        "What each algorithm gets out of a job's time. Packing seeds raises it, so compare rows "
        "that ran alike.",
    ),
    "time_breakdown": (
        "Where the time went",
        "What one seed costs, by phase. A worker runs beside its learner, so their bars do not "
        "add up.",
    ),
}


def swept_parameters(analysis: Analysis) -> list[str]:
    return list(dict.fromkeys(name for variant in analysis.grid.variants for name in variant.swept))


def drawn(analysis: Analysis) -> dict[str, tuple[str, str]]:
    scored = analysis.summary[analysis.summary.n > 0]
    data = {
        "learning_curves": analysis.bands,
        "final_scores": scored,
        "aggregates": analysis.aggregates,
        "performance_profiles": analysis.profiles,
        "probability_of_improvement": analysis.improvement,
        "sample_efficiency": analysis.efficiency,
        "learning_curves_wall_time": analysis.bands.seconds.dropna(),
        "throughput": analysis.performance,
        "time_breakdown": analysis.phases,
    }
    found = {name: text for name, text in (CAPTIONS | PERFORMANCE).items() if len(data[name])}
    for parameter in swept_parameters(analysis):
        labels = [v.label for v in analysis.grid.variants if parameter in v.swept]
        if scored.algorithm.isin(labels).any():
            guide = "A line joins variants that differ in this parameter alone."
            found[sensitivity_figure(parameter)] = (f"Sensitivity to {parameter}", guide)
    return found
