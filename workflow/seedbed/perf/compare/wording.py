"""A comparison in words and tables, for the terminal and for a pull request."""

from seedbed.errors import counted, listed
from seedbed.perf.compare.model import Comparison, Estimate, Metric, Result, TimerChange
from seedbed.perf.compare.verdict import MAX_PAIRS, as_time, diverged_runs, gated_metrics
from seedbed.perf.profile.showing import columns
from seedbed.report.markup import markdown_text
from seedbed.telemetry.phases import ROOT

NAMES: dict[Metric, str] = {"wall": "wall time", "cpu": "CPU time", "throughput": "throughput"}
TIMERS_SHOWN = 6
Block = str | list[list[str]]
"""A paragraph, or a table with its header."""


def _interval(estimate: Estimate, form: str, shift: float = 0) -> str:
    middle = f"{estimate.estimate - shift:{form}}"
    if estimate.low is None or estimate.high is None:
        return f"{middle} (no interval)"
    return f"{middle} [{estimate.low - shift:{form}}, {estimate.high - shift:{form}}]"


def verdict(comparison: Comparison, result: Result) -> str:
    metric = comparison.settings.metric
    change = f"{NAMES[metric]} {_interval(result.ratios[metric], '+.1%', shift=1)}"
    if result.verdict != "cannot tell":
        return f"The candidate is {result.verdict}: {change}."
    if result.ratios[metric].low is None:
        return f"Cannot tell: {change}. The runs are too short for the clock; give more --steps."
    more = f"about {result.more_pairs:,}" if result.more_pairs else f"over {MAX_PAIRS:,}"
    pairs = "pair" if result.more_pairs == 1 else "pairs"
    return (
        f"Cannot tell; {more} more {pairs} needed to detect a difference of "
        f"{result.detectable:.1%}: {change}."
    )


def timer_name(change: TimerChange) -> str:
    return "(no timer)" if change.timer == ROOT else change.timer


def shown_timers(result: Result) -> list[TimerChange]:
    return result.timers[:TIMERS_SHOWN]


def _attribution(result: Result) -> str:
    if not result.timers:
        return "A command has no timers to attribute a difference to."
    if not (found := [change for change in result.timers if change.differs]):
        return "No single timer differs beyond noise in seconds."
    named = [f"{timer_name(x)} ({x.phase}, {x.estimate:+.3f} s)" for x in found[:3]]
    rest = f" and {len(found) - 3} smaller" if len(found) > 3 else ""
    return f"Timers that differ: {', '.join(named)}{rest}."


def _outstanding(result: Result) -> str:
    named = [
        f"{timer_name(change)} {_interval(change.against_others, '+.1%', shift=1)}"
        for change in result.timers
        if change.against_others
    ]
    return (
        f"Relative to the unchanged timers of the same runs: {listed(named, 3)}." if named else ""
    )


def _learning(comparison: Comparison, result: Result) -> str:
    score, seeds = result.learning.score, sum(len(pair.seeds) for pair in comparison.pairs)
    if result.learning.identical:
        return f"Learning is unchanged: identical bits on all {seeds} seeds."
    if not score:
        return "Learning differs in its bits, and no seed has a score on both sides."
    return (
        f"Learning differs in its bits. Score: {score.baseline:.4g} to {score.candidate:.4g}, "
        f"a difference of {_interval(score, '+.4g')} over {counted(score.n, 'seed')}."
    )


def _gate(comparison: Comparison, result: Result) -> str:
    settings = comparison.settings
    limit = f"{100 * (settings.fail_if_slower or 0):g}%"
    gated = gated_metrics(comparison.pairs, settings.metric)
    slowdown = max(as_time(result.ratios[metric], metric)[0] for metric in gated) - 1
    return {
        "failed": f"Gate failed: {slowdown:.1%} slower, and the limit is {limit}.",
        "passed": f"Gate passed: a slowdown of more than {limit} is ruled out.",
        "inconclusive": f"Gate not failed, but a slowdown of more than {limit} is not ruled out.",
        None: "",
    }[result.gate]


def variants(comparison: Comparison) -> str:
    settings = comparison.settings
    names = {"baseline": settings.baseline, "candidate": settings.candidate}
    for role, commit in comparison.commits.items():
        names[role] += (
            "" if commit.startswith(names[role].rpartition("@")[2]) else f" ({commit[:7]})"
        )
    return (
        f"Baseline {names['baseline']}, candidate {names['candidate']}, on {settings.env}: "
        f"{counted(settings.pack_size, 'seed')} of {settings.steps:,} steps per job."
    )


def method(comparison: Comparison, result: Result) -> str:
    return (
        f"95% paired t intervals over n = {result.ratios['wall'].n} interleaved pairs after a "
        f"warm-up; ratios are geometric means. {comparison.hardware}."
    )


def _blocks(comparison: Comparison, result: Result) -> list[Block]:
    ratios = [["", "baseline", "candidate", "candidate / baseline"]]
    for metric, ratio in result.ratios.items():
        form = "{:,.0f} steps/s" if metric == "throughput" else "{:.3f} s"
        sides = map(form.format, (ratio.baseline, ratio.candidate))
        ratios.append([NAMES[metric], *sides, _interval(ratio, ".3f")])
    timers = [["own time of", "baseline", "candidate", "p (Holm)", "difference in s"]] + [
        [
            timer_name(change),
            f"{change.baseline:.3f} s",
            f"{change.candidate:.3f} s",
            "" if change.p_holm is None else f"{change.p_holm:.2g}",
            _interval(change, "+.3f"),
        ]
        for change in shown_timers(result)
    ]
    blocks: list[Block] = [
        variants(comparison),
        ratios,
        timers if result.timers else "",
        _attribution(result),
        _outstanding(result),
        _learning(comparison, result),
        *comparison.notices,
        method(comparison, result),
    ]
    return [block for block in blocks if block]


def _outcome(comparison: Comparison, result: Result) -> str:
    sentences = [verdict(comparison, result)]
    if len(gated_metrics(comparison.pairs, comparison.settings.metric)) > 1:
        throughput = _interval(result.ratios["throughput"], "+.1%", shift=1)
        sentences.append(f"It took fewer steps: throughput {throughput}.")
    before, after = diverged_runs(comparison.pairs)
    if after > before:
        sentences.append(f"It diverged in {counted(after, 'run')}, the baseline in {before}.")
    return " ".join([*sentences, _gate(comparison, result)]).strip()


def as_text(comparison: Comparison, result: Result) -> str:
    parts = [
        block if isinstance(block, str) else f"\n{columns(block)}\n"
        for block in _blocks(comparison, result)
    ]
    return "\n".join([*parts, "", _outcome(comparison, result)]).replace("\n\n\n", "\n\n")


def as_markdown(comparison: Comparison, result: Result) -> str:
    def escaped(text: str) -> str:
        # In a pull request, `ppo@main` could otherwise become a link.
        return markdown_text(text).replace("@", "@<!-- -->")

    def table(rows: list[list[str]]) -> str:
        lines = [[escaped(name), *cells] for name, *cells in rows]
        lines.insert(1, [":--", *["--:"] * (len(rows[0]) - 1)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    parts = [escaped(x) if isinstance(x, str) else table(x) for x in _blocks(comparison, result)]
    return "\n\n".join([f"**{_outcome(comparison, result)}**", *parts]) + "\n"
