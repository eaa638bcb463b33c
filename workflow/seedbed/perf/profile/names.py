"""From what a user calls a function to the dotted name that the line profiler will know it by."""

import os
import re
import sys
from pathlib import Path

from seedbed.errors import SeedbedError, listed, suggest
from seedbed.perf.profile.injected.sitecustomize import function_names, is_within
from seedbed.perf.side_runs.site import PACKAGE
from seedbed.study.fingerprint import MODULE, code_file, find_module, imported_by, local_roots
from seedbed.study.spec import Spec


def full_name(given: str, spec: Spec) -> str:
    """In the user's own code a file's path or a function's bare name will do."""
    name, own = _dotted(given), _own_modules(spec)
    by_path = {_dotted(os.path.relpath(file)): module for module, file in own.items()}
    if path := max((path for path in by_path if is_within(name, path)), key=len, default=None):
        name = name if path in own else by_path[path] + name.removeprefix(path)
    roots = local_roots() if spec.command else [Path.cwd(), *map(Path, sys.path)]
    roots = [*(script.parent for script in _scripts(spec)), *roots]
    if name.startswith("seedbed."):
        roots = [PACKAGE.parent]
    module = name
    while module:
        if found := find_module(module, roots):
            return _checked(name, module, found)
        module = module.rpartition(".")[0]
    defined = (x for module, file in own.items() for x in _defined(module, file) or [])
    fitting = [x for x in dict.fromkeys(defined) if x.endswith(f".{name}")]
    if len(fitting) > 1:
        raise SeedbedError(f"'{name}' could be any of {listed(fitting)}")
    # A command may have an interpreter of its own, whose libraries cannot be seen from here.
    if not fitting and not spec.command:
        raise SeedbedError(
            f"'{name}' does not start with a module's name. Give the whole path, as in "
            "seedbed.algorithms.ppo.PPO.iterate."
        )
    return fitting[0] if fitting else name


def _dotted(text: str) -> str:
    return re.sub(r"[/:]+", ".", re.sub(r"^\./|(/__init__)?\.py(?=:|$)", "", text))


def _scripts(spec: Spec) -> list[Path]:
    named = (Path(word) for word in spec.command or [] if word.endswith(".py"))
    return [script.absolute() for script in named if script.is_file()]


def _own_modules(spec: Spec) -> dict[str, Path]:
    """The user's Python files, by the names under which they will run."""
    own: dict[str, Path] = {}
    for script in _scripts(spec):
        own |= imported_by(script) | {script.stem: script}
    for key in spec.code_in_use:
        file = code_file(key)
        if file and file.suffix == ".py" and file.absolute() not in own.values():
            relative = _dotted(os.path.relpath(file)).removeprefix("src.")
            own[key.removeprefix(MODULE) if key.startswith(MODULE) else relative] = file.absolute()
    return own


def _defined(module: str, file: Path) -> list[str] | None:
    """None for a file that cannot be read here."""
    if file.suffix != ".py":
        return None
    try:
        code = compile(file.read_bytes(), file, "exec", dont_inherit=True)
    except SyntaxError:
        return None
    return list(function_names(code, module))


def _checked(name: str, module: str, file: Path) -> str:
    if name == module or (defined := _defined(module, file)) is None or name in defined:
        return name
    rest, *known = (x.removeprefix(f"{module}.") for x in [name, *defined])
    raise SeedbedError(
        f"{file} does not define '{rest}'. {suggest(rest, known)} "
        "An inherited or imported function goes by the place that defines it."
    )
