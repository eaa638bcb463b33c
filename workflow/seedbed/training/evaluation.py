"""Evaluating a pack's policies. It uses fresh envs and seeds of its own, and leaves no trace."""

from contextlib import closing

import numpy as np

from seedbed.envs.base import Envs
from seedbed.envs.factory import EnvFactory
from seedbed.kernels.state import Array
from seedbed.kernels.streams import Streams, evaluation_env_seed
from seedbed.study.model import Evaluation
from seedbed.training.acting import Situation, TrainedPolicy
from seedbed.training.roster import Roster

MAX_ENVS_PER_SEED = 10


def evaluation_grid(steps: int, points: int) -> list[int]:
    return sorted({-(-steps * point // points) for point in range(1, points + 1)})


def evaluate(
    policy: TrainedPolicy, factory: EnvFactory, roster: Roster, protocol: Evaluation, step: int
) -> tuple[Array, Array, Array]:
    """Returns, lengths and whether the protocol's limit cut it off, each `[seeds, episodes]`.

    Each episode is fixed before it starts and played to its end. Taking the first episodes that
    finish would favour the short ones.
    """
    width = min(protocol.episodes, MAX_ENVS_PER_SEED)
    with closing(factory.make(len(roster.seeds) * width)) as envs:
        limit = envs.time_limit or protocol.max_episode_steps
        waves = [
            _play(
                policy, envs, roster, step, range(protocol.episodes)[first:][:width], width, limit
            )
            for first in range(0, protocol.episodes, width)
        ]
    returns, lengths, is_cut = (
        np.hstack(parts)[:, : protocol.episodes] for parts in zip(*waves, strict=True)
    )
    roster.drop_non_finite(returns)
    return returns, lengths, is_cut & (envs.time_limit is None)


def _play(
    policy: TrainedPolicy,
    envs: Envs,
    roster: Roster,
    step: int,
    episodes: range,
    width: int,
    limit: int,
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
    for _ in range(limit):
        roster.drop_crashed(envs, width)
        running &= roster.active[:, None]
        if not running.any():
            break
        actions, memory, is_finite = policy.decide(
            Situation(observations, envs.infos, memory, random)
        )
        for index in np.flatnonzero((running & ~is_finite).any(1)).tolist():
            roster.drop(index)
            running[index] = False
        outcome = envs.step(actions.reshape(-1, *actions.shape[2:]), running.ravel())
        # An episode that has ended keeps showing its last observation.
        observations[running] = outcome.observations.reshape(observations.shape)[running]
        returns += outcome.scores.reshape(shape)
        lengths += running
        running &= ~(outcome.terminated | outcome.truncated).reshape(shape)
    roster.drop_crashed(envs, width)
    return returns, lengths, running
