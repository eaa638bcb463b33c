"""A pack of Seedbed's seeds, timed as with_sb3.py times one. Prints a line of JSON."""

import json
import sys
import time

from seedbed.planning.resolving import resolve
from seedbed.study.loading import load_study
from seedbed.training.trainer import Trainer

algorithm, env_id, (steps, first, count) = sys.argv[1], sys.argv[2], map(int, sys.argv[3:])
params = {"q_learning_rate": 3e-4, "learning_starts": 100} if algorithm == "sac" else {}
study = {"steps": steps, "envs": [env_id], "algorithms": {algorithm: {"params": params}}}
spec = resolve(load_study([], study)).cells[0].spec
trainer = Trainer(spec, range(first, first + count))

while trainer.steps <= spec.params.get("learning_starts", 0):
    trainer.iterate()
untimed, began = trainer.steps, time.perf_counter()
while trainer.steps < steps:
    trainer.iterate()
rate = count * (trainer.steps - untimed) / (time.perf_counter() - began)
trainer.evaluate(steps)
score = sum(points[-1].mean_return for points in trainer.recorder.evaluations) / count
print(json.dumps({"rate": rate, "score": score}))
