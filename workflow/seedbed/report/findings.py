"""What the study found. The sentences are in findings.jinja."""

from seedbed.analysis.results import Analysis
from seedbed.report.prose import paragraphs

TEMPLATE = "report/findings.jinja"


def overall(analysis: Analysis) -> list[str]:
    return paragraphs(TEMPLATE, "overall", analysis)


def on_single_envs(analysis: Analysis) -> list[str]:
    return paragraphs(TEMPLATE, "on_single_envs", analysis)


def doubts(analysis: Analysis) -> list[str]:
    """All that puts a number in doubt."""
    return [*paragraphs(TEMPLATE, "doubts", analysis), *analysis.notices]


def limits(analysis: Analysis) -> list[str]:
    return paragraphs(TEMPLATE, "limits", analysis)
