"""Signs that a table was read otherwise than it was meant. Each becomes a notice."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from seedbed.runs.model import LAST_EPISODES, Training


def maybe_running_means(train: Training) -> Iterator[str]:
    scored = train.steps[-LAST_EPISODES:]
    if scored and not train.averaged and scored[0] < scored[-1] / 2:
        yield (
            "its score is the mean of rows from over half of the run, as they are taken for "
            "single episodes; if they are running means, set `reads.averaged: true`"
        )


def maybe_several_runs(
    places: Sequence[Hashable], columns: Iterable[tuple[str, Sequence[str]]]
) -> Iterator[str]:
    """Rows at one place on a curve are episodes, unless another column tells runs apart."""
    most = max(Counter(places).values(), default=0)
    for name, cells in columns if most > 1 else []:
        tells_apart = len(set(zip(places, cells, strict=True))) == len(places)
        if tells_apart and len(set(cells)) == most and "episode" not in name.casefold():
            yield (
                f"rows that differ in '{name}' are read as one run; if they are several, name "
                "it as `reads.columns.seed`, or choose one with `reads.where`"
            )
