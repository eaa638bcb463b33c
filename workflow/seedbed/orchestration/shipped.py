"""The workflow, profiles and default study that ship with Seedbed, and running them."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ruamel.yaml.error import YAMLError

from seedbed.errors import SeedbedError

_PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
"""The folder that holds Snakefile, rules/ and profiles/: in the wheel, or the checkout."""


SNAKEFILE = SHIPPED / "workflow" / "Snakefile"
STUDY = Path("config/config.yaml")


def default_study() -> Path:
    for path in (STUDY, SHIPPED / STUDY):
        if path.exists():
            return path
    raise SeedbedError(
        f"there is no {STUDY} in {Path.cwd()}. Name a study with --configfile, "
        "or write one with `seedbed init`."
    )


def _profile(name: str) -> str:
    """A folder of the user's own wins over the shipped profile of that name."""
    candidates = (Path(name), Path("profiles", name), SHIPPED / name, SHIPPED / "profiles" / name)
    return next((str(path) for path in candidates if (path / "config.yaml").exists()), name)


def refuse_bad_config(arguments: Sequence[str]) -> None:
    """Snakemake loads the study first, with no limits, and fails with a traceback."""
    from seedbed.study.loading import parse_study_file, refuse_runaway

    option = ""
    for argument in arguments:
        if argument.startswith("-"):
            option, _, argument = argument.partition("=")
        if option in ("--configfile", "--configfiles") and argument:
            parse_study_file(Path(argument))
        elif option in ("--config", "-C"):
            # Any other fault is reported later, with more to go on.
            with suppress(ValueError, YAMLError):
                key, _, value = argument.partition("=")
                refuse_runaway(value, f"--config {key}")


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
