"""Numbers as people type them: with thousands marks, decimal commas or a typographic minus."""

import re
import unicodedata
from typing import Any

import numpy as np

from seedbed.imports.points import Floats, Mask

EMPTY = ["", "na", "n/a", "#n/a", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"]
_SPACES = re.compile(r"(?<=\d)[\s'_\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")


def tidied(texts: Any) -> Any:
    """A Series of text in which a number has nothing but its digits, sign and marks."""
    is_odd = ~texts.str.fullmatch(r"[-+]?[0-9.,]+|nan")
    return texts.mask(is_odd, texts[is_odd].map(_tidy)) if is_odd.any() else texts


def _tidy(text: str) -> str:
    text = _SPACES.sub("", unicodedata.normalize("NFKC", text))
    return text.replace("\N{MINUS SIGN}", "-").strip().casefold()


def parsed(texts: Any, decimal: str) -> tuple[Floats, Mask]:
    """The numbers under this decimal mark, and which of the texts are numbers at all."""
    group = "," if decimal == "." else "."
    whole = rf"[1-9][0-9]{{0,2}}(?:\{group}[0-9]{{3}})+|[0-9]+"
    finite = rf"(?:(?:{whole})(?:\{decimal}[0-9]*)?|\{decimal}[0-9]+)(?:e[-+]?[0-9]+)?"
    is_number = texts.str.fullmatch(rf"[-+]?(?:{finite}|nan|inf|infinity)").to_numpy(bool)
    plain = texts[is_number].str.replace(group, "").str.replace(decimal, ".")
    values = np.full(len(texts), np.nan)
    values[is_number] = plain.astype(float)
    return values, is_number
