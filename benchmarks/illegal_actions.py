"""Counts the illegal actions that PPO takes on Taxi, in training and in evaluation.

OMP_NUM_THREADS=1 python benchmarks/illegal_actions.py [Taxi-masked | Taxi-unmasked]

It trains runs of config/reproduction-masks.yaml again, in this process and storing nothing. Their
digests are printed, to compare with `weights_digest` in the study's own runs.
"""

import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from gymnasium.envs.toy_text.taxi import TaxiEnv

from seedbed.planning.resolving import resolve
from seedbed.study.loading import load_study
from seedbed.training.trainer import Trainer

STUDY = Path(__file__).parents[1] / "config" / "reproduction-masks.yaml"


def main() -> None:
    counts: Counter[bool] = Counter()
    step = TaxiEnv.step

    def counting_step(env: Any, action: int) -> Any:
        counts[bool(env.action_mask(env.s)[action])] += 1
        return step(env, action)

    TaxiEnv.step = counting_step  # type: ignore[assignment, method-assign]
    grid = resolve(load_study([STUDY], {}))
    for cell in grid.cells:
        if not cell.spec or cell.env not in (sys.argv[1:] or [cell.env]):
            continue
        with closing(Trainer(cell.spec, grid.study.seeds)) as trainer:
            counts.clear()
            while not trainer.is_done:
                trainer.advance()
            print(f"{cell.env}: {counts[False]:,} of {counts.total():,} actions were illegal")
            for index, seed in enumerate(grid.study.seeds):
                print(f"  seed {seed}: {trainer.algorithm.policy().digest(index)}", flush=True)


if __name__ == "__main__":
    main()
