"""Fills Numba's cache before parallel tests start, a part in each process, so that none waits."""

from seedbed import files
from small_tasks import finish, trainer_for


def train_ppo():
    finish(trainer_for("ppo", "CartPole-v1", [1], steps=32, params={"num_steps": 8}))


def train_off_policy():
    for algorithm, env in (("sac", "Pendulum-v1"), ("dqn", "CartPole-v1")):
        finish(trainer_for(algorithm, env, [1], steps=2, params={"learning_starts": 0}))


def compile_once(shared_folder):
    """Each part is done by the first of pytest's workers that gets to it."""
    for wait in (False, True):
        for part in (train_ppo, train_off_policy):
            done = shared_folder / f"{part.__name__}.done"
            if lock := files.lock(done.with_suffix(".lock"), wait=wait):
                with lock:
                    if not done.exists():
                        done.touch()
                        part()
