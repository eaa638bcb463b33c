"""What becomes of an imported run: which attempt counts, where it is cut, and its score."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from seedbed.errors import SeedbedError, listed
from seedbed.imports.attempts import Attempt, Attempts
from seedbed.imports.logs import PAST_BUDGET, Failed, FinalScore, Logs, lacks_measure
from seedbed.study.grid import Import
from seedbed.study.model import Study
from seedbed.study.reads import NEAR_BUDGET

REASONS_SHOWN = 3


@dataclass
class ImportedRun:
    env: str
    seed: int
    path: Path
    status: str = "completed"
    score: float | None = None
    logs: Logs | None = None
    reason: str = ""


@dataclass
class Imported:
    runs: list[ImportedRun] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The envs on which it is not to be compared, each with the reason."""
    faults: list[str] = field(default_factory=list)
    """Why it has no result, if it has none."""


class Scoring:
    def __init__(self, label: str, source: Import, study: Study) -> None:
        self._label, self._source, self._study = label, source, study
        self._measure = study.score
        self._notices: list[str] = []

    def imported(self) -> Imported:
        attempts = Attempts(self._source, self._study)
        longest: dict[str, int] = defaultdict(int)
        for (env, _), found in attempts.by_run.items():
            ends = (run.result.last_step for _, run in found if isinstance(run.result, Logs))
            longest[env] = max(longest[env], *ends, 0)
        steps = self._source.steps
        runs = [
            self._best(env, seed, found, steps.get(env, steps[""]) or longest[env])
            for (env, seed), found in attempts.by_run.items()
        ]
        notices = dict.fromkeys([*attempts.notices, *self._notices])
        told = [f"{self._label}: {text}." for text in notices]
        return Imported(runs, told, faults=self._faults(runs))

    def _faults(self, runs: list[ImportedRun]) -> list[str]:
        if any(run.status in ("completed", "diverged") for run in runs):
            return []
        lines = [f"algorithms.{self._label}.import: none of its runs has a result."]
        lines += [f"  seed {x.seed} on {x.env}: {x.reason}" for x in runs[:REASONS_SHOWN]]
        return ["\n".join(lines)]

    def _best(self, env: str, seed: int, attempts: list[Attempt], budget: int) -> ImportedRun:
        """The last attempt, by name, that is a result."""
        runs = [
            self._scored(ImportedRun(env, seed, path), x.result, budget) for path, x in attempts
        ]
        best = next((run for run in reversed(runs) if run.status != "failed"), runs[-1])
        for run in runs:
            if run is not best:
                which = f"an attempt at seed {seed} on {env} in " * (run.path == best.path)
                why = run.reason or "a later attempt counts"
                self._notices.append(f"set aside {which}{run.path}: {why}")
        return best

    def _scored(
        self, run: ImportedRun, found: Logs | FinalScore | Failed, budget: int
    ) -> ImportedRun:
        if isinstance(found, Logs):
            found = self._within_budget(run, found, budget)
        match found:
            case Failed(reason):
                run.status, run.reason = "failed", reason
            case FinalScore(_, measure) if measure != self._measure:
                raise SeedbedError(lacks_measure("it", self._measure))
            case FinalScore(None):
                run.status, run.reason = "missing", "its row has no score"
            case FinalScore(float(value)) if math.isfinite(value):
                run.score = value
            case Logs(diverged_at=None):
                run.logs, run.score = found, found.score(self._measure)
                if run.score is None:
                    raise SeedbedError(lacks_measure(str(run.path), self._measure))
                if self._measure == "eval":
                    found.notices += _off_budget(found.last_eval[0].step, budget)
            case _:
                run.status, run.logs = "diverged", found if isinstance(found, Logs) else None
        return run

    def _within_budget(self, run: ImportedRun, logs: Logs, budget: int) -> Logs | Failed:
        if not logs.returns and logs.diverged_at is None:
            return Failed("its logs hold no returns")
        try:
            logs.refuse_short(budget, self._source.reads.min_fraction)
        except SeedbedError as error:
            return Failed(str(error))
        if logs.last_step <= (1 + NEAR_BUDGET) * budget:
            return logs
        is_far = logs.last_step > PAST_BUDGET * budget
        if is_far and logs.may_count_frames and self._measure == "train":
            end = f"its logs end at {logs.last_step:,}, past the study's {budget:,} steps"
            return Failed("; ".join([end, *logs.notices]))
        had, least = logs.returns.get(self._measure), self._source.reads.min_fraction * budget
        logs.cut_at(budget)
        kept = logs.returns.get(self._measure)
        if had and logs.diverged_at is None and not (kept and kept.steps[-1] >= least):
            steps = np.unique(had.steps)
            near = steps[max(0, int(np.searchsorted(steps, budget)) - 4) :][:8]
            return Failed(
                f"it has no {self._measure} return near the study's {budget:,} steps. The nearest "
                f"are at {listed(f'{step:,}' for step in near)}: set `steps` to one of those"
            )
        if not (logs.returns or logs.diverged_at is not None):
            return Failed(f"it has no {self._measure} returns up to step {budget:,}")
        self._notices.append(
            f"its runs on {run.env} go on past the study's {budget:,} steps and are cut there; "
            "give it `steps` of its own to use more, or `reads.counts` if they are frames"
        )
        return logs


def _off_budget(step: int, budget: int) -> list[str]:
    if abs(step - budget) <= NEAR_BUDGET * budget:
        return []
    side = "past" if step > budget else "short of"
    return [f"its score is from over {NEAR_BUDGET:.0%} {side} {budget:,} steps"]
