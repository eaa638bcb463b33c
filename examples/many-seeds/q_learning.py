"""All seeds in one process, as JAX programs train them: Q-learning with a table for each seed."""

import argparse

import gymnasium
import numpy as np

from seedbed.log import RunLog

EPSILON, LEARNING_RATE, GAMMA = 0.1, 0.1, 0.99


def greedy_return(env: gymnasium.Env, values: np.ndarray) -> float:
    state, _ = env.reset()
    total, is_over = 0.0, False
    while not is_over:
        state, reward, terminated, truncated, _ = env.step(int(values[state].argmax()))
        total, is_over = total + reward, terminated or truncated
    return total


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--env")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()

    logs = [RunLog(seed=seed) for seed in options.seeds]
    # Each seed has its own random numbers, so its result does not depend on the others.
    generators = [np.random.default_rng(seed) for seed in options.seeds]
    envs = gymnasium.make_vec(options.env, len(logs), "sync", {"autoreset_mode": "SameStep"})
    eval_env = gymnasium.make(options.env)
    states, _ = envs.reset(seed=[int(each.integers(2**31)) for each in generators])
    rows, choices = np.arange(len(logs)), envs.single_action_space.n
    values = np.ones((len(logs), envs.single_observation_space.n, choices))
    for step in range(1, options.steps + 1):
        chance, choice = np.array([each.random(2) for each in generators]).T
        greedy = values[rows, states].argmax(1)
        actions = np.where(chance < EPSILON, (choice * choices).astype(int), greedy)
        following, rewards, terminated, truncated, infos = envs.step(actions)
        reached = following.copy()
        for row in np.flatnonzero(terminated | truncated):
            reached[row] = infos["final_obs"][row]
        targets = rewards + GAMMA * ~terminated * values[rows, reached].max(1)
        values[rows, states, actions] += LEARNING_RATE * (targets - values[rows, states, actions])
        states = following
        if step % 5_000 == 0 or step == options.steps:
            for log, generator, own in zip(logs, generators, values, strict=True):
                eval_env.reset(seed=int(generator.integers(2**31)))
                log.evaluation(step, [greedy_return(eval_env, own) for _ in range(10)])


if __name__ == "__main__":
    main()
