"""Whether this machine can compile an agent's functions, found out without importing torch."""

import os
import shutil
import subprocess
import sys
from functools import cache

NO_COMPILER = (
    "`seedbed.compile` finds no C++ compiler, so it runs uncompiled, which is slower and gives "
    "other bits. Install g++, or name a compiler in the variable CXX"
)


@cache
def cpp_compiler() -> str | None:
    """The name and version of the one that torch will call."""
    path = shutil.which(os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++"))
    if path is None:
        return None
    answer = subprocess.run([path, "--version"], capture_output=True, text=True)
    return None if answer.returncode else answer.stdout.partition("\n")[0]
