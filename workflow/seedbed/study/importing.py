"""Importing the modules and classes that a study names."""

import builtins
import contextlib
import importlib
import sys
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, described, suggest

LIBRARIES = ("stable_baselines3", "sb3_contrib")
"""Stable-Baselines3's. Their algorithms go by their own names."""


def package_of(name: str) -> str:
    return name.partition(":")[0].partition(".")[0]


def allow_local_imports() -> None:
    """Let a study name modules that lie in the working directory, and that use `@profile`."""
    vars(builtins).setdefault("profile", lambda function: function)
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))


def load_object(name: str) -> Any:
    """What `module:attribute` names."""
    module_name, _, attribute = name.partition(":")
    allow_local_imports()
    try:
        with contextlib.chdir(Path.cwd()):
            module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise SeedbedError(f"cannot import '{module_name}': {described(error)}") from error
    if not hasattr(module, attribute):
        public = [name for name in vars(module) if not name.startswith("_")]
        raise SeedbedError(f"'{module_name}' has no '{attribute}'. {suggest(attribute, public)}")
    return getattr(module, attribute)
