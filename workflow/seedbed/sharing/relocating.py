"""Where the files that a study names go in an archive, and the study's paths to match."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

Model = TypeVar("Model", bound=BaseModel)
EXTERNAL = "external"
_OUTSIDE = re.compile(r"(?P<option>[\w.-]+=)?(?P<path>(?:/(?!dev/)|~/|\.\./)[^/].*)")
_NO_PATHS = ("reads", "names")
"""Keys under which text may well begin with a slash."""


def _absolute(path: str | Path) -> Path:
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _fixed_part(path: Path) -> Path:
    """Up to its first placeholder or wildcard."""
    return next(x for x in (path, *path.parents) if not set("{*?") & set(str(x)))


def texts_in(content: Any) -> Iterator[str]:
    if isinstance(content, dict):
        content = [value for key, value in content.items() if key not in _NO_PATHS]
    if isinstance(content, list):
        for item in content:
            yield from texts_in(item)
    elif isinstance(content, str):
        yield content


class Relocation:
    """Files of the study's folder keep their places. Others go under `external/`.

    A path to something that stays behind, such as an interpreter, changes only if `everything`.
    """

    def __init__(self, study: Any, travelling: Iterable[Path], everything: bool) -> None:
        self._everything = everything
        self._alike: dict[str, list[Path]] = {}
        files = set(map(_absolute, travelling))
        self._holders = files | {parent for file in files for parent in file.parents}
        named = (_OUTSIDE.fullmatch(text) for text in texts_in(study))
        places = (_fixed_part(_absolute(match["path"])) for match in named if match)
        # A script's folder as a whole, so that it still finds its modules.
        roots = {x if x.is_dir() else x.parent for x in places if x in self._holders}
        roots |= {file.parent for file in files}
        self._roots: list[Path] = []
        for root in sorted(roots):
            if not any(map(root.is_relative_to, [Path.cwd(), *self._roots])):
                self._roots.append(root)

    def place(self, path: str | Path) -> Path:
        """In the archive."""
        path = _absolute(path)
        if path.is_relative_to(Path.cwd()):
            return path.relative_to(Path.cwd())
        for number, root in enumerate(self._roots, 1):
            if path.is_relative_to(root):
                return Path(EXTERNAL, str(number), path.relative_to(root))
        return Path(path.name)

    def text(self, text: str) -> str:
        if not (match := _OUTSIDE.fullmatch(text)):
            return text
        travels = _fixed_part(path := _absolute(match["path"])) in self._holders
        if not (travels or self._everything):
            return text
        has_place = travels or path.is_relative_to(Path.cwd())
        return (match["option"] or "") + (str(self.place(path)) if has_place else self._name(path))

    def _name(self, path: Path) -> str:
        """Two paths never get one name, or cells that differ in them would become one."""
        alike = self._alike.setdefault(path.name, [])
        if path not in alike:
            alike.append(path)
        return f"{number + 1}/{path.name}" if (number := alike.index(path)) else path.name

    def content(self, content: Any) -> Any:
        """A study, or any part of one. A spec's `code` has paths as keys."""
        if isinstance(content, dict):
            return {
                self.text(key) if isinstance(key, str) else key: (
                    value if key in _NO_PATHS else self.content(value)
                )
                for key, value in content.items()
            }
        if isinstance(content, list):
            return list(map(self.content, content))
        return self.text(content) if isinstance(content, str) else content

    def model(self, model: Model) -> Model:
        return type(model).model_validate(self.content(model.model_dump(mode="json")))
