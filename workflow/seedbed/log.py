"""Logging returns from your own script, in a form that Seedbed reads with no further settings.

    from seedbed.log import RunLog

    log = RunLog()
    log.episode(step, episode_return)
    log.evaluation(step, [return_1, return_2])
    log.metric(step, "success", [1, 0])

It needs the standard library alone. Where Seedbed is not installed, copy it beside the script.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from pathlib import Path

FILE_NAME = "seedbed_log.jsonl"
METRIC = "seedbed_metric"
PDB = "SEEDBED_PDB"
"""Set by `seedbed try --pdb`, whose debugger opens at an exception."""


class RunLog:
    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, seed: int | None = None
    ) -> None:
        """Writes into `folder`: by default the run's own, or outside Seedbed the current one.

        A script that trains several seeds at once makes a log for each `seed`.
        """
        own = "" if seed is None else f"seed-{int(seed)}"
        self.path = Path(folder or os.environ.get("SEEDBED_OUT", "."), own, FILE_NAME)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("")

    def episode(self, step: int, episode_return: float) -> None:
        """A training episode that ended after `step` env steps in all."""
        self._write(step, "train", "return", [episode_return])

    def evaluation(self, step: int, returns: Iterable[float]) -> None:
        """The returns of one evaluation's episodes."""
        self._write(step, "eval", "return", returns)

    def metric(self, step: int, name: str, values: Iterable[float]) -> None:
        """A metric's value in each of one evaluation's episodes."""
        if name == "return":
            raise ValueError("log returns with evaluation(step, returns)")
        if not (episodes := [float(value) for value in values]):
            return
        # As one text, so that whatever reads the file as a table finds no step or return in it.
        row = {METRIC: json.dumps([str(name), int(step), episodes])}
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")

    def loss(self, step: int, value: float) -> None:
        """One that is not finite marks the run as diverged."""
        self._write(step, "train", "loss", [value])

    def _write(self, step: int, measure: str, name: str, values: Iterable[float]) -> None:
        numbers = [float(value) for value in values]
        if PDB in os.environ and not all(map(math.isfinite, numbers)):
            raise FloatingPointError(f"a {name} is not finite; type `up` to reach your script")
        rows = ({"measure": measure, "step": int(step), name: number} for number in numbers)
        with self.path.open("a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
