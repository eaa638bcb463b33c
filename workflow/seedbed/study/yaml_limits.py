"""Refusing YAML that would take a loader minutes, or exhaust its stack."""

from ruamel.yaml import YAML, events

from seedbed.errors import SeedbedError

MAX_VALUES = 1_000_000
MAX_DEPTH = 100


def refuse_runaway(text: str, origin: object) -> None:
    """It measures the text as if every alias were written out, but builds nothing."""
    values = 0
    # For each list or mapping that is open: its anchor, the values before it, its deepest level.
    unclosed: list[tuple[str | None, int, int]] = []
    anchored: dict[str | None, tuple[int, int]] = {}
    for event in YAML(typ="safe", pure=True).parse(text):
        size, height = 0, 0
        if isinstance(event, events.CollectionStartEvent):
            unclosed.append((event.anchor, values, 0))
            # An alias within its own anchor never ends.
            anchored[event.anchor], size = (MAX_VALUES, 0), 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before, deepest = unclosed.pop()
            height = deepest - len(unclosed)
            anchored[anchor] = values - before, height
        elif isinstance(event, events.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
        elif isinstance(event, events.ScalarEvent):
            anchored[event.anchor], size = (1, 0), 1
        values, depth = values + size, len(unclosed) + height
        if values > MAX_VALUES:
            raise SeedbedError(f"{origin}: expands past the limit of {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise SeedbedError(f"{origin}: is nested past the limit of {MAX_DEPTH} levels")
        if unclosed:
            unclosed[-1] = (*unclosed[-1][:2], max(unclosed[-1][2], depth))
