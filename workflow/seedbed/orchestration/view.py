"""The runs by the study's own names: the rule `view`, and `expand` for other people's rules."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.orchestration.explaining import explained
from seedbed.orchestration.internals import Workflow, recorded_as
from seedbed.orchestration.training_jobs import TrainingJobs
from seedbed.runs import views
from seedbed.runs.paths import POLICY_FILE, run_folder
from seedbed.study.grid import Grid
from seedbed.study.spec import Spec, folder_name


class View:
    def __init__(self, workflow: Workflow, grid: Grid, training: TrainingJobs, plan: Path) -> None:
        self._located = workflow.locate(f"results/studies/{grid.study.name}")
        self._grid, self._training, self._plan = grid, training, str(plan.absolute())
        self._seeds = {str(seed): seed for seed in grid.study.seeds}
        self._cells = {(folder_name(x.label), folder_name(x.env)): x for x in grid.cells}
        names = [*(variant.label for variant in grid.variants), *grid.study.envs]
        self.labels = {folder_name(name): name for name in names}

    def stored(self, wildcards: Any) -> str:
        spec, seed = self._run(wildcards)
        return str(run_folder(self._grid.results, spec, seed) / wildcards.file)

    def inputs(self, wildcards: Any) -> list[str]:
        """The plan is new in each call, so it has a stale copy made again, and all that follows.

        The stored file is no input, since a user's rule might then be asked to make it.
        """
        copy = self._located / wildcards.algorithm / wildcards.env / f"seed-{wildcards.seed}"
        is_current = views.is_current(Path(self.stored(wildcards)), copy / wildcards.file)
        plan = ancient(self._plan) if is_current else self._plan
        marker = self._training.marker_of(*self._run(wildcards))
        return [recorded_as(plan, "plan"), recorded_as(marker or ancient(self._plan), "run")]

    @explained()
    def _run(self, wildcards: Any) -> tuple[Spec, int]:
        study = self._grid.study
        if not (cell := self._cells.get((wildcards.algorithm, wildcards.env))):
            _refuse_unknown("algorithm", [wildcards.algorithm], {name for name, _ in self._cells})
            _refuse_unknown("env", [wildcards.env], {name for _, name in self._cells})
        assert cell
        if cell.spec is None:
            raise SeedbedError(f"{cell.label} is not applicable to {cell.env}, so it has no runs")
        if wildcards.seed not in self._seeds:
            raise SeedbedError(
                f"seed {wildcards.seed} is not among its seeds, {listed(study.seeds)}"
            )
        if cell.spec.command and wildcards.file == POLICY_FILE:
            raise SeedbedError(
                f"{cell.label} is a command, so Seedbed has no {POLICY_FILE} of it. "
                "Choose the other algorithms, as in study.expand(..., algorithm=[...])."
            )
        return cell.spec, self._seeds[wildcards.seed]

    @explained()
    def expand(self, patterns: str | Path | Iterable[str | Path], /, **wildcards: Any) -> list[str]:
        """The patterns, filled in for each run that applies.

        `algorithm`, `env` and `seed` choose among the runs. Other keywords fill further wildcards.
        """
        given = {name: list(map(str, _several(values))) for name, values in wildcards.items()}
        runs = self._chosen(*(given.pop(name, None) for name in ("algorithm", "env", "seed")))
        others = [dict(zip(given, values, strict=True)) for values in product(*given.values())]
        try:
            paths = [
                str(pattern).format(algorithm=algorithm, env=env, seed=seed, **other)
                for pattern, (algorithm, env, seed), other in product(
                    _several(patterns), runs, others
                )
            ]
        except KeyError as error:
            raise SeedbedError(f"expand has no values for the wildcard {error}") from None
        return list(dict.fromkeys(paths))

    def _chosen(
        self, algorithms: list[str] | None, envs: list[str] | None, seeds: list[str] | None
    ) -> list[tuple[str, str, str]]:
        entries = {variant.label: variant.entry for variant in self._grid.variants}
        cells = {
            names: ({names[0], cell.label, entries[cell.label]}, {names[1], cell.env})
            for names, cell in self._cells.items()
        }
        _refuse_unknown("algorithm", algorithms, {x for names, _ in cells.values() for x in names})
        _refuse_unknown("env", envs, {x for _, names in cells.values() for x in names})
        _refuse_unknown("seed", seeds, set(self._seeds))
        return [
            (*key, seed)
            for key, (algorithm, env) in cells.items()
            if self._cells[key].spec
            and (algorithms is None or algorithm.intersection(algorithms))
            and (envs is None or env.intersection(envs))
            for seed in (self._seeds if seeds is None else seeds)
        ]


def _several(values: Any) -> list[Any]:
    is_one = isinstance(values, str) or not isinstance(values, Iterable)
    return [values] if is_one else list(values)


def _refuse_unknown(kind: str, given: list[str] | None, known: set[str]) -> None:
    for name in given or []:
        if name not in known:
            raise SeedbedError(f"it trains no {kind} '{name}'. {suggest(name, sorted(known))}")
