"""A script of your own: hill climbing on a linear policy, for envs with discrete actions."""

import argparse

import gymnasium
import numpy as np

from seedbed.log import RunLog


def play(env: gymnasium.Env, weights: np.ndarray) -> tuple[float, int]:
    observation, _ = env.reset()
    total, steps, is_over = 0.0, 0, False
    while not is_over:
        observation, reward, terminated, truncated, _ = env.step((weights @ observation).argmax())
        total, steps, is_over = total + float(reward), steps + 1, terminated or truncated
    return total, steps


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--env")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--noise", type=float)
    options = parser.parse_args()

    generator, log = np.random.default_rng(options.seed), RunLog()
    env, eval_env = gymnasium.make(options.env), gymnasium.make(options.env)
    for each in (env, eval_env):
        each.reset(seed=int(generator.integers(2**31)))
    best = generator.normal(size=(env.action_space.n, *env.observation_space.shape))
    best_return, step = -np.inf, 0
    for checkpoint in np.linspace(0, options.steps, 11)[1:]:
        while step < checkpoint:
            weights = best + options.noise * generator.normal(size=best.shape)
            episode_return, length = play(env, weights)
            step += length
            log.episode(step, episode_return)
            if episode_return >= best_return:
                best, best_return = weights, episode_return
        log.evaluation(step, [play(eval_env, best)[0] for _ in range(5)])


if __name__ == "__main__":
    main()
