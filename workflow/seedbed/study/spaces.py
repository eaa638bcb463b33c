"""The search spaces of `tune: auto`.

A released space never changes: other trials would be proposed, and stored studies tuned again.
"""

from seedbed.study.tuning import Distribution, Space

_GAMMA = Distribution(choices=[0.9, 0.95, 0.98, 0.99, 0.995, 0.999])
_ON_POLICY = {
    "learning_rate": Distribution(log=(3e-5, 1e-2)),
    "gamma": _GAMMA,
    "gae_lambda": Distribution(choices=[0.8, 0.9, 0.95, 0.98, 1.0]),
    "ent_coef": Distribution(log=(1e-5, 0.1)),
}
_ACTOR_CRITIC = _ON_POLICY | {"num_steps": Distribution(choices=[5, 10, 20, 40, 80])}
_REPLAY = {
    "gamma": _GAMMA,
    "batch_size": Distribution(choices=[32, 64, 128, 256]),
    "learning_starts": Distribution(log=(500, 25_000)),
}
_CONTROL = _REPLAY | {
    "learning_rate": Distribution(log=(3e-5, 3e-3)),
    "tau": Distribution(log=(1e-3, 0.05)),
}
_DETERMINISTIC = _CONTROL | {"exploration_noise": Distribution(range=(0.05, 0.5))}

AUTO: dict[str, Space] = {
    "ppo": _ON_POLICY
    | {
        "num_minibatches": Distribution(choices=[2, 4, 8, 16, 32]),
        "update_epochs": Distribution(choices=[2, 4, 10, 20]),
    },
    "a2c": _ACTOR_CRITIC,
    "a3c": _ACTOR_CRITIC,
    "dqn": _REPLAY
    | {
        "learning_rate": Distribution(log=(3e-5, 1e-2)),
        "target_network_frequency": Distribution(log=(50, 5_000)),
        "exploration_fraction": Distribution(range=(0.05, 0.6)),
    },
    "ddpg": _DETERMINISTIC,
    "td3": _DETERMINISTIC,
    "sac": _CONTROL | {"q_learning_rate": Distribution(log=(3e-5, 3e-3))},
}
