"""line_profiler's results: `.lprof` files, and each chosen function's lines."""

import linecache
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from line_profiler import LineStats

from seedbed.errors import SeedbedError, listed
from seedbed.perf.profile.calls import Function
from seedbed.perf.profile.injected.sitecustomize import is_within
from seedbed.perf.profile.recording import Recorded
from seedbed.perf.profile.request import Request
from seedbed.perf.profile.showing import busiest, columns, file_of, short_path

UNIT_S = 1e-9
Timings = dict[Function, dict[int, tuple[int, float]]]
"""For each function and line number, the hits and the seconds."""


def present(recorded: Recorded, request: Request, folder: Path) -> str:
    everyone = [process for group in recorded.processes.values() for process in group]
    merged = _summed(everyone, recorded)
    remarks = list(dict.fromkeys(process["problem"] for process in everyone if process["problem"]))
    ran = {name for process in everyone for name in process["ran"]}
    if idle := [name for name in request.functions if not any(is_within(x, name) for x in ran)]:
        remarks.append(f"no line of {listed(idle)} ran as Python")
    if not merged:
        hint = "no function was chosen: name one with --function, or mark it with @profile"
        raise SeedbedError(remarks[0] if remarks else hint)

    _save(merged, folder / "profile.lprof")
    each = {name: _summed(group, recorded) for name, group in recorded.processes.items()}
    for name, timings in each.items():
        if timings:
            _save(timings, file_of(folder, name, ".lprof"))
    slowest = sorted(merged, key=lambda function: -_seconds(merged, function))
    if len(slowest) > request.top:
        remarks.append(f"these are the slowest {request.top} of {len(slowest)} functions")
    listings = [_listing(x, merged, each, request.by_process) for x in slowest[: request.top]]
    return "\n\n".join([*listings, *(f"Note: {remark}." for remark in remarks)])


def _summed(processes: Iterable[dict[str, Any]], recorded: Recorded) -> Timings:
    timings: Timings = defaultdict(dict)
    for process in processes:
        for file, first, name, line, hits, seconds in process["lines"]:
            lines = timings[recorded.source(file), first, name]
            before = lines.get(line, (0, 0.0))
            lines[line] = (before[0] + hits, before[1] + seconds)
    return dict(timings)


def _seconds(timings: Timings, function: Function) -> float:
    return sum(seconds for _, seconds in timings[function].values())


def _save(timings: Timings, path: Path) -> None:
    ticks = {
        function: [(line, hits, round(s / UNIT_S)) for line, (hits, s) in sorted(lines.items())]
        for function, lines in timings.items()
    }
    LineStats(ticks, UNIT_S).to_file(path)


def _listing(function: Function, merged: Timings, each: dict[str, Timings], apart: bool) -> str:
    (file, first, name), lines, total = function, merged[function], _seconds(merged, function)
    where = {
        who: _seconds(timings, function) for who, timings in each.items() if function in timings
    }
    beside = busiest(where, apart)
    header = ["line", "hits", "s", "us/hit", "share"]
    rows = [[*header, *(title for who in beside for title in (f"{who} hits", "s")), ""]]
    for line in range(first, max(lines) + 1):
        cells = [""] * 4
        if line in lines:
            hits, s = lines[line]
            cells = [f"{hits:,}", f"{s:.3f}", f"{1e6 * s / hits:,.1f}", f"{s / (total or 1):.1%}"]
        for who in beside:
            own = each[who][function].get(line)
            cells += [f"{own[0]:,}", f"{own[1]:.3f}"] if own else ["", ""]
        rows.append([str(line), *cells, linecache.getline(file, line).rstrip()])
    title = f"{name} ({short_path(file)}:{first}): {total:.3f} s in {listed(where)}"
    return f"{title}\n{columns(rows)}"
