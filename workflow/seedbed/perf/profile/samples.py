"""The functions that py-spy saw most. It writes the flame graph and the speedscope file itself."""

import json
from collections import Counter
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.files import last_lines
from seedbed.perf.profile.recording import SPEEDSCOPE, Recorded
from seedbed.perf.profile.request import Request
from seedbed.perf.profile.showing import busiest, columns, short_path


def present(recorded: Recorded, request: Request, folder: Path) -> str:
    own, whole = _count(recorded, folder / SPEEDSCOPE)
    merged = sum(own.values(), Counter[str]())
    if not (total := merged.total()):
        raise SeedbedError(f"py-spy took no sample. It said:\n{last_lines(folder / 'output.log')}")
    beside = busiest({name: seen.total() for name, seen in own.items() if seen}, request.by_process)
    rows = [["own samples", "share", "with callees", *beside, "function"]]
    for frame, samples in merged.most_common(request.top):
        shares = [f"{samples / total:.1%}", f"{whole[frame] / total:.1%}"]
        rows.append([f"{samples:,}", *shares, *(f"{own[x][frame]:,}" for x in beside), frame])
    return f"{columns(rows)}\n\n{total:,} samples of running threads; waiting does not count."


def _count(recorded: Recorded, file: Path) -> tuple[dict[str, Counter[str]], Counter[str]]:
    """Each process's samples in a function itself, and all samples in it or its callees."""
    own, whole = {name: Counter[str]() for name in recorded.processes}, Counter[str]()
    if not file.exists():
        return own, whole
    content = json.loads(file.read_bytes())
    names = {str(x["pid"]): name for name, group in recorded.processes.items() for x in group}
    # A frame without a file stands for a process.
    frames = [
        x["file"] and f"{x['name']} ({short_path(recorded.source(x['file']))}:{x['line']})"
        for x in content["shared"]["frames"]
    ]
    for thread in content["profiles"]:
        if name := names.get(thread["name"].split()[1]):
            for sample in thread["samples"]:
                stack = [frames[index] for index in sample if frames[index]]
                own[name].update(stack[-1:])
                whole.update(set(stack))
    return own, whole
