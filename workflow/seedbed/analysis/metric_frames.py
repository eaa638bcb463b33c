"""Frames of all that was measured besides the score: metrics, variants and losses."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice, product
from typing import Any

import numpy as np
import pandas as pd

from seedbed.analysis.cells import Cells
from seedbed.analysis.curves import Curve
from seedbed.analysis.measured import Quantity
from seedbed.analysis.per_env import BANDS, band, estimate
from seedbed.statistics.intervals import UNBOUNDED
from seedbed.study.env import RETURN

KEYS = ["algorithm", "env", "variant", "metric"]
EVALUATIONS = [*KEYS, "n", "mean", "low", "high", "method", "planned", "diverged", "note"]
RUN_VALUES = [*KEYS, "seed", "status", "value", "episodes", "path", "reason", "log", "detail"]
MAX_LOSS_PANELS = 24


def _cells(cells: Cells) -> Iterator[tuple[str, str]]:
    return product(cells.algorithms, cells.envs)


def run_values(cells: Cells) -> pd.DataFrame:
    rows = [
        dict(zip(KEYS, [label, env, *quantity], strict=True), seed=run.seed, **asdict(value))
        for label, env in _cells(cells)
        for run in cells.runs[label, env]
        for quantity, value in run.values.items()
    ]
    types = {"seed": "Int64", "episodes": "Int64", "value": "float"}
    return pd.DataFrame(rows, columns=RUN_VALUES).astype(types)


def evaluations(cells: Cells) -> pd.DataFrame:
    rows = []
    for label, env in _cells(cells):
        entry, runs = cells.grid.study.env(env), cells.runs[label, env]
        variants = ["", *entry.evaluate_on]
        for quantity in sorted(runs[0].values, key=lambda x: variants.index(x.variant)):
            values = [run.values[quantity] for run in runs]
            # Only the score has a low end at which a diverged run can be counted.
            if is_score := quantity == Quantity.scored(entry) and cells.grid.measure == "eval":
                numbers = cells.scores(label, env)
            else:
                numbers = np.array([x.value for x in values if x.status == "completed"], float)
            statuses = Counter(value.status for value in values)
            bounds = cells.bounds(label, env).of(quantity)
            row = estimate(numbers, statuses, cells, bounds, are_scores=is_score)
            if statuses["diverged"] and len(numbers) == statuses["completed"] > 0:
                row["note"] = "; ".join(filter(None, ["diverged runs are left out", row["note"]]))
            rows.append(dict(zip(KEYS, [label, env, *quantity], strict=True)) | row)
    return pd.DataFrame(rows, columns=EVALUATIONS)


def metric_bands(cells: Cells) -> pd.DataFrame:
    """Of the completed runs, on the envs that measure more than their return."""
    found: dict[tuple[str, ...], list[Curve]] = defaultdict(list)
    for label, env in _cells(cells):
        for run in cells.runs[label, env]:
            asks = cells.grid.study.env(env).asks_for_more or run.metric_curves
            own = {RETURN: run.curves["eval"]} if "eval" in run.curves else {}
            if asks and run.diverged_at is None:
                for name, curve in (own | run.metric_curves).items():
                    found[label, env, name].append(curve)
    return _bands(found, "metric", cells)


def loss_bands(cells: Cells) -> tuple[pd.DataFrame, int]:
    """And the number of panels left out. Losses compare only within one implementation."""
    uses = {(cell.label, cell.env): cell.spec.algorithm for cell in cells.grid.cells if cell.spec}
    panels: dict[tuple[str, ...], dict[tuple[str, ...], list[Curve]]] = defaultdict(dict)
    for env, label in product(cells.envs, cells.algorithms):
        for run in cells.runs[label, env]:
            for name, curve in run.losses.items() if run.diverged_at is None else []:
                panel = panels[env, uses[label, env], name]
                panel.setdefault((label, env, name), []).append(curve)
    shown = {k: x for panel in islice(panels.values(), MAX_LOSS_PANELS) for k, x in panel.items()}
    frame = _bands(shown, "loss", cells)
    frame["uses"] = [uses[cell] for cell in zip(frame.algorithm, frame.env, strict=True)]
    return frame, max(0, len(panels) - MAX_LOSS_PANELS)


def _bands(found: dict[tuple[str, ...], list[Curve]], column: str, cells: Cells) -> pd.DataFrame:
    columns: list[Any] = [*BANDS[:2], column, *BANDS[2:]]
    frames = []
    for (label, env, name), curves in found.items():
        bounds = (
            cells.bounds(label, env).of(Quantity("", name)) if column == "metric" else UNBOUNDED
        )
        frame = band(curves, cells, bounds, are_scores=False)
        frames.append(frame.assign(algorithm=label, env=env, **{column: name}))
    frame = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)
    return frame[columns].drop(columns="seconds")
