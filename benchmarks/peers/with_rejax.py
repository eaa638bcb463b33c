"""rejax's PPO, vectorised over seeds, at Seedbed's default settings. Prints a line of JSON."""

import json
import sys
import time

import jax
from rejax import PPO
from rejax.evaluate import evaluate

env_id, steps, seeds = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


def ten_episodes(algorithm, state, key):
    return evaluate(algorithm.make_act(state), key, algorithm.env, algorithm.env_params, 10, 500)


ppo = PPO.create(
    env=env_id,
    total_timesteps=steps,
    eval_freq=steps,
    skip_initial_evaluation=True,
    num_envs=4,
    num_steps=128,
    num_minibatches=4,
    num_epochs=4,
    learning_rate=2.5e-4,
    max_grad_norm=0.5,
    ent_coef=0.01,
    agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (64, 64)},
).replace(eval_callback=ten_episodes)
keys = jax.random.split(jax.random.PRNGKey(1), seeds)
train = jax.jit(jax.vmap(ppo.train)).lower(keys).compile()
began = time.perf_counter()
_, (_, returns) = jax.block_until_ready(train(keys))
rate = seeds * steps / (time.perf_counter() - began)
print(json.dumps({"rate": rate, "score": float(returns[:, -1].mean())}))
