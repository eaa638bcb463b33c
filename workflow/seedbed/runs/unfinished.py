"""What is left to do of a run and its evaluations."""

from seedbed.processes.crashes import is_shortage
from seedbed.runs.store import Failure, Run
from seedbed.runs.stored_evaluations import RunEvaluation, evaluations_of
from seedbed.study.evaluation_spec import PlannedEvaluation
from seedbed.study.fingerprint import CHANGED


def failure_of(result: Run | RunEvaluation) -> Failure | None:
    """None if some part of it has yet to be tried."""
    if isinstance(result, Run):
        return result.failure()
    failures = [result.failure(key) for key in result.missing]
    return failures[0] if failures and all(failures) else None


def left_of_trial(run: Run, evaluations: list[PlannedEvaluation]) -> list[Run | RunEvaluation]:
    """A failure is a trial's result, unless memory or disk ran short, or a file was edited."""
    results: list[Run | RunEvaluation] = [run, *evaluations_of(run, evaluations)]
    failures = ((x, failure_of(x)) for x in results if not x.is_finished)
    return [x for x, failure in failures if not failure or _may_pass(failure.reason)]


def _may_pass(reason: str) -> bool:
    return is_shortage(reason) or CHANGED in reason
