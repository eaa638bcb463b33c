"""A PettingZoo script: a table of action values learns from self-play, and meets a random player.

A step is one move of either player. It needs `pip install pettingzoo`.
"""

import argparse
from collections import defaultdict
from importlib import import_module

import numpy as np

from seedbed.log import RunLog


def play(env, values, generator, epsilons):
    """Each player's moves and return. With an epsilon of 1, a player moves at random."""
    env.reset(seed=int(generator.integers(2**31)))
    moves, returns = defaultdict(list), defaultdict(float)
    for player in env.agent_iter():
        observation, reward, terminated, truncated, _ = env.last()
        returns[player] += reward
        action = None
        if not (terminated or truncated):
            board = observation["observation"].tobytes()
            legal = generator.permutation(np.flatnonzero(observation["action_mask"])).tolist()
            explores = generator.random() < epsilons[env.possible_agents.index(player)]
            action = legal[0] if explores else max(legal, key=lambda x: values[board, x])
            moves[player].append((board, action))
        env.step(action)
    return moves, returns


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--env")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--epsilon", type=float)
    options = parser.parse_args()

    env = import_module(f"pettingzoo.classic.{options.env}").env()
    values, generator, log = defaultdict(float), np.random.default_rng(options.seed), RunLog()
    step, first = 0, env.possible_agents[0]
    for checkpoint in np.linspace(0, options.steps, 11)[1:]:
        while step < checkpoint:
            moves, returns = play(env, values, generator, [options.epsilon] * 2)
            for player, own in moves.items():
                step += len(own)
                for move in own:
                    values[move] += 0.2 * (returns[player] - values[move])
        games = [play(env, values, generator, [0, 1]) for _ in range(100)]
        log.evaluation(step, [returns[first] for _, returns in games])


if __name__ == "__main__":
    main()
