"""The single-file baselines against Stable-Baselines3: one core, equal settings, CPU time.

python benchmarks/agent.py [--rounds 7] [--only dqn]

All contenders stay alive and take short turns, so that each meets the same state of the machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from seedbed.processes import limit_threads


class Case(NamedTuple):
    env: str
    budget: int
    """DQN's lets epsilon reach its end before the timing starts, as in the other library."""
    turn: int
    params: dict[str, Any]


CASES = {
    "ppo": Case("CartPole-v1", 100_000, 2048, {}),
    "dqn": Case("CartPole-v1", 20_000, 1000, {"max_grad_norm": 10}),
    "sac": Case("HalfCheetah-v5", 1000, 30, {"q_learning_rate": 3e-4, "learning_starts": 100}),
}


def trainer_for(name: str, compiled: bool = True, backend: str = "auto"):
    from seedbed.planning.resolving import resolve
    from seedbed.study.baselines import BASELINES
    from seedbed.study.loading import load_study
    from seedbed.training.trainer import Trainer

    case = CASES[name]
    entry = {"uses": BASELINES[name], "params": case.params | {"compile": compiled}}
    study = {
        "steps": case.budget,
        "backend": backend,
        "envs": [case.env],
        "algorithms": {name: entry},
    }
    return Trainer(resolve(load_study([], study)).cells[0].spec, [1])


def train(trainer, steps: int) -> None:
    end = trainer.steps + steps
    while trainer.steps < end:
        trainer.iterate()
        assert trainer.roster.active[0], "it has diverged"


def cpu_seconds() -> float:
    """With those of the C++ compiler."""
    return sum(os.times()[:4])


def time_first_update(name: str) -> None:
    trainer = trainer_for(name)
    train(trainer, trainer.spec.params.get("learning_starts", 0))
    began = cpu_seconds()
    train(trainer, 1)
    print(cpu_seconds() - began)


def compile_seconds(name: str, cache: Path) -> float:
    """In a new process. Torch keeps its precompiled headers in the temporary folder."""
    cache.mkdir(exist_ok=True)
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(cache), "TMPDIR": str(cache)}
    command = [sys.executable, __file__, "--first-update", name]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout.split()[-1])


def row(name: str, rounds: int, cache: Path) -> str:
    from peers.with_sb3 import model_for

    cold, warm = compile_seconds(name, cache), compile_seconds(name, cache)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    case = CASES[name]
    model, _, untimed = model_for(name, case.env, 1)
    ours = [trainer_for(name), trainer_for(name, backend="gymnasium"), trainer_for(name, False)]
    turns = [lambda steps: model.learn(steps, reset_num_timesteps=False)]
    turns += [lambda steps, trainer=trainer: train(trainer, steps) for trainer in ours]
    for turn in turns:
        turn(untimed + case.turn)
    seconds: list[list[float]] = [[] for _ in turns]
    for _ in range(rounds):
        for turn, own in zip(turns, seconds, strict=True):
            began = time.process_time()
            turn(case.turn)
            own.append(time.process_time() - began)
    ratios = [[a / b for a, b in zip(seconds[0], own, strict=True)] for own in seconds[1:]]
    cells = [
        f"{name.upper()}, {case.env}",
        f"{case.turn / median(seconds[0]):,.0f}",
        f"**{median(ratios[0]):.1f}** ({min(ratios[0]):.1f} to {max(ratios[0]):.1f})",
        *(f"{median(own):.1f}" for own in ratios[1:]),
        f"{cold:.0f} s",
        f"{warm:.0f} s",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--first-update", choices=CASES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    limit_threads(1)
    if options.first_update:
        time_first_update(options.first_update)
        sys.exit()
    print("| File | SB3's steps/s | Compiled | On Gymnasium's env | Uncompiled | Cold | Warm |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in [options.only] if options.only else CASES:
            print(row(name, options.rounds, Path(folder, name)), flush=True)
