"""A flame graph drawn by flameprof, with the processes side by side and calls growing downward."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import flameprof

Stack = tuple[str, ...]
NARROWEST = 0.001
_IMPORT_MACHINERY = "<frozen importlib."


def flame_graph(stacks: Mapping[Stack, int], title: str) -> str:
    # flameprof reads cProfile's (file, line, name). With its callers in place of the file, a
    # function counts apart in each place that calls it, so no width is an estimate.
    widths: Counter[tuple[Any, Any]] = Counter()
    for stack, samples in stacks.items():
        frames = (title, *(frame for frame in stack if _IMPORT_MACHINERY not in frame))
        functions = [(frames[:depth], 0, frame) for depth, frame in enumerate(frames)]
        widths.update(dict.fromkeys(pairwise(["root", *functions]), samples))
    total = sum(stacks.values())
    tree: dict[Any, Any] = defaultdict(lambda: {"calls": [], "stat": (0, 0, 0, total)})
    for caller, callee in widths:
        tree[caller]["calls"].append(callee)
    calls = {call: (0, 0, 0, samples) for call, samples in widths.items()}
    boxes, _, _ = flameprof.prepare(tree, calls, threshold=NARROWEST)
    for box in boxes:
        box["full_name"] = f"{box['name']}: {box['w']:,} samples, {box['w'] / total:.1%}"
        box["hash_name"] = box["name"]
    svg: str = flameprof.render_svg([], boxes, total, h=20, fsize=11)
    return svg
