"""Evaluating a stored policy, on the episodes that its run's last evaluation began with."""

from typing import NamedTuple

import numpy as np
import torch

from seedbed.envs.factory import EnvFactory
from seedbed.envs.metrics import Meter
from seedbed.errors import SeedbedError
from seedbed.runs.paths import POLICY_FILE
from seedbed.runs.store import Run
from seedbed.study.env import RETURN
from seedbed.study.evaluation_spec import PlannedEvaluation
from seedbed.training.evaluation import evaluate
from seedbed.training.loading import read_policy
from seedbed.training.roster import Roster


class Episodes(NamedTuple):
    values: dict[str, list[float]]
    """By metric's key, with the return."""
    faults: dict[str, str]
    """Why each of the other metrics has no values."""
    lengths: list[int]
    was_cut_off: bool


class EnvError(Exception):
    """Holds the traceback of an env, which may have run in another process."""


def evaluate_stored(
    run: Run, weights_digest: str | None, planned: PlannedEvaluation, threads: int
) -> Episodes:
    # The thread count changes bits.
    torch.set_num_threads(1)
    path, spec = run.folder / POLICY_FILE, planned.spec
    policy = read_policy(path, run.spec)
    if policy.digest(0) != weights_digest:
        raise SeedbedError(f"{path} does not hold the weights that its run ended with")
    factory, roster = EnvFactory(spec.applied_to(run.spec), threads), Roster([run.seed])
    meter = Meter(planned.metrics)
    with np.errstate(all="ignore"):
        returns, lengths, is_cut = evaluate(
            policy, factory, roster, spec.protocol, run.spec.steps, meter, spec.deterministic
        )
    if crash := roster.dropped.get(0):
        raise EnvError(crash)
    if roster.dropped:
        raise SeedbedError("an action or a return was not finite")
    values = {RETURN: returns[0].tolist(), **meter.values(0)}
    return Episodes(values, meter.faults[0], lengths[0].tolist(), bool(is_cut.any()))
