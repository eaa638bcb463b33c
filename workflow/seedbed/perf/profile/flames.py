"""A flame graph as plain SVG, with the processes side by side and calls growing downward."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from html import escape

Stack = tuple[str, ...]
WIDTH, ROW, CHARACTER = 1200, 17, 6.7
NARROWEST = 1.0
_IMPORT_MACHINERY = "<frozen importlib."


def flame_graph(stacks: Mapping[Stack, int], title: str) -> str:
    total = sum(stacks.values())
    plain = [
        (tuple(frame for frame in stack if _IMPORT_MACHINERY not in frame), samples)
        for stack, samples in stacks.items()
    ]
    boxes = list(_boxes(plain, 0, 0, NARROWEST * total / WIDTH))
    height = ROW * (max(depth for _, depth, _, _ in boxes) + 3)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
        'font-family="monospace" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="3" y="18" font-size="14">{escape(title)}: {total:,} samples</text>',
    ]
    for frame, depth, start, samples in boxes:
        x, y, width = WIDTH * start / total, ROW * (depth + 2), WIDTH * samples / total
        room = int((width - 4) / CHARACTER)
        label = escape(frame[:room]) if room > 2 else ""
        colour = f"hsl({10 + zlib.crc32(frame.encode()) % 40},85%,72%)" if depth else "#c9d6e3"
        lines.append(
            f"<g><title>{escape(frame)}: {samples:,} samples, {samples / total:.1%}</title>"
            f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{ROW}" fill="{colour}" '
            'stroke="white" stroke-width="0.5"/>'
            f'<text x="{x + 3:.1f}" y="{y + 12}">{label}</text></g>'
        )
    return "\n".join([*lines, "</svg>\n"])


def _boxes(
    stacks: list[tuple[Stack, int]], depth: int, start: int, fewest: float
) -> Iterator[tuple[str, int, int, int]]:
    """Each box's frame, depth, left edge and width, in samples."""
    groups = defaultdict(list)
    for stack, samples in stacks:
        if len(stack) > depth:
            groups[stack[depth]].append((stack, samples))
    for frame, group in sorted(groups.items()):
        width = sum(samples for _, samples in group)
        if width >= fewest:
            yield frame, depth, start, width
            yield from _boxes(group, depth + 1, start, fewest)
        start += width
