"""Stable-Baselines3's SAC at its defaults, evaluated as study.yaml evaluates Seedbed's."""

import argparse

from stable_baselines3 import SAC
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env

EVALUATE_EVERY = 4_000

parser = argparse.ArgumentParser()
parser.add_argument("env")
parser.add_argument("--seed", type=int)
parser.add_argument("--steps", type=int)
options = parser.parse_args()

env = make_vec_env(options.env, seed=options.seed, monitor_dir="logs")
evaluation = EvalCallback(
    make_vec_env(options.env, seed=1_000_000 + options.seed),
    eval_freq=min(EVALUATE_EVERY, options.steps),
    n_eval_episodes=5,
    log_path="logs",
)
SAC("MlpPolicy", env, seed=options.seed, device="cpu").learn(options.steps, callback=evaluation)
