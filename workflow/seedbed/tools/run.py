"""`seedbed run`: Snakemake, with the workflow and the profiles that ship in the package."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from seedbed.layout import SHIPPED


def _profile(name: str) -> str:
    """A folder of the user's own wins over the shipped profile of that name."""
    candidates = (Path(name), Path("profiles", name), SHIPPED / name, SHIPPED / "profiles" / name)
    return next((str(path) for path in candidates if (path / "config.yaml").exists()), name)


def become_snakemake(arguments: Sequence[str]) -> NoReturn:
    words = [
        word
        for argument in arguments
        for word in (argument.split("=", 1) if argument.startswith("--profile=") else [argument])
    ]
    for position, word in enumerate(words[:-1]):
        if word == "--profile":
            words[position + 1] = _profile(words[position + 1])
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(SHIPPED / "Snakefile"), *words]
    sys.stdout.flush()
    os.execv(sys.executable, command)
