"""Short runs of the built-ins with masks, actions of several parts, an LSTM or an encoder."""

import pickle
from functools import cache

from small_tasks import finish, outcome, trainer_for

REPLAY = {"learning_starts": 50, "batch_size": 13, "buffer_size": 71, "train_frequency": 3}
PARAMS = {
    "ppo": {"num_envs": 3, "num_steps": 10, "num_minibatches": 4, "update_epochs": 2},
    "a2c": {"num_envs": 3},
    "a3c": {"num_workers": 2, "num_envs": 2, "num_steps": 7, "asynchronous": False},
    "dqn": REPLAY | {"target_network_frequency": 20, "tau": 0.5},
    "ddpg": REPLAY,
    "td3": REPLAY,
    "sac": REPLAY,
}
LSTM, NORMALISED = {"lstm_size": 5}, {"normalize_observations": True}
ROOM, PIXELS = {"encoder": "harder_tasks:RoomEncoder"}, {"encoder": "harder_tasks:PixelEncoder"}
SELDOM = {"train_frequency": 10}
CONTINUOUS = {"kwargs": {"continuous": True}}


def masked(**kwargs):
    return {"action_mask": "legal", "kwargs": kwargs}


CASES = {
    "ppo-multi": ("ppo", "Menu", masked(actions="multi"), {}),
    "a2c-binary": ("a2c", "Menu", masked(actions="binary"), {}),
    "a3c-multi-normalised": ("a3c", "Menu", masked(actions="multi"), NORMALISED),
    "dqn": ("dqn", "Menu", masked(), {}),
    "double-dqn-image": ("dqn", "Menu", masked(image=True), SELDOM | {"double_q": True}),
    "lstm-multi": ("ppo", "Menu", masked(actions="multi"), LSTM),
    "lstm-image": ("ppo", "Menu", masked(image=True), LSTM),
    "lstm-encoder-continuous": ("ppo", "Room", CONTINUOUS, LSTM | ROOM),
    "a2c-encoder-image": ("a2c", "Menu", masked(image=True), PIXELS),
    "a3c-encoder": ("a3c", "Room", {}, ROOM | NORMALISED),
    "dqn-encoder": ("dqn", "Room", {}, SELDOM | ROOM),
    "td3-encoder": ("td3", "Room", CONTINUOUS, SELDOM | ROOM),
    "sac-encoder": ("sac", "Room", CONTINUOUS, SELDOM | ROOM),
}


def start(case, seeds, **changes):
    algorithm, task, on_env, params = CASES[case]
    params = PARAMS[algorithm] | {"hidden_sizes": [19, 7]} | params | changes
    env = f"harder_tasks:{task}-v0"
    return trainer_for(algorithm, env, seeds, steps=120, params=params, on_env=on_env)


@cache
def alone(case):
    (metrics,) = finish(start(case, [1]))
    assert (metrics.status, metrics.exact) == ("completed", True)
    return outcome(metrics)


def checkpoint(trainer, index):
    while trainer.steps < 80:
        trainer.advance()
    return pickle.loads(pickle.dumps(trainer.seed_state(index)))


def store(trainer, index, folder):
    metrics = finish(trainer)[index]
    (folder / "metrics.json").write_text(metrics.model_dump_json())
    (folder / "policy.pt").write_bytes(trainer.algorithm.policy().serialise(index))
    return metrics


FAST = {"learning_rate": 1e-2, "hidden_sizes": [16]}
SHORT = FAST | {"num_envs": 8, "num_steps": 12, "num_minibatches": 2}


def score(algorithm, task, steps, params, on_env=None):
    study = {"steps": steps, "on_env": on_env, "evaluation": {"points": 1, "episodes": 60}}
    trainer = trainer_for(algorithm, f"harder_tasks:{task}-v0", [1], params=params, **study)
    return finish(trainer)[0].eval[-1].mean_return
