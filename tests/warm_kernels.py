"""Fills Numba's cache before parallel tests start, or all their processes would compile at once."""

import torch

from seedbed import files
from seedbed.kernels.networks import MLP, uniform
from seedbed.kernels.streams import Streams
from small_tasks import finish, trainer_for


def train_ppo():
    finish(trainer_for("ppo", "CartPole-v1", [1], steps=32, params={"num_steps": 8}))


def differentiate_by_input():
    network = MLP.create([1, 1], "relu", uniform, Streams([1]), torch.device("cpu")).detached()
    network(torch.ones(1, 1, 1, requires_grad=True)).backward()


def compile_once(shared_folder):
    """Each part is done by the first of pytest's workers that gets to it."""
    for wait in (False, True):
        for part in (train_ppo, differentiate_by_input):
            done = shared_folder / f"{part.__name__}.done"
            if lock := files.lock(done.with_suffix(".lock"), wait=wait):
                with lock:
                    if not done.exists():
                        done.touch()
                        part()
