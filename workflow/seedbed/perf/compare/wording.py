"""A comparison for the terminal and for a pull request. Its sentences are in comparison.jinja."""

from typing import Any

from seedbed.perf.compare.model import Comparison, Result
from seedbed.perf.compare.verdict import as_time, diverged_runs, gated_metrics
from seedbed.perf.profile.showing import columns
from seedbed.report.markup import markdown_text
from seedbed.report.prose import paragraphs, template

TEMPLATE = "perf/compare/comparison.jinja"
WORDS: Any = template(TEMPLATE).module
TIMERS_SHOWN = 6


def said(macro: str, *arguments: Any) -> str:
    return " ".join(paragraphs(TEMPLATE, macro, *arguments))


def _blocks(comparison: Comparison, result: Result) -> tuple[str, list[str | list[list[str]]]]:
    """The outcome, and then paragraphs, and tables with their headers."""
    comparison, pairs = comparison.model_copy(update={"result": result}), comparison.pairs
    ratios = [["", "baseline", "candidate", "candidate / baseline"]]
    for metric, ratio in result.ratios.items():
        form = "{:,.0f} steps/s" if metric == "throughput" else "{:.3f} s"
        sides = map(form.format, (ratio.baseline, ratio.candidate))
        ratios.append([WORDS.names[metric], *sides, WORDS.interval(ratio, ".3f", 0)])
    timers = [["own time of", "baseline", "candidate", "p (Holm)", "difference in s"]]
    for x in result.timers[:TIMERS_SHOWN]:
        p = "" if x.p_holm is None else f"{x.p_holm:.2g}"
        seconds = [f"{x.baseline:.3f} s", f"{x.candidate:.3f} s"]
        timers.append([WORDS.timer(x), *seconds, p, WORDS.interval(x, "+.3f", 0)])
    gated = gated_metrics(pairs, comparison.settings.metric)
    slowdowns = [as_time(result.ratios[metric], metric)[0] for metric in gated]
    return said("outcome", comparison, slowdowns, diverged_runs(pairs)), [
        said("variants", comparison),
        *([ratios, timers] if result.timers else [ratios]),
        *paragraphs(TEMPLATE, "details", comparison),
        *comparison.notices,
        said("method", comparison),
    ]


def as_text(comparison: Comparison, result: Result) -> str:
    outcome, blocks = _blocks(comparison, result)
    parts = [block if isinstance(block, str) else f"\n{columns(block)}\n" for block in blocks]
    return "\n".join([*parts, "", outcome]).replace("\n\n\n", "\n\n")


def as_markdown(comparison: Comparison, result: Result) -> str:
    def escaped(text: str) -> str:
        # In a pull request, `ppo@main` could otherwise become a link.
        return markdown_text(text).replace("@", "@<!-- -->")

    def table(rows: list[list[str]]) -> str:
        lines = [[escaped(name), *cells] for name, *cells in rows]
        lines.insert(1, [":--", *["--:"] * (len(rows[0]) - 1)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    outcome, blocks = _blocks(comparison, result)
    parts = [escaped(x) if isinstance(x, str) else table(x) for x in blocks]
    return "\n\n".join([f"**{outcome}**", *parts]) + "\n"
