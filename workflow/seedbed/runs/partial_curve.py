"""The training curve of a run that is not finished."""

from seedbed.runs.model import Training

SPANS = 50


class TrainingCurve:
    """Episodes averaged in equal spans of the budget. Each is looked at once, as there are many."""

    def __init__(self, budget: int) -> None:
        self._budget, self._seen = budget, 0
        self._sums: dict[int, tuple[int, int, float]] = {}

    def points(self, train: Training) -> list[tuple[int, float]]:
        for step, value in zip(train.steps[self._seen :], train.returns[self._seen :], strict=True):
            count, steps, returns = self._sums.get(span := step * SPANS // self._budget, (0, 0, 0))
            self._sums[span] = count + 1, steps + step, returns + value
        self._seen = len(train.steps)
        return [(steps // count, returns / count) for count, steps, returns in self._sums.values()]
