"""Command templates. They are split into arguments before values go in, so no shell runs."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.study.fingerprint import editable_roots, fingerprint_scripts
from seedbed.study.named_files import (
    SCRIPT_SUFFIXES,
    files_of_seeds,
    is_environment,
    is_file,
    modules_run,
    named_files,
    paths_in,
)
from seedbed.study.spec import Spec
from seedbed.study.values import as_text

GIVEN = ("env", "seed", "steps", "out")
SEEDS = "seeds"
START_FROM = "start_from"
PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([A-Za-z_][\w.-]*)\}")
SHELL_OPERATORS = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1", "&>"}


def split_command(command: str | Sequence[str]) -> list[str]:
    try:
        is_text = isinstance(command, str)
        arguments = shlex.split(str(command).replace("\\\n", " ")) if is_text else list(command)
    except ValueError as error:
        raise SeedbedError(f"command: {str(error).lower()}") from None
    if not arguments:
        raise SeedbedError("command: is empty")
    if is_text and (operators := SHELL_OPERATORS.intersection(arguments)):
        raise SeedbedError(
            f"command: has the shell operator '{min(operators)}', but no shell runs it. "
            "Put such steps into a script and name that."
        )
    sets_variables = re.match(r"[A-Za-z_]\w*=", arguments[0])
    return ["env", *arguments] if sets_variables else arguments


def placeholders(arguments: Sequence[str]) -> set[str]:
    return {name for argument in arguments for name in PLACEHOLDER.findall(argument) if name}


def takes_seeds(spec: Spec) -> bool:
    """Whether one call of its command trains a whole pack. A parameter `seeds` is the user's."""
    return SEEDS in placeholders(spec.command or []) and SEEDS not in spec.params


def fill(arguments: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """A list that stands for a whole argument becomes several. Unknown placeholders stay."""

    def replacement(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0][0]
        return as_text(values[match[1]]) if match[1] in values else match[0]

    filled: list[str] = []
    for argument in arguments:
        whole = PLACEHOLDER.fullmatch(argument)
        if whole and isinstance(values.get(whole[1]), list):
            filled += map(as_text, values[whole[1]])
        else:
            filled.append(PLACEHOLDER.sub(replacement, argument))
    return filled


def fingerprint_command(arguments: Sequence[str], conda: str | None = None) -> dict[str, str]:
    """The files that a command names, and the user's modules that they import."""
    for position, name in enumerate(arguments[:2]):
        is_script = Path(name).suffix.lower() in SCRIPT_SUFFIXES and (position or "/" in name)
        is_plain = not (name.startswith("-") or PLACEHOLDER.search(name))
        if is_script and is_plain and not is_file(paths_in(name)[0]):
            raise SeedbedError(f"command: there is no file '{name}' in {Path.cwd()}")
    files = [*named_files(arguments), *files_of_seeds(arguments)]
    modules = [f"{name}.__main__" for name in modules_run(arguments, files)]
    environments = [path.absolute().parent.parent for x in arguments for path in paths_in(x)]
    if conda:
        named = Path(os.environ.get("CONDA_EXE", "")).parent.parent / "envs" / conda
        environments.append(Path(conda).expanduser() if "/" in conda else named)
    roots = [root for x in set(environments) if is_environment(x) for root in editable_roots(x)]
    return fingerprint_scripts(files, modules, sorted(roots))
