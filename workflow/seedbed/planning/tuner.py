"""Replaying a search from the stored runs, up to the batch that is still to be trained."""

from collections.abc import Iterator
from typing import Any

from seedbed.analysis.scoring import run_scores
from seedbed.analysis.trial_ranking import ranked
from seedbed.errors import SeedbedError
from seedbed.planning.cells import CellResolver
from seedbed.planning.children import with_children
from seedbed.planning.parameters import CellRequest
from seedbed.runs.store import Run
from seedbed.runs.unfinished import left_of_trial
from seedbed.study.env import Env
from seedbed.study.grid import Cell, Grid, Search, Trial, TrialRun
from seedbed.study.loading import validated


class Tuner:
    def __init__(self, grid: Grid) -> None:
        self._tuning = tuning = grid.study.tuning
        self._variants = {variant.label: variant for variant in grid.variants}
        envs = {name: _only_its_score(env) for name, env in grid.study.envs.items()}
        study = grid.study.model_copy(update={"given_seeds": tuning.seed_list, "envs": envs})
        self._grid = grid.model_copy(update={"study": study})
        self._trials = CellResolver(study, grid.results)
        self._finals = CellResolver(grid.study, grid.results)

    def replay(self, search: Search) -> Search:
        """It goes on from the trials that the search already has."""
        trials = [self._scored(trial) if trial.is_open else trial for trial in search.trials]
        for numbers in self._tuning.batches:
            if numbers.start >= len(trials) and not any(trial.is_open for trial in trials):
                trials += list(self._batch(search, trials, numbers))
        best = ranked(trials)[0]
        is_done = best.is_completed and not any(trial.is_open for trial in trials)
        chosen = best.number if is_done else None
        return search.model_copy(update={"trials": trials, "chosen": chosen})

    def final_cell(self, cell: Cell, values: dict[str, Any]) -> Cell:
        variant = self._variants[cell.label]
        return self._finals.cell(CellRequest(self._finals.study, variant, cell.env, values))

    def with_children(self, cells: list[Cell]) -> list[Cell]:
        """With those that have waited for their parents' values."""
        return with_children(self._finals, list(self._variants.values()), cells)

    def notices(self, cells: list[Cell]) -> list[str]:
        return self._finals.notices(cells)

    def _batch(self, search: Search, done: list[Trial], numbers: range) -> Iterator[Trial]:
        from seedbed.planning.proposing import propose

        study, variant = self._grid.study, self._variants[search.label]
        for number, values in zip(numbers, propose(search.space, done, numbers), strict=True):
            values = values if number else values | search.own
            requests = [
                CellRequest(study, variant, env, values, self._tuning.steps, is_trial=True)
                for env in search.envs
            ]
            cells = [] if (why := self._why_invalid(requests)) else map(self._trials.cell, requests)
            cells = [cell.model_copy(update={"trial": number}) for cell in cells]
            if cells and all(cell.spec for cell in cells):
                yield self._scored(Trial(number=number, values=values, cells=cells, runs=[]))
                continue
            reason = why or "with these values it is not applicable"
            runs = [
                TrialRun(env=env, seed=seed, status="invalid", reason=reason)
                for env in search.envs
                for seed in study.seeds
            ]
            yield Trial(number=number, values=values, cells=[], runs=runs)

    def _why_invalid(self, requests: list[CellRequest]) -> str:
        """Each value is valid alone, but they may not be together."""
        try:
            for request in requests:
                if request.entry.command is None:
                    validated(*self._trials.learners.given(request))
        except SeedbedError as error:
            return str(error)
        return ""

    def _scored(self, trial: Trial) -> Trial:
        runs = [run for cell in trial.cells for run in self._runs(cell)]
        return trial.model_copy(update={"runs": runs})

    def _runs(self, cell: Cell) -> Iterator[TrialRun]:
        assert cell.spec
        for seed, result in zip(cell.seeds, run_scores(self._grid, cell), strict=True):
            run = Run.of(cell.spec, seed, self._grid.results)
            status = result.status
            if status == "failed" and run.is_finished:
                run.read()  # A damaged file must not pass for a bad setting.
            if status == "failed" and left_of_trial(run, cell.evaluations):
                status = "missing"
            curve = result.score_curve
            yield TrialRun(
                env=cell.env,
                seed=seed,
                status=status,
                score=result.score,
                mean_height=curve.returns.mean() if curve and result.score is not None else None,
                reason=result.reason if result.status != "completed" else "",
                path=str(run.folder),
                steps=result.steps or 0,
                core_s=job.share_s * job.threads if (job := result.job) else 0,
            )


def _only_its_score(env: Env) -> Env:
    """A trial is not evaluated on anything else, and keeps only its final policy."""
    scored = env.scored_by.model_copy(update={"policy": "final"})
    metrics = {name: x for name, x in env.metrics.items() if name == scored.metric}
    variants = {name: x for name, x in env.evaluate_on.items() if name == scored.variant}
    return env.model_copy(update={"metrics": metrics, "evaluate_on": variants, "scored_by": scored})
