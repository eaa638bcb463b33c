"""Makes a Python process import from a copy of a repository what it would from the working tree.

An editable install leads to the working tree, by an entry of `sys.path` or by a finder of its own.
This runs in the user's own interpreter, so it imports nothing of Seedbed and needs only Python 3.8.
"""

from __future__ import annotations

import json
import os
import runpy
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any

VARIABLE = "SEEDBED_REDIRECT"


def belongs_to(root: Path, path: Path) -> bool:
    """False for an environment that merely lies in the repository's folder."""
    folders = [path, *path.parents]
    is_installed = "site-packages" in path.parts or Path(sys.base_prefix, "lib") in folders
    return root in folders and not is_installed


class Redirect:
    def __init__(self, root: str, copy: str) -> None:
        self.root, self.copy = Path(root), Path(copy)

    def moved(self, name: str) -> str:
        path = Path(name).resolve()
        # The copy links back to what is too large to copy.
        if not name or self.copy in Path(name).parents or not belongs_to(self.root, path):
            return name
        return str(self.copy / path.relative_to(self.root))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None:
            return None  # it is looked for in its package, which has been moved
        finders = (x for x in sys.meta_path if x is not self and hasattr(x, "find_spec"))
        spec = next(
            filter(None, (finder.find_spec(name, None, target) for finder in finders)), None
        )
        if spec is None:
            return None
        if not (spec.origin and spec.has_location):
            folders = list(spec.submodule_search_locations or [])  # of a namespace package
            if (moved := list(map(self.moved, folders))) != folders:
                spec.submodule_search_locations = moved
            return spec
        if (file := self.moved(spec.origin)) == spec.origin:
            return spec
        if not Path(file).exists():
            raise ModuleNotFoundError(f"No module named {name!r} at this revision", name=name)
        return spec_from_file_location(name, file)


def _install(redirect: Redirect) -> None:
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    sys.path[:] = map(redirect.moved, sys.path)
    sys.meta_path.insert(0, redirect)
    if (hidden := PathFinder.find_spec(__name__)) and hidden.origin:
        runpy.run_path(hidden.origin, run_name=__name__)


if __name__ == "sitecustomize" and VARIABLE in os.environ:
    _install(Redirect(*json.loads(os.environ[VARIABLE])))
