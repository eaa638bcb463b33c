"""cProfile's results: `.prof` files, and the functions with the most time of their own."""

import marshal
import pstats
from pathlib import Path
from typing import Any

from seedbed.perf.profile.recording import Recorded
from seedbed.perf.profile.request import Request
from seedbed.perf.profile.showing import busiest, columns, file_of, short_path

Function = tuple[str, int, str]


def present(recorded: Recorded, request: Request, folder: Path) -> str:
    each: dict[str, Any] = {}
    for name, processes in recorded.processes.items():
        files = [recorded.folder / f"{process['pid']}.prof" for process in processes]
        each[name] = pstats.Stats(*(_with_sources(file, recorded) for file in files))
        each[name].dump_stats(file_of(folder, name, ".prof"))
    merged: Any = pstats.Stats(*(str(file_of(folder, name, ".prof")) for name in each))
    merged.dump_stats(folder / "profile.prof")

    beside = busiest({name: stats.total_tt for name, stats in each.items()}, request.by_process)
    rows = [["own s", "share", "with callees", "calls", *beside, "function"]]
    for function in sorted(merged.stats, key=lambda key: -merged.stats[key][2])[: request.top]:
        _, calls, own, whole, _ = merged.stats[function]
        apart = (each[name].stats.get(function) for name in beside)
        numbers = [f"{own:.3f}", f"{own / merged.total_tt:.1%}", f"{whole:.3f}", f"{calls:,}"]
        rows.append([*numbers, *(f"{x[2]:.3f}" if x else "" for x in apart), _named(function)])
    return columns(rows)


def _with_sources(file: Path, recorded: Recorded) -> str:
    def moved(function: Function) -> Function:
        return recorded.source(function[0]), *function[1:]

    stats = {
        moved(function): (*numbers, {moved(caller): x for caller, x in callers.items()})
        for function, (*numbers, callers) in marshal.loads(file.read_bytes()).items()
    }
    file.write_bytes(marshal.dumps(stats))
    return str(file)


def _named(function: Function) -> str:
    file, line, name = function
    return name if file == "~" else f"{name} ({short_path(file)}:{line})"
