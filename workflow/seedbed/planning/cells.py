"""Resolving one cell: its spec, what it is evaluated on, and what its jobs need."""

from collections.abc import Sequence
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.planning.command_specs import CommandSpecs
from seedbed.planning.evaluation_specs import EvaluationPlanner
from seedbed.planning.learner_specs import LearnerSpecs
from seedbed.planning.parameters import CellRequest, at, most_particular
from seedbed.runs.accepted import AcceptedEdits
from seedbed.study.fingerprint import (
    fingerprint_scripts,
    source_files,
)
from seedbed.study.grid import Cell
from seedbed.study.loading import load_suite
from seedbed.study.model import Evaluation, Study
from seedbed.study.resources import Resources
from seedbed.study.spec import Spec

WORKER_MB = 130  # while the kernels are not cached, each worker compiles them


class CellResolver:
    def __init__(self, study: Study, results: Path) -> None:
        self.study, self.results = study, results
        self._notices: list[str] = []
        self._edits = AcceptedEdits(results)
        self._evaluations = EvaluationPlanner(study)
        self.suite = load_suite(study.suite) if study.suite else None
        self.learners = LearnerSpecs(study, self.suite, self._edits, self._notices)
        self.commands = CommandSpecs(study, self.suite, self._notices)
        self._sources: dict[tuple[str, ...], dict[str, str]] = {}

    def cell(self, request: CellRequest) -> Cell:
        entry, env = request.entry, request.env
        resources = Resources.merged(level.resources for level in request.levels)
        if resources["gpus"] is None:
            resources["gpus"] = int(request.common["device"] == "cuda")
        cell = Cell(
            label=request.variant.label,
            env=env,
            spec=None,
            seeds=self.study.seeds,
            tuned=request.tuned,
            wrappers=request.wrappers,
            timeout=entry.timeout,
        )
        if not entry.runs_on(env) or (request.parent and not request.parent.spec):
            return cell
        with at(request.key):
            code = self._fingerprint(entry.sources)
            if entry.command is not None:
                cell.spec = self._edits.filed(self.commands.spec(request, code))
        if entry.command is None:
            cell.spec, cell.seed_mb, workers = self.learners.spec(request, code)
            cell.workers_mb = workers * WORKER_MB
            if cell.spec:
                cell.outdated = self.learners.outdated.get(cell.spec.digest, [])
                cell.kept_policies = kept = _kept_policies(request, cell.spec)
                cell.evaluations = self._evaluations.of(env, cell.spec, request.wrappers, kept)
            if workers and resources["threads"] is None:
                resources["threads"] = workers + 1
        cell.resources = Resources(**resources)
        return cell

    def notices(self, cells: Sequence[Cell]) -> list[str]:
        """Of all that it has resolved, and on the accepted edits of these cells."""
        return [*self._notices, *self._edits.notices(cells), *self._evaluations.notices]

    def _fingerprint(self, sources: list[str]) -> dict[str, str]:
        if (key := tuple(sources)) not in self._sources:
            self._sources[key] = fingerprint_scripts(source_files(sources, self.results))
            self._edits.sources.update(self._sources[key])
        return self._sources[key]


def _kept_policies(request: CellRequest, spec: Spec) -> list[int]:
    protocol = spec.evaluation or Evaluation()
    kept = most_particular(request.levels, "keep_policies")
    if request.is_trial:
        return []
    if kept == "all" or request.study.scored_by(request.env).policy == "best":
        return protocol.grid(spec.steps)[:-1]
    steps = set()
    for share in kept if isinstance(kept, list) else []:
        point = round(share * protocol.points)
        if not point or abs(point - share * protocol.points) > 0.05:
            raise SeedbedError(
                f"keep_policies: no evaluation falls at {share:g} of a run, as `evaluation.points` "
                f"is {protocol.points}. Give multiples of 1/{protocol.points}."
            )
        steps.add(-(-spec.steps * point // protocol.points))
    return sorted(steps - {spec.steps})
