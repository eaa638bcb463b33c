"""A tuning job. A trial that fails has its result, so only an interrupted one fails the job."""

from pathlib import Path

from seedbed.jobs.evaluate import evaluate_pack
from seedbed.jobs.train import import_training, train_pack
from seedbed.runs.accepted import with_code_on_disk
from seedbed.runs.store import Run
from seedbed.runs.unfinished import failure_of, left_of_trial
from seedbed.study.fingerprint import refuse_changed_code
from seedbed.study.importing import allow_local_imports
from seedbed.study.pack import PlannedPack


def train_trials(pack: PlannedPack, log: Path | None) -> bool:
    """True if each run has a score or a failure afterwards."""
    allow_local_imports()
    if len(pack.trials) > 1 and not pack.spec.command:
        import_training()  # once, and not in the process of each trial
    is_settled = True
    for number, spec in pack.trials.items():
        print(f"Trial {number}")
        spec = with_code_on_disk(spec, pack.results)
        refuse_changed_code(spec.code_in_use)
        trial = pack.model_copy(update={"spec": spec, "trials": {}})
        runs = [Run.of(spec, seed, pack.results) for seed in pack.seeds]
        if untrained := [x for x in runs if not x.is_finished and left_of_trial(x, [])]:
            train_pack(trial, log, untrained)
        if seeds := [x.seed for x in runs if x.is_finished and left_of_trial(x, pack.evaluations)]:
            evaluate_pack(trial.model_copy(update={"seeds": seeds}), log)
        left = [each for run in runs for each in left_of_trial(run, pack.evaluations)]
        if not all(map(failure_of, left)):
            return False  # The job was stopped.
        is_settled &= not left
    return is_settled
