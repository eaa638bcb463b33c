"""Filling the templates that hold Seedbed's longer texts."""

import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from seedbed.errors import counted, listed
from seedbed.report import standing, wording
from seedbed.report.markup import plain_text
from seedbed.study.values import as_text

PACKAGE = Path(__file__).resolve().parents[1]


@cache
def template(name: str) -> jinja2.Template:
    """By its path in the package. In `.html.jinja`, all values are escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PACKAGE),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.filters |= {"plain": plain_text, "listed": listed, "counted": counted}
    environment.filters |= {"number": wording.number, "as_text": as_text}
    environment.filters["shown"] = lambda x, form: format(x, form) if _is_known(x) else ""
    environment.tests["known"] = _is_known
    environment.globals |= {"wording": wording, "standing": standing}
    return environment.get_template(name)


def _is_known(value: Any) -> bool:
    return isinstance(value, int | float) and not math.isnan(value)


def paragraphs(name: str, macro: str, *arguments: Any) -> list[str]:
    """A macro's text. An empty line ends a paragraph, and other line ends are only spaces."""
    write: Callable[..., str] = getattr(template(name).module, macro)
    parts = (" ".join(part.split()) for part in re.split(r"\n\n", write(*arguments)))
    return list(filter(None, parts))
