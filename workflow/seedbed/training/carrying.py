"""Starting a pack from its parents' final states, whatever kind of learner it has."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import torch
from torch.optim.lr_scheduler import LRScheduler

from seedbed.envs.gym import content_of
from seedbed.envs.leaving import Leaving
from seedbed.errors import SeedbedError
from seedbed.kernels.streams import Streams
from seedbed.parts.replay import ReplayBuffer
from seedbed.study.spec import Spec
from seedbed.training.acting import Situation
from seedbed.training.agents.learner import AgentLearner
from seedbed.training.contents import Leaf, Path, differing_kinds, find, leaves, name_of, put
from seedbed.training.trainer import Trainer

STATISTICS = ("RunningMoments", "RunningStatistics", "RunningMeanStd")
"""The classes of the built-ins, of agents, and of Gymnasium and Stable-Baselines3."""
LAYERS = ("bias", "weight", "weights")
"""These are drawn at random, so a difference in them is no setting."""


def refuse_misfit(spec: Spec) -> None:
    assert spec.start_from
    with ExitStack() as stack:
        try:
            child, parent = (
                stack.enter_context(closing(Trainer(each.replace(device="cpu"), [0])))
                for each in (spec, spec.start_from.spec)
            )
        except Exception:
            return  # Its job fails with the traceback, and the study's other cells train.
        _fitted(child, parent)


def carry(child: Trainer, states: Sequence[Any]) -> None:
    """Into a pack that has just been made. The states are those of its seeds' parents."""
    assert child.spec.start_from
    with closing(Trainer(child.spec.start_from.spec, child.roster.seeds)) as parent:
        ours, theirs = _fitted(child, parent)
        numbers = _own_numbers(ours, theirs, child, parent)
        if child.spec.first_step:
            changed = _own_settings(ours, theirs, child.spec.params != parent.spec.params)
            _carry_all(child, parent, states)
            for path, value in changed.items():
                owner = find(_root(child), path[:-1])
                if isinstance(owner, ReplayBuffer) and path[-1] == "capacity":
                    owner.resize(value)
                else:
                    put(_root(child), path, value)
        else:
            parent.take_over(states)
            _carry_networks(child, parent, ours)
        for path, number in numbers.items():
            find(_root(child), path).detach().copy_(number)


def _root(trainer: Trainer) -> dict[str, Any]:
    learner, sampler = trainer.algorithm, trainer.sampler
    return {
        "learner": learner.agent if isinstance(learner, AgentLearner) else learner,
        "observation statistics": sampler.moments,
        "reward statistics": sampler.reward_scaler,
    }


def _is_of_networks(path: Path, leaf: Leaf) -> bool:
    """With the observation statistics. Those of rewards are single numbers."""
    if type(leaf.owner).__name__ in STATISTICS:
        return path[0] != "reward statistics" and np.ndim(leaf.owner.mean) > 0
    held_by_network = path[-1] == "weights" or path[-2:-1] in (("_parameters",), ("_buffers",))
    return torch.is_tensor(leaf.value) and (leaf.value.requires_grad or held_by_network)


def _fitted(child: Trainer, parent: Trainer) -> list[dict[Path, Leaf]]:
    """What each holds as its constructor left it, apart from what is not to be carried."""
    both = [leaves(_root(trainer)) for trainer in (child, parent)]
    remedy = "Give both the same layers."
    if not child.spec.first_step:
        both = [{at: x for at, x in own.items() if _is_of_networks(at, x)} for own in both]
        if not both[0]:
            raise SeedbedError(f"{child.spec.algorithm} has no networks to carry")
    ours, theirs = (
        {at: list(x.value.shape) for at, x in own.items() if x.is_array and x.value.dtype != object}
        | {("", "num_envs"): [trainer.sampler.num_envs] * bool(child.spec.first_step)}
        for own, trainer in zip(both, (child, parent), strict=True)
    )
    for path in (path for path in ours | theirs if ours.get(path) != theirs.get(path)):
        leaf = both[0].get(path) or both[1].get(path)
        if not (leaf and _is_of_networks(path, leaf)):
            remedy = "Give both the same sizes, or use `carry: networks`."
        raise SeedbedError(
            f"it does not fit its parent: the size of {name_of(path)} is "
            f"{ours.get(path, 'none')} here and {theirs.get(path, 'none')} there. {remedy}"
        )
    if child.spec.first_step and child.spec.params != parent.spec.params:
        for path, here, there in differing_kinds(_root(child), _root(parent)):
            raise SeedbedError(
                f"it does not fit its parent: {name_of(path)} is {here} here and {there} there. "
                "Give both the same, or use `carry: networks`."
            )
    return both


def _own_numbers(
    ours: dict[Path, Leaf], theirs: dict[Path, Leaf], child: Trainer, parent: Trainer
) -> dict[Path, torch.Tensor]:
    """Settings that are held in tensors, such as SAC's temperature, where the child's differ."""
    params, seeds = child.spec.params, len(child.roster.seeds)
    if params == parent.spec.params:
        return {}
    numbers = {}
    for path, (_, x) in ours.items():
        if not torch.is_tensor(x) or path[-1] in LAYERS:
            continue
        is_one_number = x.numel() == seeds or (x.requires_grad and x.unique().numel() == 1)
        # A temperature that is no longer tuned is the given one.
        is_fixed = path[-1] == "log_alpha" and params.get("autotune") is False
        if is_one_number and (is_fixed or not torch.equal(x, theirs[path].value)):
            numbers[path] = x.detach().clone()
    return numbers


def _own_settings(
    ours: dict[Path, Leaf], theirs: dict[Path, Leaf], has_other_params: bool
) -> dict[Path, Any]:
    """The values in which the two were made differently, as their settings or budgets differ.

    The parent's state would overwrite them. Schedules of the learning rate begin again too.
    """
    schedules = {path for path, leaf in ours.items() if isinstance(leaf.owner, LRScheduler)}
    rates = ("lr", "learning_rate") if has_other_params or schedules else ()
    return {
        path: leaf.value
        for path, leaf in ours.items()
        if not leaf.is_array
        and path in theirs
        and (leaf.value != theirs[path].value or path in schedules or path[-1] in rates)
    }


def _carry_all(child: Trainer, parent: Trainer, states: Sequence[Any]) -> None:
    sampler = child.sampler
    if not child.spec.is_on_parents_env:
        sampler.envs = Leaving(parent.factory.make(int(np.prod(sampler.shape))), sampler.envs)
        sampler.observations = parent.sampler.observations.copy()
    child.take_over(states)
    if isinstance(sampler.envs, Leaving):
        # What the parent took past its budget is not taken from the new env's.
        sampler.steps = child.spec.first_step
        rows = sampler.observations.reshape(-1, sampler.observations.shape[2])
        sampler.observations = sampler.envs.as_new(rows).reshape(*sampler.shape, -1)


def _carry_networks(child: Trainer, parent: Trainer, ours: dict[Path, Leaf]) -> None:
    for path, leaf in ours.items():
        trained = find(_root(parent), path)
        if torch.is_tensor(leaf.value):
            leaf.value.detach().copy_(trained.detach())
        else:
            put(_root(child), path, trained)
    if child.spec.params != parent.spec.params:
        return
    observations, infos = child.sampler.observations, child.sampler.envs.infos
    first, second = (
        x.policy().decide(Situation(observations, infos, None, Streams(x.roster.seeds))).actions
        for x in (child, parent)
    )
    if content_of(first) != content_of(second):
        raise SeedbedError(
            "with its parent's networks it does not act as its parent does. Keep what `act` needs "
            "in networks and in seedbed.RunningStatistics, or use `carry: all`."
        )
