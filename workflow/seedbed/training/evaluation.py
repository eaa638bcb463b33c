"""Evaluating a pack's policies. It uses fresh envs and seeds of its own, and leaves no trace."""

from contextlib import closing
from functools import partial

import numpy as np

from seedbed.envs.base import Envs
from seedbed.envs.factory import EnvFactory
from seedbed.envs.metrics import Meter
from seedbed.kernels.state import Array
from seedbed.kernels.streams import Streams, evaluation_env_seed
from seedbed.study.model import Evaluation
from seedbed.training.acting import Situation, TrainedPolicy
from seedbed.training.roster import Roster

MAX_ENVS_PER_SEED = 10


def evaluate(
    policy: TrainedPolicy,
    factory: EnvFactory,
    roster: Roster,
    protocol: Evaluation,
    step: int,
    meter: Meter | None = None,
    deterministic: bool = True,
) -> tuple[Array, Array, Array]:
    """Returns, lengths and whether the protocol's limit cut it off, each `[seeds, episodes]`.

    Each episode is fixed before it starts and played to its end. Taking the first episodes that
    finish would favour the short ones.
    """
    width = min(protocol.episodes, MAX_ENVS_PER_SEED)
    with closing(factory.make(len(roster.seeds) * width)) as envs:
        limit = envs.time_limit or protocol.max_episode_steps
        play = partial(_play, policy, envs, roster, step, width, limit, meter, deterministic)
        episodes = range(protocol.episodes)
        waves = [play(episodes[first:][:width]) for first in episodes[::width]]
    returns, lengths, is_cut = (
        np.hstack(parts)[:, : protocol.episodes] for parts in zip(*waves, strict=True)
    )
    roster.drop_non_finite(returns, "an evaluation return")
    return returns, lengths, is_cut & (envs.time_limit is None)


def _play(
    policy: TrainedPolicy,
    envs: Envs,
    roster: Roster,
    step: int,
    width: int,
    limit: int,
    meter: Meter | None,
    deterministic: bool,
    episodes: range,
) -> tuple[Array, Array, Array]:
    shape = (len(roster.seeds), width)
    spaces = envs.spaces
    observations: Array = np.zeros((*shape, spaces.observation_size), spaces.observation_type)
    returns, lengths, running = np.zeros(shape), np.zeros(shape, int), np.zeros(shape, np.bool_)
    for index in np.flatnonzero(roster.active).tolist():
        # Copies that are left over start too, as a policy needs real observations throughout.
        for env in range(width):
            seed = evaluation_env_seed(roster.seeds[index], step, episodes[0] + env)
            observations[index, env] = envs.reset(index * width + env, seed)
            running[index, env] = env < len(episodes)
    memory, random = (
        None,
        Streams([evaluation_env_seed(x, step, episodes[0]) for x in roster.seeds]),
    )
    for taken in range(1, limit + 1):
        roster.drop_crashed(envs, width)
        running &= roster.active[:, None]
        if not running.any():
            break
        actions, memory, is_finite = policy.decide(
            Situation(observations, envs.infos, memory, random, deterministic)
        )
        for index in np.flatnonzero((running & ~is_finite).any(1)).tolist():
            roster.drop(index, not_finite="an action in evaluation")
            running[index] = False
        outcome = envs.step(actions.reshape(-1, *actions.shape[2:]), running.ravel())
        # An episode that has ended keeps showing its last observation.
        observations[running] = outcome.observations.reshape(observations.shape)[running]
        returns += outcome.scores.reshape(shape)
        lengths += running
        ended = (outcome.terminated | outcome.truncated).reshape(shape)
        for copy in np.flatnonzero(ended).tolist() if envs.has_lives else []:
            if envs.goes_on(copy):
                observations[divmod(copy, width)], ended.flat[copy] = envs.reset(copy), False
        if meter and meter.metrics:
            _measure(meter, envs, episodes, running, ended | (taken == limit))
        running &= ~ended
    roster.drop_crashed(envs, width)
    return returns, lengths, running


def _measure(meter: Meter, envs: Envs, episodes: range, running: Array, is_last: Array) -> None:
    wanted = np.argwhere(running if meter.needs_every_step else running & is_last).tolist()
    infos, width = envs.infos() if wanted else [], running.shape[1]
    for index, env in wanted:
        meter.add(index, episodes[env], infos[index * width + env], bool(is_last[index, env]))


def cut_off_notice(protocol: Evaluation) -> str:
    return (
        f"its last evaluation cut an episode off at {protocol.max_episode_steps:,} steps "
        "(`evaluation.max_episode_steps`)"
    )
