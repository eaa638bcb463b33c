"""The appendix of a study on a suite or with published results. protocol.jinja has the words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from seedbed.analysis.results import Analysis
from seedbed.errors import counted, listed
from seedbed.files import write_atomically
from seedbed.report.markup import GENERATED, latex_text
from seedbed.report.outputs import PROTOCOL_FILES
from seedbed.report.prose import paragraphs
from seedbed.report.wording import score_on
from seedbed.study.env import Env, ScoredBy
from seedbed.study.suite import Suite
from seedbed.suites.catalogue import Source
from seedbed.suites.readings import Reading, readings

ENTRY = re.compile(r"^\s*(@\w+\s*\{\s*([^\s,]+).*?)(?=^\s*@|\Z)", re.MULTILINE | re.DOTALL)
CITATION = re.compile(r" \[@([^\s\]]+)\]")


class Protocol:
    def __init__(self, analysis: Analysis) -> None:
        self.grid, self.study, self.suite = analysis.grid, analysis.grid.study, analysis.grid.suite
        self._analysis, self._provenance = analysis, analysis.provenance
        self.cited = {x[2]: x[1] for x in ENTRY.finditer(self.suite.citation if self.suite else "")}
        self.bibliography = dict(self.cited)
        self.published: list[tuple[str, Source, dict[str, Reading], dict[str, list[str]]]] = []
        """For each label and source: its runs by env, and the envs without runs by the reason."""
        for label, entry in self.grid.published.items():
            by_source: dict[Path, dict[str, Reading]] = defaultdict(dict)
            left_out = defaultdict(list)
            for env, reading in readings(entry, self.study).items():
                if isinstance(reading, str):
                    left_out[reading].append(env)
                else:
                    by_source[reading.source.path][env] = reading
            for own in by_source.values():
                source = next(iter(own.values())).source
                self.published.append((label, source, own, left_out))
                self.bibliography |= source.citations

    @cached_property
    def paragraphs(self) -> list[str]:
        return paragraphs("report/protocol.jinja", "appendix", self)

    def version(self, package: str) -> str | None:
        """That the study's own runs had."""
        recorded = self._provenance.get(package) or self._provenance.get(package.replace("-", "_"))
        return listed(recorded) if recorded else None

    def exceptions(self, suite: Suite) -> Iterator[str]:
        """What the suite itself sets otherwise on some of the study's tasks."""
        has_one_repeat = len({task.action_repeat for task in suite.envs.values()}) == 1
        for env, task in ((x, suite.envs[x]) for x in self.study.envs if x in suite.envs):
            if task.steps not in (None, suite.steps):
                yield f"the budget on {env} is {task.steps:,}"
            if task.action_repeat and not has_one_repeat:
                yield f"an action on {env} is held for {counted(task.action_repeat, 'frame')}"
            if ScoredBy() != task.scored_by == self.study.scored_by(env):
                yield f"the score on {env} is the {score_on(self._analysis, env)}"

    def departures(self, suite: Suite) -> list[str]:
        """Each way in which the study is not the suite, with where it holds."""
        study, found = self.study, defaultdict(list)
        for env, entry in study.envs.items():
            if not (task := suite.envs.get(env)):
                found["a task is added"].append(env)
                continue
            changes = suite.changes(env, study, env)
            if _ends_at_lost_life(entry) != _ends_at_lost_life(task):
                changes.append("a lost life is treated otherwise in training")
            if entry.score_range != task.score_range:
                changes.append(f"the score range is {list(entry.score_range or ()) or 'not set'}")
            if entry.scored_by != task.scored_by:
                changes.append(f"the score is the {score_on(self._analysis, env)}")
            for change in changes:
                found[change].append(env)
        told = [f"{change} ({self._where(envs)})" for change, envs in found.items()]
        return [*told, *self._budgets(suite), *self._of_algorithms()]

    def _budgets(self, suite: Suite) -> list[str]:
        changed = defaultdict(list)
        for (label, env), steps in self.grid.budgets.items():
            if (task := suite.envs.get(env)) and steps != (usual := task.steps or suite.steps):
                changed[steps, usual].append((label, env))
        told = []
        for (steps, usual), cells in changed.items():
            labels, envs = (list(dict.fromkeys(x)) for x in zip(*cells, strict=True))
            who = "" if len(labels) == len(self.grid.variants) else f"{listed(labels, 99)} on "
            where = who + self._where(envs)
            told.append(f"the budget is {steps:,} in place of {usual:,} ({where})")
        return told

    def _of_algorithms(self) -> Iterator[str]:
        for name, entry in self.study.algorithms.items():
            if entry.wrappers:
                yield f"{name} also has the wrappers {', '.join(x.uses for x in entry.wrappers)}"
            if start := entry.start_from:
                parent = start.algorithm + (f" on {start.env}" if start.env else "")
                yield f"{name} trains on from {parent}, whose steps add to its budget"
            if entry.only_on:
                yield f"{name} runs only on {listed(entry.only_on, 99)}"
        scored = self._analysis.summary.query("n > 0")
        for variant in (x for x in self.grid.variants if x.label not in self.grid.published):
            envs = list(scored.env[scored.algorithm == variant.label])
            if len(envs) < len(self.study.algorithms[variant.entry].only_on or self.study.envs):
                where = f"only on {listed(envs, 99)}" if envs else "on no task"
                yield f"{variant.label} has scores {where}"

    def _where(self, envs: list[str]) -> str:
        return "all tasks" if len(envs) == len(self.study.envs) > 1 else listed(envs, 99)

    def write(self, folder: Path) -> None:
        text, latex, bibliography = (folder / name for name in PROTOCOL_FILES)
        write_atomically(text, "\n\n".join(self.paragraphs) + "\n")
        lines = [f"{GENERATED} It cites references.bib.", *map(self._as_latex, self.paragraphs)]
        write_atomically(latex, "\n\n".join(lines) + "\n")
        write_atomically(
            bibliography, "".join(f"{x.strip()}\n\n" for x in self.bibliography.values())
        )

    def _as_latex(self, paragraph: str) -> str:
        parts = CITATION.split(paragraph)
        text = "".join(
            rf"~\cite{{{x}}}" if index % 2 and x in self.bibliography else latex_text(x)
            for index, x in enumerate(parts)
        )
        return text.replace(r"}~\cite{", ",")


def _ends_at_lost_life(env: Env) -> bool:
    return any(wrapper.kwargs.get("terminal_on_life_loss") for wrapper in env.wrappers)
