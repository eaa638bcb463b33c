"""The rows that `RunLog.metric` writes. They have no column that a table's reader looks for."""

import json
import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from seedbed import log
from seedbed.errors import SeedbedError
from seedbed.runs.model import MetricPoint


def read_metric_rows(paths: Iterable[Path]) -> dict[str, list[MetricPoint]]:
    """Rows at one step are episodes of one evaluation. Where steps go back, later rows count."""
    curves: dict[str, list[MetricPoint]] = {}
    files = (x for path in paths for x in [path, *sorted(path.rglob(log.FILE_NAME))])
    for path in islice((path for path in files if path.name == log.FILE_NAME), 1):
        for number, line in enumerate(path.read_bytes().splitlines(), start=1):
            if not line.startswith(b'{"%s"' % log.METRIC.encode()):
                continue
            try:
                name, step, given = json.loads(json.loads(line)[log.METRIC])
                values = [value if math.isfinite(value) else None for value in given]
            except (ValueError, TypeError):
                raise SeedbedError(f"{path}, line {number}: is not a metric's row") from None
            points = curves.setdefault(name, [])
            if points and step < points[-1].step:
                points[:] = [point for point in points if point.step < step]
            if points and step == points[-1].step:
                points[-1].values += values
            else:
                points.append(MetricPoint(step=step, values=values))
    return curves
