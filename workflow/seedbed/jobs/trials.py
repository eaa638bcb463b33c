"""A tuning job. A trial that fails has its result, so only an interrupted one fails the job."""

from pathlib import Path

from seedbed.jobs.evaluate import evaluate_pack
from seedbed.jobs.train import _import_training, train_pack
from seedbed.runs.accepted import with_code_on_disk
from seedbed.runs.evaluations import evaluations_of
from seedbed.runs.store import Run
from seedbed.study.fingerprint import refuse_changed_code
from seedbed.study.importing import allow_local_imports
from seedbed.study.pack import PlannedPack


def train_trials(pack: PlannedPack, log: Path | None) -> bool:
    """True if each run has a score or a failure afterwards."""
    allow_local_imports()
    if len(pack.trials) > 1 and not pack.spec.command:
        _import_training()  # once, and not in the process of each trial
    for number, spec in pack.trials.items():
        print(f"Trial {number}")
        spec = with_code_on_disk(spec, pack.results)
        # Here, since inside the trial it would be recorded as the fault of its settings.
        refuse_changed_code(spec.code_in_use)
        trial = pack.model_copy(update={"spec": spec, "trials": {}})
        runs = [Run.of(spec, seed, pack.results) for seed in pack.seeds]
        if untrained := list(filter(_is_untrained, runs)):
            train_pack(trial, log, untrained)
        if any(map(_is_untrained, runs)):
            return False
        if seeds := [run.seed for run in runs if _is_unevaluated(run, trial)]:
            evaluate_pack(trial.model_copy(update={"seeds": seeds}), log)
        if any(_is_unevaluated(run, trial) for run in runs):
            return False
    return True


def _is_untrained(run: Run) -> bool:
    return not (run.is_finished or run.failure())


def _is_unevaluated(run: Run, pack: PlannedPack) -> bool:
    evaluations = evaluations_of(run, pack.evaluations)
    return any(not each.failure(key) for each in evaluations for key in each.missing)
