"""Prints a policy's mean return, as CSV, under each amount of noise on its observations."""

import csv
import sys

import numpy as np

import seedbed

NOISE = (0.0, 0.1, 0.3)
EPISODES = 5

path, algorithm, env_name, seed = sys.argv[1:]
policy = seedbed.load_policy(path)
env, generator = policy.make_env(), np.random.default_rng(0)

table = csv.writer(sys.stdout, lineterminator="\n")
table.writerow(["algorithm", "env", "seed", "noise", "return"])
for noise in NOISE:
    total = 0.0
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=episode)
        terminated = truncated = False
        while not (terminated or truncated):
            action = policy(observation + generator.normal(0, noise, observation.shape))
            observation, reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
    table.writerow([algorithm, env_name, seed, noise, total / EPISODES])
