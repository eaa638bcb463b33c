"""What a run with `start_from` gets from its parent's run of the same seed."""

from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.runs.kept import why_not_replayed
from seedbed.runs.model import Ancestry, Metrics, Training
from seedbed.runs.paths import STATE_FILE
from seedbed.runs.store import PARENT, Run


def parent_of(run: Run, results: Path) -> Run:
    assert run.spec.start_from
    return Run.of(run.spec.start_from.spec, run.seed, results)


def read_parent(run: Run, results: Path) -> Metrics:
    if not (parent := parent_of(run, results)).is_finished:
        raise SeedbedError(f"its parent, {parent.folder}, is not finished")
    return parent.read()


def refuse_without_state(run: Run, results: Path) -> None:
    if not ((parent := parent_of(run, results)).folder / STATE_FILE).exists():
        why = why_not_replayed(parent, parent.read())
        remedy = f", and {why}. Delete it to train it anew" if why else ". Start the workflow again"
        raise SeedbedError(f"its parent, {parent.folder}, did not keep its state{remedy}.")


def output_of_parent(run: Run, results: Path) -> Path:
    """A command's `{out}`, or else the folder with its `policy.pt`."""
    folder, stored = parent_of(run, results).folder.absolute(), read_parent(run, results)
    if not stored.spec.command:
        return folder
    # Logs that were read in another way lie with the cell that wrote them.
    out = folder.parents[1].joinpath(*Path(stored.provenance["attempt"]).parts[-3:], "out")
    if not out.is_dir():
        raise SeedbedError(f"its parent's files, {out}, are not here. Delete {folder} to train it.")
    return out


def ancestry(run: Run, results: Path) -> Ancestry | None:
    if not run.spec.start_from:
        return None
    parent, is_same_env = read_parent(run, results), run.spec.start_from.is_on_same_env
    earlier = parent.parent or Ancestry()
    # Such a child counts what its parent took past the budget among its own steps.
    steps = (
        parent.spec.steps if run.spec.first_step and run.spec.is_on_parents_env else parent.steps
    )
    return Ancestry(
        steps=earlier.steps + steps,
        steps_on_env=(earlier.steps_on_env + steps) * is_same_env,
        seconds_on_env=(earlier.seconds_on_env + (parent.usage.share_s or 0)) * is_same_env,
        core_s=earlier.core_s + parent.core_s,
        weights_digest=parent.weights_digest,
    )


def settle_if_diverged(run: Run, results: Path) -> bool:
    """A diverged parent's child has diverged too. Leaving it out would flatter its cell."""
    if not run.spec.start_from or read_parent(run, results).status != "diverged":
        return False
    metrics = Metrics(
        algorithm=run.spec.algorithm,
        env=run.spec.env,
        seed=run.seed,
        status="diverged",
        steps=0,
        diverged_at=0,
        not_finite=PARENT,
        spec=run.spec,
        eval=[],
        train=Training(),
        parent=ancestry(run, results),
        provenance={},
        weights_digest=None,
    )
    run.publish(metrics)
    return True
