"""A study in one call of Snakemake: the object `study` that the rules ask."""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from seedbed import files
from seedbed.errors import SeedbedError, explained, listed
from seedbed.orchestration import call, frozen, slurm, stamps
from seedbed.orchestration.configuration import read_study
from seedbed.orchestration.imported import ImportedFiles
from seedbed.orchestration.internals import Workflow
from seedbed.orchestration.job_chain import JobChain
from seedbed.orchestration.job_resources import JobResources
from seedbed.orchestration.profile_target import ProfileTarget
from seedbed.orchestration.rounds import Rounds
from seedbed.orchestration.shipped import SHIPPED, SNAKEFILE
from seedbed.orchestration.stopping import end_promptly
from seedbed.orchestration.training_jobs import EvaluationJobs, TrainingJobs
from seedbed.orchestration.view import View
from seedbed.planning import rounds
from seedbed.planning.cost import describe_cost
from seedbed.planning.other_seeds import other_seeds
from seedbed.planning.outlook import outlook
from seedbed.planning.packing import Capacity, available_mb
from seedbed.planning.plan import Plan, make_plan
from seedbed.planning.too_few_seeds import too_few_seeds
from seedbed.processes import collect_garbage_rarely
from seedbed.processes.allocation import JOB_END
from seedbed.report.checking import check_report
from seedbed.report.outputs import ENDS_WITH_SUMMARY, ReportFiles, print_summary
from seedbed.study.grid import Grid
from seedbed.study.spec import RESULTS

ENTRY = Path(__file__).with_name("entry.py")
CALLS = "SEEDBED_CALLS"
"""The variable that tells a job which frozen plan belongs to each use of Seedbed's Snakefile."""


@explained()
def open_study(snakemake_workflow: Any, config: Mapping[str, Any]) -> "Invocation":
    """Snakemake parses a module again for each `use rule`, and everything again in each job."""
    workflow = Workflow(snakemake_workflow)
    uses = call.uses
    uses[:] = [use for use in uses if use[1].workflow.is_of(snakemake_workflow)]
    module = (workflow.module_name, workflow.locate(RESULTS), repr(config))
    study = next((study for other, study in uses if other == module), None)
    if not study and workflow.is_job:
        # Not the study file, which may have been edited since the job was submitted.
        name = os.environ[CALLS].split()[len(uses)]
        study = Invocation(workflow, name, frozen.read_plan(frozen.plan_path(name)))
        _note_end_of_job(workflow)
    elif not study:
        study = _planned(workflow, config)
    uses.append((module, study))
    if not workflow.is_job:
        os.environ[CALLS] = " ".join(study.call for _, study in uses)
    if not workflow.is_dry_run:
        end_promptly(submits=not workflow.is_job and workflow.cluster_jobs is not None)
    return study


def _note_end_of_job(workflow: Workflow) -> None:
    if workflow.is_submitted_job and JOB_END not in os.environ:
        job = os.environ.get("SLURM_JOB_ID")
        os.environ[JOB_END] = str(time.time() + slurm.seconds_left(job) if job else "inf")


def _planned(workflow: Workflow, config: Mapping[str, Any]) -> "Invocation":
    from seedbed.planning.resolving import resolve

    if workflow.storage_provider:
        raise SeedbedError(
            f"Seedbed cannot use the storage provider '{workflow.storage_provider}': its jobs "
            "keep their runs in results/, on a file system that all nodes share. Leave "
            "default-storage-provider out of the command line and the profile."
        )

    grid = resolve(read_study(workflow, config), workflow.locate(RESULTS))
    if any((x.grid.results, x.name) == (grid.results, grid.study.name) for x in call.studies()):
        raise SeedbedError(
            f"two modules have a study named '{grid.study.name}', so their reports would "
            "overwrite each other. Give each a `name` in its config, or a `prefix`."
        )
    grid = rounds.advance(resolved := grid)
    if (failed := [x for x in grid.searches if x.has_failed]) and not workflow.is_dry_run:
        for search in failed:
            rounds.forget_failures(grid, search)
        grid = rounds.advance(resolved)
    grid.notices += check_report(grid)
    grid.has_overrides = bool(workflow.config_arguments)
    plan = make_plan(grid, _capacity(workflow))
    study = Invocation(workflow, f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}", plan)
    if study.is_main:
        os.environ[ENDS_WITH_SUMMARY] = "1"
        # No other rule can make an import, so a mistake in one can be shown at once.
        study.imported(None)
        collect_garbage_rarely()
        # Else each cluster job would load the file again, and fail on a half-made edit.
        workflow.keep_configfiles_from_jobs()
    if workflow.cluster_jobs is None:
        _check_cuda(plan)
    frozen.write_plan(plan, study.call)
    if not workflow.is_dry_run:
        study.lock = files.lock(frozen.lock_path(grid.results, study.call), wait=True)
    lines = [*grid.notices, *plan.reasons, *other_seeds(grid), plan.headline]
    lines += [*rounds.describe(grid), *outlook(grid), *_obstacles(workflow, study)]
    if workflow.is_dry_run:
        lines += describe_cost(grid, plan.capacity)
    print(*lines, sep="\n", file=sys.stderr)
    return study


def _obstacles(workflow: Workflow, study: "Invocation") -> Iterator[str]:
    if runs := study.training.runs():
        yield from too_few_seeds(study.grid, study.imported_files.runs)
    if workflow.cluster_jobs is None:
        # A job that waits says so only in its log.
        if holders := {holder for run in runs if (holder := files.holder(run.lock_path))}:
            yield f"Some runs have to wait for {listed(sorted(holders))}."
    elif runs and workflow.executor != "seedbed" and not call.uses:
        yield (
            "With this executor a run resumes from its checkpoint, but each further job uses up "
            "one of `--retries`, gets no more time or memory, and may wait for ever if it cannot "
            "start. On SLURM, `--executor seedbed` sees to all that."
        )


def _capacity(workflow: Workflow) -> Capacity:
    if workflow.cluster_jobs is not None:
        return Capacity(workflow.cluster_jobs)
    return Capacity(workflow.cores, workflow.limit_memory(available_mb()))


def _check_cuda(plan: Plan) -> None:
    if any(pack.spec.device == "cuda" and not pack.spec.command for pack in plan.packs):
        from seedbed.training.trainer import torch_device

        torch_device("cuda")


class Invocation:
    """Its paths are as the rules write them: Snakemake adds a module's prefix."""

    def __init__(self, workflow: Workflow, call: str, plan: Plan) -> None:
        self.workflow = workflow
        self.is_main = workflow.main_snakefile in (SHIPPED / "Snakefile", SNAKEFILE)
        self.uses_conda = workflow.uses_conda
        self.lock: files.Lock | None = None
        self.grid = grid = plan.grid
        self.name = grid.study.name
        self.call = call
        """A name that no other call and no other study has."""
        self.plan = str(frozen.plan_path(call))
        self.program = shlex.join(["python" if workflow.uses_conda else sys.executable, str(ENTRY)])
        self.training = TrainingJobs(plan.packs, call)
        self.evaluation = EvaluationJobs(plan.evaluation_packs, call, self.training)
        self.resources = JobResources(workflow, grid.study).of
        self.profiling = ProfileTarget(workflow, grid, call)
        self.report = ReportFiles.of(grid.model_copy(update={"results": RESULTS}))
        self._written = ReportFiles(workflow.locate(self.report.folder))
        has_jobs = bool(plan.packs or plan.evaluation_packs)
        self.is_stale = not workflow.is_job and (has_jobs or not self._is_reported())
        self.rounds = Rounds(workflow, plan, call, [self.training, self.evaluation], self.is_stale)
        self.view = View(workflow, grid, self.training, self.rounds, Path(self.plan))
        self.expand, self.labels = self.view.expand, self.view.labels
        self.imported_files = ImportedFiles(workflow, grid, self.is_stale, has_jobs)

    def _is_reported(self) -> bool:
        return stamps.is_current(self.grid, self._written.stamp)

    @explained()
    def imported(self, _: Any) -> list[str]:
        return self.imported_files.made_by_rules

    def job_chain(self, job: Any) -> JobChain | None:
        """None unless it trains or evaluates a pack of this study."""
        kinds = (x for x in (self.training, self.evaluation) if any(map(x.is_marker, job.output)))
        return next((JobChain(kind, job) for kind in kinds), None)

    def latest_grid(self) -> Grid:
        return frozen.latest_grid(self.grid, self.call)

    def _clean_up(self) -> None:
        if call.logger:
            call.logger.give_way()
        if self.lock:
            self.lock.close()
        shutil.rmtree(self.workflow.locate(self.training.folder), ignore_errors=True)

    def show_stored_result(self) -> None:
        if self.is_main and not self.is_stale:
            self._show_result()

    def _show_result(self) -> None:
        if self.workflow.is_wanted(self._written.analysis):
            print_summary(self._written.folder, sys.stderr)
        if self.workflow.is_wanted(self._written.page):
            print(f"\nReport: {self._written.page.absolute()}", file=sys.stderr)

    def on_success(self) -> None:
        self.grid = self.latest_grid()
        self._clean_up()
        Path(self.plan).unlink(missing_ok=True)
        if self.profiling.is_requested:
            self.profiling.show()
        else:
            self._show_result()

    def on_error(self, logs: Sequence[str] = ()) -> None:
        """Snakemake builds nothing after a failed job, which would leave old reports standing."""
        self._clean_up()
        if self.profiling.is_requested:
            self.profiling.show()
        else:
            partial = ["partial", self.plan, "--output", str(self._written.folder)]
            subprocess.run([sys.executable, str(ENTRY), *partial], stdout=sys.stderr)
        for log in logs:
            print(f"Snakemake's log: {log}", file=sys.stderr)
