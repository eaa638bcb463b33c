"""py-spy's results: a flame graph, a speedscope file, and the functions that were seen most."""

import json
import re
from collections import Counter
from functools import cache
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.files import last_lines
from seedbed.perf.profile.flames import Stack, flame_graph
from seedbed.perf.profile.recording import SAMPLES_PER_SECOND, Recorded
from seedbed.perf.profile.request import Request
from seedbed.perf.profile.showing import busiest, columns, short_path

# A stack starts with its process's ancestors, whose command lines may hold any character.
_LINE = re.compile(r'^.*process (\d+):".*";(.+\)) (\d+)$', re.MULTILINE)
_FRAME = re.compile(r"(.*?) \((.*?)(:\d+)?\)")
_FORK = re.compile(r"(BaseProcess\.)?_bootstrap \(.*multiprocessing/process\.py")


def present(recorded: Recorded, request: Request, folder: Path) -> str:
    each = stacks_by_process(recorded)
    if not each:
        raise SeedbedError(f"py-spy took no sample. It said:\n{last_lines(folder / 'output.log')}")
    stacks = {(name, *stack): n for name, own in each.items() for stack, n in own.items()}
    title = f"{request.pack.label} on {request.pack.spec.env}"
    (folder / "flame.svg").write_text(flame_graph(stacks, title), encoding="utf-8")
    (folder / "profile.speedscope.json").write_text(json.dumps(_speedscope(each, title)))

    own: dict[str, Counter[str]] = {name: Counter() for name in each}
    whole: Counter[str] = Counter()
    for (name, *frames), samples in stacks.items():
        own[name][frames[-1]] += samples
        whole.update(dict.fromkeys(frames, samples))
    merged = sum(own.values(), Counter[str]())
    total = merged.total()
    beside = busiest({name: seen.total() for name, seen in own.items()}, request.by_process)
    rows = [["own samples", "share", "with callees", *beside, "function"]]
    for frame, samples in merged.most_common(request.top):
        shares = [f"{samples / total:.1%}", f"{whole[frame] / total:.1%}"]
        rows.append([f"{samples:,}", *shares, *(f"{own[x][frame]:,}" for x in beside), frame])
    return f"{columns(rows)}\n\n{total:,} samples of running threads; waiting does not count."


def stacks_by_process(recorded: Recorded) -> dict[str, Counter[Stack]]:
    @cache
    def tidy(frame: str) -> str:
        parts = _FRAME.fullmatch(frame)
        if not parts:
            return frame
        return f"{parts[1]} ({short_path(recorded.source(parts[2]))}{parts[3] or ''})"

    names = {x["pid"]: name for name, group in recorded.processes.items() for x in group}
    each: dict[str, Counter[Stack]] = {name: Counter() for name in recorded.processes}
    text = recorded.stacks.read_text(errors="replace") if recorded.stacks.exists() else ""
    for pid, stack, samples in _LINE.findall(text):
        frames = stack.split(";")
        # A fork still has its parent's calls beneath its own.
        start = max((i for i, frame in enumerate(frames) if _FORK.match(frame)), default=0)
        if int(pid) in names:
            each[names[int(pid)]][tuple(map(tidy, frames[start:]))] += int(samples)
    return {name: stacks for name, stacks in each.items() if stacks}


def _speedscope(each: dict[str, Counter[Stack]], title: str) -> dict[str, object]:
    frames = dict.fromkeys(frame for own in each.values() for stack in own for frame in stack)
    number = {frame: index for index, frame in enumerate(frames)}
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": title,
        "shared": {"frames": [{"name": frame} for frame in frames]},
        "profiles": [
            {
                "type": "sampled",
                "name": name,
                "unit": "seconds",
                "startValue": 0,
                "endValue": own.total() / SAMPLES_PER_SECOND,
                "samples": [[number[frame] for frame in stack] for stack in own],
                "weights": [samples / SAMPLES_PER_SECOND for samples in own.values()],
            }
            for name, own in each.items()
        ],
    }
