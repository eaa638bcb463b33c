"""An offline script: behaviour cloning on CartPole. A step is an update, not a step of the env."""

import argparse

import gymnasium
import numpy as np

from seedbed.log import RunLog


def play(env, weights, generator):
    """The observations and the return of one episode of a linear policy."""
    observation, _ = env.reset(seed=int(generator.integers(2**31)))
    seen, total, is_over = [], 0.0, False
    while not is_over:
        seen.append(observation)
        observation, reward, terminated, truncated, _ = env.step(int(observation @ weights > 0))
        total, is_over = total + reward, terminated or truncated
    return seen, total


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--env")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--episodes", type=int)
    options = parser.parse_args()

    # In place of a data set on disk, and like one the same for every seed.
    env, expert, fixed = gymnasium.make(options.env), [0, 0.1, 1, 0.3], np.random.default_rng(0)
    data = np.concatenate([play(env, expert, fixed)[0] for _ in range(options.episodes)])
    actions = data @ expert > 0

    scale = data.std(0)
    generator, log = np.random.default_rng(options.seed), RunLog()
    weights = generator.normal(size=data.shape[1]) / scale
    for step in range(1, options.steps + 1):
        batch = generator.integers(len(data), size=32)
        errors = 1 / (1 + np.exp(-data[batch] @ weights)) - actions[batch]
        weights -= 0.1 * errors @ data[batch] / len(batch) / scale**2
        if step % 200 == 0 or step == options.steps:
            log.evaluation(step, [play(env, weights, generator)[1] for _ in range(5)])


if __name__ == "__main__":
    main()
