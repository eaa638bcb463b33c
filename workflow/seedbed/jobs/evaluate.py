"""An evaluation job: the stored policies of a pack, on each variant that they still lack."""

import functools
import math
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.jobs.supervising import supervise
from seedbed.runs import provenance
from seedbed.runs.accepted import with_code_on_disk
from seedbed.runs.paths import POLICY_FILE
from seedbed.runs.store import Run
from seedbed.runs.stored_evaluations import RunEvaluation, StoredEvaluation
from seedbed.study.env import RETURN
from seedbed.study.fingerprint import refuse_changed_code
from seedbed.study.pack import PlannedPack


def evaluate_pack(pack: PlannedPack, log: Path | None) -> bool:
    """True if all its evaluations are stored afterwards."""
    spec, evaluations = with_code_on_disk(pack.spec, pack.results), []
    for seed in pack.seeds:
        run = Run.of(spec, seed, pack.results.absolute())
        trained = run.read()
        evaluations += [RunEvaluation(run, trained, planned) for planned in pack.evaluations]
    work = functools.partial(_evaluate, pack=pack, log=log)
    return supervise(
        pack, evaluations, work, log, "evaluation", together=False, timeout=pack.timeout
    )


def _evaluate(claimed: list[RunEvaluation], pack: PlannedPack, log: Path | None) -> None:
    from seedbed.training.evaluation import cut_off_notice
    from seedbed.training.stored_policy import evaluate_stored

    (evaluation,) = claimed
    run, spec, missing = evaluation.run, evaluation.planned.spec, evaluation.missing
    refuse_changed_code(run.spec.code_in_use | spec.code)
    step, picked_with = evaluation.planned.step, None
    if best_by := evaluation.planned.best_by:
        on_env_itself = next(each.spec for each in pack.evaluations if not each.variant)
        step, picked_with = evaluation.best(best_by, on_env_itself)
    if not (path := evaluation.policy_path(step)).exists():
        raise SeedbedError(
            f"{run.folder} has lost its {path.name}. Restore it from a backup, or delete the "
            "folder to train the run again."
        )
    digest = evaluation.weights_digest if path.name == POLICY_FILE else None
    result = evaluate_stored(run, path, digest, evaluation.planned, pack.threads)
    facts = provenance.of_job(pack.threads) | provenance.of_libraries(spec)
    notices = [cut_off_notice(spec.protocol)] if result.was_cut_off else []
    then, now = evaluation.recorded.get(RETURN), result.values[RETURN]
    if then and not math.isclose(sum(filter(None, then)), sum(now), rel_tol=1e-3):
        notices.append("its last evaluation, played again for a metric, gave other returns")
    for key in missing:
        if key in result.faults:
            print(f"{evaluation}: {result.faults[key]}")
            evaluation.fail(result.faults[key], log=log, key=key)
            continue
        stored = StoredEvaluation(
            spec=spec,
            metric=key,
            weights_digest=evaluation.weights_digest,
            values=result.values[key],
            lengths=result.lengths,
            step=step,
            picked_with=picked_with,
            notices=notices,
            provenance=facts,
        )
        evaluation.publish(stored)
    print(f"{evaluation}: mean return {sum(now) / spec.episodes:.6g}")
