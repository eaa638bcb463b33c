"""Opens the debugger at a script's exception. It runs in the user's own interpreter."""

from __future__ import annotations

import runpy
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import TracebackType


def _debug(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    import bdb
    import pdb

    sys.__excepthook__(kind, error, trace)
    if trace and not isinstance(error, (bdb.BdbQuit, KeyboardInterrupt)):
        pdb.post_mortem(trace)


if __name__ == "sitecustomize":
    sys.excepthook = _debug
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    if (hidden := PathFinder.find_spec(__name__)) and hidden.origin:
        runpy.run_path(hidden.origin, run_name=__name__)
