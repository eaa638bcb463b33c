"""An env whose metrics are known, and a study's jobs run without Snakemake."""

import functools
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import gymnasium
import numpy as np

from seedbed.analysis.analyse import analyse
from seedbed.jobs.evaluate import evaluate_pack
from seedbed.jobs.train import train_pack
from seedbed.planning.packing import Capacity
from seedbed.planning.plan import make_plan
from small_tasks import finish, trainer_for
from toy_envs import Guessing

STUDY = """
seeds: 2
steps: 200
evaluation: {points: 2, episodes: 3}
statistics: {resamples: 200}
algorithms:
  ppo: {params: {num_steps: 20, num_envs: 1, num_minibatches: 1, update_epochs: 1}}
envs:
  Task:
    id: measured_envs:Informing-v0
"""


class Informing(Guessing):
    """Three steps that cost 2, 7 and 3 times `price`. It succeeds if the last guess is right.

    While the file `<flaw>.flaw` exists, an env that is not the planner's has that flaw.
    """

    def __init__(self, price=1, flaw="none", length=3):
        super().__init__(length)
        self.price, self.flaw = price, flaw

    def step(self, action):
        *result, _ = super().step(action)
        info = {"cost": np.float32([self.price * [3, 2, 7][self.t % 3]]), "mark": self.mark}
        if result[2]:
            info["is_success"] = np.bool_(result[1])
        if self.np_random_seed and Path(f"{self.flaw}.flaw").exists():
            match self.flaw:
                case "raise":
                    raise RuntimeError("the simulator broke")
                case "segfault":
                    os.kill(os.getpid(), signal.SIGSEGV)
                case "infinite":
                    result[1] = np.inf
                case "absent":
                    del info["cost"]
                case _:
                    info["cost"] = {"nan": np.nan, "text": "7", "several": [1, 2]}[self.flaw]
        return *result, info


gymnasium.register("Informing-v0", Informing)


def study(project, *on_env, text=STUDY):
    """The grid, with further lines in the env's entry."""
    return project.study(text + "".join(f"    {line}\n" for line in on_env)).grid()


def plan_of(grid):
    return make_plan(grid, Capacity(1, 10**4))


def _exit_with(job, pack):
    sys.exit(not job(pack, None))


@functools.cache
def _load_kernels():
    """Once here, and not in each job."""
    import seedbed.training.session  # noqa: F401

    params = {"num_steps": 20, "num_envs": 1, "num_minibatches": 1, "update_epochs": 1}
    for env in ("CartPole-v1", "Pendulum-v1"):
        finish(trainer_for("ppo", env, [1], steps=20, params=params))


def run_jobs(grid):
    """Whether all succeeded. Each has a process of its own, as it takes over the signals."""
    _load_kernels()
    plan, codes = plan_of(grid), []
    for job, packs in ((train_pack, plan.packs), (evaluate_pack, plan.evaluation_packs)):
        for pack in packs:
            process = multiprocessing.get_context("fork").Process(
                None, _exit_with, args=(job, pack)
            )
            process.start()
            process.join()
            codes.append(process.exitcode)
    return not any(codes)


def finished(grid):
    assert run_jobs(grid)
    return analyse(grid)


def values(analysis, metric="return", variant=""):
    """Each run's."""
    rows = analysis.run_evaluations
    return rows.value[(rows.metric == metric) & (rows.variant == variant)].tolist()


def evaluation_files(project):
    return {path: path.read_bytes() for path in project.files("evaluations/*.json")}
