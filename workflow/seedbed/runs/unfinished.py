"""What is left to do of a run and its evaluations, and whether a finished one is damaged."""

import os
import re
import zipfile

from seedbed.errors import SeedbedError
from seedbed.processes.crashes import is_shortage
from seedbed.runs.paths import POLICY_FILE
from seedbed.runs.store import Failure, Run, read_spec
from seedbed.runs.stored_evaluations import RunEvaluation, evaluations_of
from seedbed.study.evaluation_spec import PlannedEvaluation
from seedbed.study.fingerprint import CHANGED

_WHOLE_END = re.compile(rb'"weights_digest":(null|"[0-9a-f]{64}")\}\s*\Z')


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


def damage_of(run: Run) -> str | None:
    """Of a run that has a `metrics.json`. It looks at the files' ends; a report reads all."""
    try:
        with run.metrics_path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 200))
            is_whole = _WHOLE_END.search(file.read())
        if not is_whole or read_spec(run.metrics_path).digest != run.spec.digest:
            run.read()
    except OSError as error:
        return f"cannot read {run.metrics_path}: {error.strerror}"
    except SeedbedError as error:
        return str(error)
    # Torch saves a zip file, whose directory comes last.
    if (policy := run.folder / POLICY_FILE).exists() and not zipfile.is_zipfile(policy):
        return (
            f"{policy} is damaged (it is empty or cut off). Restore it from a backup, or delete "
            "its folder to train the run again."
        )
    return None
