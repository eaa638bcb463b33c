"""The published scores that Seedbed ships, and where each set comes from."""

import json
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from seedbed.study.loading import load_suite, parse_study_file
from seedbed.study.reads import NEAR_BUDGET
from seedbed.study.suite import SHIPPED

FOLDER = SHIPPED / "published"

shipped_suite = cache(load_suite)
Run = list[tuple[int, float]]
"""Decisions and returns."""


class Repository(NamedTuple):
    commit: str
    licence: str
    cite: str


@dataclass(frozen=True)
class Source:
    """One method's scores from one file."""

    method: str
    title: str
    cite: str
    suites: list[str]
    repository: str
    file: str
    updates: int | None = None
    """Per decision."""
    episodes: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    window: int | None = None
    """The frames over which single episodes are averaged."""
    note: str = ""

    @property
    def origin(self) -> Repository:
        return Repository(**_listing()["repositories"][self.repository])

    @property
    def citations(self) -> dict[str, str]:
        """BibTeX by key: the method's paper, and the one that published these runs."""
        return {key: _listing()["citations"][key] for key in (self.cite, self.origin.cite)}

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.method}.{self.suites[0]}.json"

    @cached_property
    def tasks(self) -> dict[str, dict[int, Run]]:
        """By task and seed. A file has a task's steps once, and null where a run has no point."""
        return {
            task: {
                int(seed): [x for x in zip(own["steps"], returns, strict=True) if x[1] is not None]
                for seed, returns in own["returns"].items()
            }
            for task, own in json.loads(self.path.read_bytes()).items()
        }

    def until(self, task: str, budget: int) -> dict[int, Run] | None:
        """None unless every run has a point at the budget. None ever gets more steps than that."""
        runs = {seed: [x for x in run if x[0] <= budget] for seed, run in self.tasks[task].items()}
        reach = all(run and run[-1][0] >= (1 - NEAR_BUDGET) * budget for run in runs.values())
        return runs if reach else None

    def budgets(self, *tasks: str) -> list[int]:
        """The steps at which all its runs have a point."""
        runs = (run for task in tasks for run in self.tasks[task].values())
        steps = ({step for step, _ in run if step > 1} for run in runs)
        return sorted(set.intersection(*steps))


@cache
def _listing() -> dict[str, Any]:
    return parse_study_file(FOLDER / "sources.yaml")


@cache
def sources() -> list[Source]:
    return [Source(**entry) for entry in _listing()["scores"]]


def budgets_text(budgets: list[int]) -> str:
    if len(budgets) <= 5:
        return ", ".join(f"{steps:,}" for steps in budgets)
    return ", ".join(f"{steps:,}" for steps in budgets[:3]) + f" and so on up to {budgets[-1]:,}"
