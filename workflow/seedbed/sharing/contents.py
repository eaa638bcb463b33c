"""What an export needs besides the runs: the study's text, its code and data, and versions."""

import os
import platform
import re
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.imports.paths import files_under, matches
from seedbed.runs.provenance import installed_version
from seedbed.sharing.anonymity import without_local_part
from seedbed.sharing.relocating import texts_in
from seedbed.study.command_templates import split_command
from seedbed.study.fingerprint import (
    MODULE,
    code_file,
    fingerprint_function,
    is_installed,
    matching_files,
)
from seedbed.study.grid import Grid
from seedbed.study.model import Study
from seedbed.study.named_files import is_file
from seedbed.study.spec import OWN_MODULE
from seedbed.version import __version__


def study_content(study: Study) -> dict[str, Any]:
    """The keys that were given, with each command as a list of its arguments."""
    content = study.model_dump(mode="json", exclude_unset=True)
    for entry in content["algorithms"].values():
        if entry.get("command"):
            entry["command"] = split_command(entry["command"])
    return content


def code_names(grid: Grid) -> set[str]:
    """The keys of all its fingerprints."""
    names: set[str] = set()
    for cell in [*grid.cells, *grid.trial_cells]:
        if cell.spec:
            names.update(cell.spec.code_in_use, cell.spec.reads_code)
            names.update(name for each in cell.evaluations for name in each.spec.code)
    for variant in grid.variants:
        if variant.imports:
            names.update(fingerprint_function(variant.imports.reads.uses))
    return names


def modules(names: Iterable[str]) -> dict[Path, Path]:
    """The user's own, by the places from which Python will import them in the archive."""
    found = {}
    for name in (name for name in names if name.startswith(MODULE)):
        module, file = name.removeprefix(MODULE), code_file(name)
        if file and not is_installed(module) and not name.startswith(OWN_MODULE):
            parts = module.split(".")
            found[Path(*(parts if file.stem == "__init__" else parts[:-1]), file.name)] = file
    return found


def data_files(grid: Grid) -> list[Path]:
    """What it imports, and the files that its envs' and its report's settings name."""
    sources = (variant.imports for variant in grid.variants if variant.imports)
    files = [file for x in sources for path, _, _ in matches(x) for file in files_under(path)]
    study = grid.study.model_dump(mode="json")
    wrappers = [entry["wrappers"] for entry in study["algorithms"].values()]
    named = map(
        os.path.expanduser, texts_in([study["envs"], study["report"], study["suite"], wrappers])
    )
    return files + list(filter(is_file, map(Path, named)))


def included(patterns: Iterable[str]) -> list[Path]:
    files = []
    for pattern in patterns:
        if not (found := matching_files(pattern)):
            raise SeedbedError(f"--include: no file matches '{pattern}' in {Path.cwd()}")
        files += found
    return files


def requirements(trained_with: Mapping[str, set[str]], names: Iterable[str]) -> str:
    """Versions alone: `pip freeze` would also give paths and repositories."""
    needed = [x for x in metadata.requires("seedbed") or [] if "extra ==" not in x]
    packages = {re.split(r"[^\w.-]", requirement)[0] for requirement in needed}
    tops = {x.removeprefix(MODULE).partition(".")[0] for x in names if x.startswith(MODULE)}
    if installed := list(filter(is_installed, tops)):
        providers = metadata.packages_distributions()
        packages.update(package for top in installed for package in providers.get(top, []))
    lines = [
        f"# Exported with Seedbed {__version__} on Python {platform.python_version()}.",
        "# Where the runs recorded a package's version, this is that version.",
    ]
    for package in sorted(packages | trained_with.keys(), key=str.casefold):
        known = trained_with.get(package) or filter(None, [installed_version(package)])
        if versions := sorted(set(map(without_local_part, known))):
            others = f"  # some runs: {', '.join(versions[:-1])}" if versions[:-1] else ""
            lines.append(f"{package}=={versions[-1]}{others}")
    return "\n".join(lines) + "\n"
