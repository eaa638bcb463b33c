"""One seed of Stable-Baselines3 at Seedbed's default settings. Prints a line of JSON."""

import json
import sys
import time

from gymnasium.spaces import Box
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize


def model_for(algorithm: str, env_id: str, seed: int):
    """The model, an env to judge it on, and the steps that it takes before it is timed."""
    common = {"policy": "MlpPolicy", "seed": seed, "device": "cpu"}
    judged_on = make_vec_env(env_id, seed=10**6 + seed)
    if algorithm == "sac":
        untimed = 100
        model = SAC(env=make_vec_env(env_id), learning_starts=untimed, **common)
    elif isinstance(judged_on.action_space, Box):
        untimed = 2048
        model = PPO(
            env=VecNormalize(make_vec_env(env_id)),
            learning_rate=lambda remaining: 3e-4 * remaining,
            clip_range_vf=0.2,
            **common,
        )
        judged_on = VecNormalize(judged_on, training=False, norm_reward=False)
        judged_on.obs_rms = model.env.obs_rms
    elif algorithm == "ppo":
        untimed = 512
        model = PPO(
            env=make_vec_env(env_id, 4),
            learning_rate=lambda remaining: 2.5e-4 * remaining,
            n_steps=128,
            n_epochs=4,
            batch_size=128,
            ent_coef=0.01,
            clip_range_vf=0.2,
            **common,
        )
    else:
        untimed = 10_000
        model = DQN(
            env=make_vec_env(env_id),
            learning_rate=2.5e-4,
            buffer_size=10_000,
            batch_size=128,
            learning_starts=untimed,
            train_freq=10,
            target_update_interval=500,
            exploration_fraction=0.5,
            policy_kwargs={"net_arch": [120, 84]},
            **common,
        )
    return model, judged_on, untimed


def main(algorithm: str, env_id: str, steps: int, seed: int) -> None:
    model, judged_on, untimed = model_for(algorithm, env_id, seed)
    began: list[float] = []

    def start_clock(*_: object) -> bool:
        if not began and model.num_timesteps > untimed:
            began.append(time.perf_counter())
        return True

    model.learn(steps, callback=start_clock)
    rate = (model.num_timesteps - untimed) / (time.perf_counter() - began[0])
    score, _ = evaluate_policy(model, judged_on, n_eval_episodes=10)
    print(json.dumps({"rate": rate, "score": float(score)}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
