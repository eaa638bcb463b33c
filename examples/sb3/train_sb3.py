"""Stable-Baselines3's PPO with the settings of Seedbed's. It knows nothing of Seedbed."""

import argparse

from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env

NUM_ENVS = 4

parser = argparse.ArgumentParser()
parser.add_argument("env")
parser.add_argument("--seed", type=int)
parser.add_argument("--steps", type=int)
options = parser.parse_args()

# Stable-Baselines3 seeds env i with seed + i, so neighbouring seeds would share envs.
seed = 1000 * options.seed
env = make_vec_env(options.env, NUM_ENVS, seed=seed, monitor_dir="logs")
evaluation = EvalCallback(
    make_vec_env(options.env, seed=seed + 500),
    eval_freq=options.steps // NUM_ENVS // 10,
    n_eval_episodes=10,
    log_path="logs",
)
PPO(
    "MlpPolicy",
    env,
    learning_rate=lambda remaining: 2.5e-4 * max(remaining, 0),
    n_steps=128,
    batch_size=128,
    n_epochs=4,
    ent_coef=0.01,
    seed=seed,
    device="cpu",
).learn(options.steps, callback=evaluation)
