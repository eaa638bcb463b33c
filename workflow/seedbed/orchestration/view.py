"""The runs by the study's own names: the rule `view`, and `expand` for other people's rules."""

from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from seedbed.errors import SeedbedError, explained, listed, suggest
from seedbed.orchestration.internals import Workflow, recorded_as
from seedbed.orchestration.rounds import Rounds
from seedbed.orchestration.training_jobs import TrainingJobs
from seedbed.runs import views
from seedbed.runs.paths import KEPT_POLICY, METRICS_FILE, POLICY_FILE, policy_file, run_folder
from seedbed.study.grid import Cell, Grid
from seedbed.study.spec import Spec, folder_name

Patterns = str | Path | Iterable[str | Path]


class View:
    def __init__(
        self, workflow: Workflow, grid: Grid, training: TrainingJobs, rounds: Rounds, plan: Path
    ) -> None:
        self._located = workflow.locate(f"results/studies/{grid.study.name}")
        self._grid, self._training, self._rounds = grid, training, rounds
        self._plan = str(plan.absolute())
        self._cells = _by_folders(grid)
        self._seeds = {str(seed): seed for seed in grid.study.possible_seeds}
        names = [*(variant.label for variant in grid.variants), *grid.study.envs]
        self.labels = {folder_name(name): name for name in names}

    def stored(self, wildcards: Any) -> str:
        spec, seed = self._run(wildcards)
        name = POLICY_FILE if wildcards.file == policy_file(spec.steps) else wildcards.file
        return str(run_folder(self._grid.results, spec, seed) / name)

    def inputs(self, wildcards: Any) -> list[str]:
        """The plan is new in each call, so it has a stale copy made again, and all that follows.

        The stored file is no input, since a user's rule might then be asked to make it.
        """
        copy = self._located / wildcards.algorithm / wildcards.env / f"seed-{wildcards.seed}"
        is_current = views.is_current(Path(self.stored(wildcards)), copy / wildcards.file)
        plan = ancient(self._plan) if is_current else self._plan
        spec, seed = self._run(wildcards)
        is_first_round = seed in self._cells[wildcards.algorithm, wildcards.env].seeds
        marker = self._training.marker_of(spec, seed) if is_first_round else None
        return [recorded_as(plan, "plan"), recorded_as(marker or ancient(self._plan), "run")]

    @explained()
    def _run(self, wildcards: Any) -> tuple[Spec, int]:
        if not (cell := self._cells.get(key := (wildcards.algorithm, wildcards.env))):
            _refuse_unknown("algorithm", [wildcards.algorithm], {name for name, _ in self._cells})
            _refuse_unknown("env", [wildcards.env], {name for _, name in self._cells})
        assert cell
        if cell.spec is None:
            raise SeedbedError(f"{cell.label} is not applicable to {cell.env}, so it has no runs")
        if cell.spec.command and wildcards.file != METRICS_FILE:
            raise SeedbedError(
                f"{cell.label} is a command, so Seedbed has no {POLICY_FILE} of it. "
                "Choose the other algorithms, as in study.expand(..., algorithm=[...])."
            )
        kept = KEPT_POLICY.fullmatch(wildcards.file)
        if kept and int(kept[1]) not in (steps := [*cell.kept_policies, cell.spec.steps]):
            raise SeedbedError(
                f"{cell.label} on {cell.env} keeps no {wildcards.file}, only those of the steps "
                f"{listed(steps)}. Set `keep_policies`."
            )
        seed, chain = self._seeds.get(wildcards.seed), self._rounds.chain_of(cell.env)
        if chain and seed is not None and seed not in cell.seeds:
            cell = _by_folders(self._rounds.final_grid(chain))[key]
        if seed is None or seed not in cell.seeds:
            seeds = listed(cell.seeds or self._seeds)
            raise SeedbedError(f"seed {wildcards.seed} is not among its seeds, {seeds}")
        assert cell.spec
        return cell.spec, seed

    def expand(
        self, patterns: Patterns, /, **wildcards: Any
    ) -> list[str] | Callable[[Any], list[str]]:
        """The patterns, filled in for each run that applies.

        `algorithm`, `env` and `seed` choose among the runs. Other keywords fill further wildcards.
        In a study with rounds it gives an input function, which waits for the last round.
        """
        given = {name: list(map(str, _several(values))) for name, values in wildcards.items()}
        # Also where the runs are not known yet, so that a mistake shows before they train.
        paths = self._filled(patterns := _several(patterns), given, self._grid)
        if not self._grid.study.has_rounds:
            return paths
        return lambda _: self._filled(patterns, given, self._rounds.final_grid())

    @explained()
    def _filled(self, patterns: Patterns, given: dict[str, list[str]], grid: Grid) -> list[str]:
        given = dict(given)
        runs = self._chosen(grid, *(given.pop(name, None) for name in ("algorithm", "env", "seed")))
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
        self,
        grid: Grid,
        algorithms: list[str] | None,
        envs: list[str] | None,
        seeds: list[str] | None,
    ) -> list[tuple[str, str, str]]:
        entries = {variant.label: variant.entry for variant in grid.variants}
        cells = _by_folders(grid)
        names = {
            key: ({key[0], cell.label, entries[cell.label]}, {key[1], cell.env})
            for key, cell in cells.items()
        }
        _refuse_unknown("algorithm", algorithms, {x for own, _ in names.values() for x in own})
        _refuse_unknown("env", envs, {x for _, own in names.values() for x in own})
        _refuse_unknown("seed", seeds, set(self._seeds))
        return [
            (*key, seed)
            for key, (algorithm, env) in names.items()
            if cells[key].spec
            and (algorithms is None or algorithm.intersection(algorithms))
            and (envs is None or env.intersection(envs))
            for seed in (map(str, cells[key].seeds) if seeds is None else seeds)
            if seeds is None or self._seeds[seed] in cells[key].seeds
        ]


def _by_folders(grid: Grid) -> dict[tuple[str, str], Cell]:
    return {(folder_name(cell.label), folder_name(cell.env)): cell for cell in grid.cells}


def _several(values: Any) -> list[Any]:
    is_one = isinstance(values, str) or not isinstance(values, Iterable)
    return [values] if is_one else list(values)


def _refuse_unknown(kind: str, given: list[str] | None, known: set[str]) -> None:
    for name in given or []:
        if name not in known:
            raise SeedbedError(f"it trains no {kind} '{name}'. {suggest(name, sorted(known))}")
