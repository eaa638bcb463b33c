"""Seedbed's SAC and Stable-Baselines3's on HalfCheetah, at equal settings and on one thread.

    python benchmarks/sac_against_sb3.py seedbed 1 2 3 --steps 20000
    python benchmarks/sac_against_sb3.py sb3 1 2 3 --steps 20000

Seeds train one after another, so that packing plays no part. Each prints a line of JSON with its
mean return over 10 deterministic episodes, and its env steps per second once updates have begun.
"""

import json
import time
from contextlib import closing
from typing import Literal

import gymnasium
import numpy as np
import torch
import typer
from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from threadpoolctl import threadpool_limits

from seedbed.study.loading import load_study
from seedbed.study.resolving import resolve
from seedbed.training.trainer import Trainer

ENV = "HalfCheetah-v5"
EPISODES = 10
SHARED = {
    "learning_rate": 3e-4,
    "learning_starts": 1000,
    "buffer_size": 1_000_000,
    "batch_size": 256,
    "gamma": 0.99,
    "tau": 0.005,
}
HIDDEN_SIZES = [256, 256]
UNTIMED_STEPS = 1100
"""The random steps, and the first updates, during which kernels load."""


def with_seedbed(seed: int, steps: int) -> tuple[float, float]:
    """The final return, and the seconds that the timed steps took."""
    params = SHARED | {"q_learning_rate": SHARED["learning_rate"], "hidden_sizes": HIDDEN_SIZES}
    study = {
        "envs": [ENV],
        "algorithms": {"sac": {"params": params}},
        "steps": steps,
        "evaluation": {"points": 1, "episodes": EPISODES},
    }
    with closing(Trainer(resolve(load_study([], study)).specs[0], [seed])) as trainer:
        while trainer.steps < UNTIMED_STEPS:
            trainer.advance()
        start = time.perf_counter()
        while trainer.steps < steps:
            trainer.advance()
        seconds = time.perf_counter() - start
        trainer.advance()
        return trainer.recorder.evaluations[0][-1].mean_return, seconds


def with_sb3(seed: int, steps: int) -> tuple[float, float]:
    layers = {"net_arch": HIDDEN_SIZES}
    model = SAC("MlpPolicy", ENV, seed=seed, device="cpu", policy_kwargs=layers, **SHARED)
    model.learn(UNTIMED_STEPS)
    start = time.perf_counter()
    model.learn(steps - UNTIMED_STEPS, reset_num_timesteps=False)
    seconds = time.perf_counter() - start
    with Monitor(gymnasium.make(ENV)) as env:
        env.reset(seed=1_000_000 + seed)
        returns, _ = evaluate_policy(model, env, EPISODES, return_episode_rewards=True)
    return float(np.mean(returns)), seconds


def main(library: Literal["seedbed", "sb3"], seeds: list[int], steps: int = 20_000) -> None:
    if steps <= UNTIMED_STEPS:
        raise typer.BadParameter(f"--steps must be above {UNTIMED_STEPS}")
    torch.set_num_threads(1)
    train = with_seedbed if library == "seedbed" else with_sb3
    for seed in seeds:
        with threadpool_limits(1):
            score, seconds = train(seed, steps)
        result = {
            "return": round(score, 1),
            "steps_per_s": round((steps - UNTIMED_STEPS) / seconds),
        }
        print(json.dumps({"library": library, "seed": seed, "steps": steps} | result), flush=True)


if __name__ == "__main__":
    typer.run(main)
