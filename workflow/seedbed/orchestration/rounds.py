"""The chains of rounds in the rule graph, and the job that plans a round.

The first round is planned while the Snakefile is parsed. Each later one is a checkpoint that waits
for the jobs of the round before. A chain ends with a round that has nothing to do.
"""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, listed
from seedbed.orchestration import frozen
from seedbed.orchestration.internals import Workflow
from seedbed.orchestration.training_jobs import TrainingJobs
from seedbed.planning import rounds
from seedbed.planning.plan import Plan, make_plan
from seedbed.study.fingerprint import refuse_changed_code
from seedbed.study.grid import Grid
from seedbed.study.importing import allow_local_imports
from seedbed.study.spec import RESULTS


class Rounds:
    def __init__(
        self, workflow: Workflow, plan: Plan, call: str, jobs: list[TrainingJobs], is_stale: bool
    ) -> None:
        """`jobs` are those of `train` and of `evaluate`."""
        self._workflow, self._call, self._grid = workflow, call, plan.grid
        self._jobs = dict(zip(frozen.JOBS, jobs, strict=True))
        self._first = dict(zip(frozen.JOBS, (plan.packs, plan.evaluation_packs), strict=True))
        self._namespaces: list[Any] = []
        self._added: dict[Path, list[str]] = {}
        self._final_grids: dict[str, Grid] = {}
        self.folder = frozen.rounds_folder(RESULTS, call)
        unsettled = {pack.env for pack in (*plan.packs, *plan.evaluation_packs)}
        unsettled |= {cell.env for cell in plan.grid.cells if not cell.seeds}
        if is_stale and any(variant.imports for variant in plan.grid.variants):
            unsettled |= plan.grid.study.envs.keys()  # A rule may yet make what they compare to.
        chains = rounds.chains(plan.grid).items()
        self.chains = {name: envs for name, envs in chains if unsettled.intersection(envs)}
        self.marker = [str(self.folder / "done")] if self.chains else []
        for path in frozen.round_files(plan.grid.results, call) if workflow.is_job else []:
            self._markers(path)

    def ends(self, checkpoints: Any) -> list[Callable[[Any], str]]:
        """An input function for each chain, so that none waits for another."""
        self._namespaces.append(checkpoints)
        return [partial(self._end_of, chain) for chain in self.chains]

    def previous(self, wildcards: Any) -> list[str]:
        """The markers of the jobs of the round before."""
        if (number := int(wildcards.number)) > 2:
            return self._markers(self._path(wildcards.chain, number - 1))
        envs = self.chains[wildcards.chain]
        own = {job: [x for x in packs if x.env in envs] for job, packs in self._first.items()}
        return [marker for job, packs in own.items() for marker in self._jobs[job].add(packs)]

    def chain_of(self, env: str) -> str | None:
        """None if its runs are all known."""
        return next((name for name, envs in self.chains.items() if env in envs), None)

    def final_grid(self, chain: str = "*") -> Grid:
        """Call it in an input function, which then waits for the last round of one chain or all."""
        if chain not in self._final_grids:
            if chain != "*":
                self._end_of(chain)
            elif self.chains:
                self._wait_for("last_round")
            self._final_grids[chain] = frozen.latest_grid(self._grid, self._call, chain)
        return self._final_grids[chain]

    def _end_of(self, chain: str, _: Any = None) -> str:
        for number in count(2):
            self._wait_for("plan_round", chain=chain, number=number)
            if not self._markers(path := self._path(chain, number)):
                break
        return str(self.folder / chain / path.name)

    def _wait_for(self, checkpoint: str, **wildcards: Any) -> None:
        if not self._workflow.is_job:
            # Snakemake parses a module for each `use rule`, and only one of them has this rule.
            namespace = next(x for x in self._namespaces if hasattr(x, checkpoint))
            getattr(namespace, checkpoint).get(**wildcards)

    def _path(self, chain: str, number: int) -> Path:
        return frozen.rounds_folder(self._grid.results, self._call) / chain / f"round-{number}.json"

    def _markers(self, path: Path) -> list[str]:
        if path not in self._added:
            packs = frozen.read_round(path).items()
            self._added[path] = [x for job, own in packs for x in self._jobs[job].add(own)]
        return self._added[path]


def plan_round(plan_path: Path, output: Path) -> None:
    first, call, chain = frozen.read_plan(plan_path), plan_path.stem, output.parent.name
    envs = rounds.chains(first.grid)[chain]
    allow_local_imports()
    for cell in first.grid.cells:
        if cell.spec and not cell.seeds and cell.env in envs:
            # Or the trials before and after an edit would be ranked together.
            refuse_changed_code(cell.spec.code_in_use)
    grid = rounds.advance(frozen.latest_grid(first.grid, call, chain), envs)
    cells = [cell for cell in grid.cells if cell.env in envs]
    searches = [search for search in grid.searches if search.envs[0] in envs]
    plan = make_plan(grid.model_copy(update={"cells": cells, "searches": searches}), first.capacity)
    earlier = [{"train": first.packs, "evaluate": list(first.evaluation_packs)}]
    earlier += map(frozen.read_round, frozen.round_files(grid.results, call, chain))
    for job, packs in zip(frozen.JOBS, (plan.packs, plan.evaluation_packs), strict=True):
        if again := {x.name for x in packs} & {x.name for own in earlier for x in own[job]}:
            raise SeedbedError(
                f"the results of {listed(sorted(again), 3)} are missing, though their jobs have "
                "ended. Start the workflow again."
            )
    failed = [rounds.why_failed(search) for search in searches if search.has_failed]
    if failed and not (plan.packs or plan.evaluation_packs):
        raise SeedbedError("\n".join(failed))
    frozen.write_round(plan, output)
    print(*rounds.describe(grid, envs), sep="\n")
