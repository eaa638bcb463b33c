"""Command templates. They are split into arguments before values go in, so no shell runs."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.study.fingerprint import fingerprint_scripts
from seedbed.study.values import as_text

GIVEN = ("env", "seed", "steps", "out")
PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([A-Za-z_][\w.-]*)\}")
SHELL_OPERATORS = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1", "&>"}
SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".jl", ".r", ".js", ".lua"}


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


def fingerprint_command(arguments: Sequence[str]) -> dict[str, str]:
    """The scripts that a command names and the local modules that they import."""
    scripts = []
    for position, argument in enumerate(arguments):
        is_option = argument.startswith("-")
        name = argument.partition("=")[2] if is_option else argument
        if len(name.encode()) > 255 or PLACEHOLDER.search(name):
            continue
        path = Path(name).expanduser()
        is_script = path.suffix.lower() in SCRIPT_SUFFIXES
        if path.is_file() and (is_script or _is_local_program(path)):
            scripts.append(path)
        elif is_script and position <= 1 and not is_option and (position or "/" in name):
            raise SeedbedError(f"command: there is no file '{name}' in {Path.cwd()}")
    modules = [name for flag, name in pairwise(arguments) if flag == "-m"]
    return fingerprint_scripts(scripts, [f"{name}.__main__" for name in modules])


def _is_local_program(path: Path) -> bool:
    """A script without a suffix, as opposed to an interpreter or a launcher in an environment."""
    environment = path.absolute().parent.parent
    if path.is_absolute() or any((environment / x).exists() for x in ("pyvenv.cfg", "conda-meta")):
        return False
    with path.open("rb") as file:
        return file.read(2) == b"#!"
