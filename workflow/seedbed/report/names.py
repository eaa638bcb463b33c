"""What is shown in place of a label. Only these names may hold maths."""

import re
from collections.abc import Iterator, Mapping

from seedbed.study.grid import Grid
from seedbed.study.values import as_text

PUBLISHED = "\N{DAGGER}"
_MATHS = re.compile(r"(?<!\\)\$(.+?)(?<!\\)\$")


class Name(str):
    r"""Text in which `$...$` is maths, and `\$` a dollar sign. In any other str, `$` is text."""


def spans(text: str) -> Iterator[tuple[str, bool]]:
    """Its parts, each with whether it is maths."""
    if not isinstance(text, Name):
        yield text, False
        return
    for index, part in enumerate(_MATHS.split(text)):
        yield (part, True) if index % 2 else (part.replace(r"\$", "$"), False)


def joined(*texts: str) -> Name:
    """Adding strs would lose which of their dollar signs open maths."""
    parts = (span for text in texts for span in spans(text))
    return Name("".join(f"${x}$" if is_maths else x.replace("$", r"\$") for x, is_maths in parts))


def separated(texts: list[str], separator: str = ", ") -> Name:
    return joined(*[part for text in texts for part in (separator, text)][1:])


class Names:
    def __init__(self, grid: Grid) -> None:
        given = {label: Name(name) for label, name in grid.study.report.names.items()}
        self._names = dict(given)
        for variant in grid.variants:
            if variant.swept and given.keys() & {variant.entry, *variant.swept}:
                self._names.setdefault(variant.label, self.of_setting(variant.entry, variant.swept))
        for label in grid.published:
            self._names[label] = joined(self(label), PUBLISHED)

    def of_setting(self, entry: str, values: Mapping[str, object]) -> Name:
        parts = [joined(self(key), " = ", as_text(x)) for key, x in values.items()]
        return separated([self(entry), *parts])

    def __call__(self, label: str) -> str:
        return self._names.get(label, label)
