"""Signs that a log was read otherwise than it was meant. Each becomes a notice."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from seedbed.imports.logs import Logs
from seedbed.imports.points import Floats, Ints
from seedbed.runs.model import LAST_EPISODES


def maybe_running_means(logs: Logs, episode_numbers: Floats | None = None) -> Iterator[str]:
    if logs.averaged or "train" not in logs.returns:
        return
    steps = logs.returns["train"].steps[-LAST_EPISODES:]
    rises = np.diff([] if episode_numbers is None else episode_numbers)
    if rises.size and rises.min() >= 1 and rises.max() > 1:
        sign = "its episode count rises by several from row to row"
    elif rises.size and (rises == 1).all():
        return
    elif steps[0] < steps[-1] / 2:
        sign = "its score is the mean of rows from over half of the run"
    elif len(steps) > 2 and np.ptp(np.diff(steps)) == 0 and steps[0] < steps[-1]:
        sign = "its rows are evenly spaced"
    else:
        return
    yield (
        f"{sign}, and each row is taken for one episode; if they are running means, set "
        "`reads.averaged: true`, and otherwise `false`"
    )


def maybe_not_steps(column: str) -> Iterator[str]:
    name = column.rpartition("/")[2].casefold()
    if re.search("iter(?!act)|epoch|episode|update", name) and not re.search("step|frame", name):
        yield (
            f"'{column}' is taken for env steps; set `reads.step_size` to the env steps in each "
            "of its units"
        )


def telling_apart(places: Ints, columns: Iterable[tuple[str, Ints]]) -> Iterator[str]:
    """The columns that separate the rows at each place on a curve, as seeds or metrics would."""
    most = np.unique(places, return_counts=True)[1].max(initial=0)
    for name, codes in columns if most > 1 else []:
        if len(np.unique(codes)) == most and "episode" not in name.casefold():
            pairs = np.unique(places, return_inverse=True)[1] * (codes.max() + 1) + codes
            if len(np.unique(pairs)) == len(places):
                yield name
