"""Which published runs a study may set beside its own: those of the same task and budget."""

import re
from typing import NamedTuple

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.study.env import ScoredBy
from seedbed.study.grid import Import
from seedbed.study.model import DEFAULT_STEPS, Study
from seedbed.suites.catalogue import Run, Source, budgets_text, shipped_suite, sources


class Reading(NamedTuple):
    """A method's runs on one of the study's envs, up to the budget."""

    source: Source
    task: str
    budget: int
    runs: dict[int, Run]


def readings(entry: Import, study: Study) -> dict[str, Reading | str]:
    """For each env, its runs or why it has none."""
    if not (own := [source for source in sources() if source.method == entry.source]):
        hint = suggest(entry.source, dict.fromkeys(source.method for source in sources()))
        raise SeedbedError(f"Seedbed has no scores of '{entry.source}'. {hint}")
    found = {
        env: _reading(own, study, env, entry.steps[env] or DEFAULT_STEPS)
        for env in entry.only_on or study.envs
    }
    if not any(found.values()):
        suites = listed(suite for source in own for suite in source.suites)
        raise SeedbedError(
            f"{entry.source} has no scores on any of this study's envs, only on tasks of {suites}. "
            "`seedbed suites` lists what there is."
        )
    return {env: x or "its authors published no such runs" for env, x in found.items()}


def _reading(own: list[Source], study: Study, env: str, budget: int) -> Reading | str | None:
    env_id = _unversioned(study.envs[env].id or env)
    alike = [
        (suite.changes(task, study, env), source, task)
        for source in own
        for suite in map(shipped_suite, source.suites)
        for task, entry in suite.envs.items()
        if (task == env or _unversioned(entry.id or task) == env_id) and task in source.tasks
    ]
    if not alike:
        return None
    changes, source, task = min(alike, key=lambda each: len(each[0]))
    if changes:
        return f"the study changes the task that it was measured on: {'; '.join(changes)}"
    if study.scored_by(env) != ScoredBy():
        return "it has only the final policy's returns, and the env has `scored_by`"
    if study.score == "train":
        return "its last 100 training episodes were not published, and the study has `score: train`"
    if runs := source.until(task, budget):
        return Reading(source, task, budget, runs)
    budgets = source.budgets(task)
    nearest = sorted(sorted(budgets, key=lambda steps: abs(steps - budget))[:2])
    raise SeedbedError(
        f"{source.method} has no score on {env} at {budget:,} steps. It has scores at "
        f"{budgets_text(budgets)}. Set `steps` to one of those"
        + (f"; the nearest are {nearest[0]:,} and {nearest[1]:,}." if len(budgets) > 5 else ".")
    )


def _unversioned(env_id: str) -> str:
    return re.sub(r"-v\d+$", "", env_id.rpartition(":")[2])
