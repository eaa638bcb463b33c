"""Evaluating a stored policy, on the episodes that its own evaluation began with."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from seedbed.envs.factory import EnvFactory
from seedbed.envs.metrics import Meter
from seedbed.errors import SeedbedError
from seedbed.runs.store import Run
from seedbed.study.env import RETURN
from seedbed.study.evaluation_spec import PlannedEvaluation
from seedbed.training.evaluation import evaluate
from seedbed.training.loading import read_policy
from seedbed.training.roster import Roster

FRESH_EPISODES = 0
"""Episodes are drawn by the step of their evaluation, and training has none at this one."""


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
    run: Run, path: Path, weights_digest: str | None, planned: PlannedEvaluation, threads: int
) -> Episodes:
    """`weights_digest` is known only for the final policy."""
    # The thread count changes bits.
    torch.set_num_threads(1)
    spec = planned.spec
    step = FRESH_EPISODES if planned.best_by else planned.step or run.spec.steps
    policy = read_policy(path, run.spec)
    if weights_digest and policy.digest(0) != weights_digest:
        raise SeedbedError(f"{path} does not hold the weights that its run ended with")
    factory, roster = EnvFactory(spec.applied_to(run.spec), threads), Roster([run.seed])
    meter = Meter(planned.metrics)
    with np.errstate(all="ignore"):
        returns, lengths, is_cut = evaluate(
            policy, factory, roster, spec.protocol, step, meter, spec.deterministic
        )
    if crash := roster.dropped.get(0):
        raise EnvError(crash)
    if roster.dropped:
        raise SeedbedError("an action or a return was not finite")
    values = {RETURN: returns[0].tolist(), **meter.values(0)}
    return Episodes(values, meter.faults[0], lengths[0].tolist(), bool(is_cut.any()))
