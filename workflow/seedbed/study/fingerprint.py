"""Fingerprints of a user's own files, and of all the user's modules that they import."""

import ast
import hashlib
import importlib.util
import json
import re
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from seedbed.errors import SeedbedError, listed
from seedbed.files import stamp, write_atomically
from seedbed.study import own_code
from seedbed.study.importing import allow_local_imports
from seedbed.study.named_files import named_files, texts_in
from seedbed.study.spec import RESULTS, digest_of
from seedbed.study.syntax import digest_of_syntax, parse

MODULE = "module:"
_OBJECT = re.compile(r"[A-Za-z_]\w*(\.\w+)*:\w+")
MAX_SOURCE_FILES = 5_000
CHANGED = "changed after this run was planned"
REMEMBERED = Path(".snakemake/seedbed/fingerprints")
REMEMBERED_FROM_BYTES = 10**7
"""A data set is too slow to read in every call and every job."""


def fingerprint_file(path: Path) -> str:
    if (tree := parse(path)) is not None:
        return digest_of_syntax(tree)
    if path.stat().st_size < REMEMBERED_FROM_BYTES:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    remembered = REMEMBERED / digest_of(stamp(path))
    if remembered.exists():
        return remembered.read_text()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    with suppress(OSError):
        write_atomically(remembered, digest)
    return digest


def find_module(name: str, roots: Iterable[str | Path]) -> Path | None:
    """The module's source file, found without importing anything."""
    search, origin = [str(Path(root).absolute()) for root in roots], None
    for part in name.split("."):
        found = PathFinder.find_spec(part, search)
        if found is None:
            return None
        search, origin = list(found.submodule_search_locations or []), found.origin
    return Path(origin) if origin else None


def _with_parents(name: str) -> Iterator[str]:
    parts = name.split(".")
    return (".".join(parts[:length]) for length in range(1, len(parts) + 1))


def _imported_names(path: Path, module: str = "") -> Iterator[str]:
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(parse(path) or ast.Module([], [])):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")
            base = parents[: len(parents) - node.level + 1] if node.level else []
            stem = [*base, node.module]
            yield from (".".join(filter(None, [*stem, alias.name])) for alias in node.names)


def _reachable(names: Iterable[str], roots: list[Path], only: str = "") -> dict[str, Path]:
    """The named modules and all they import, as far as these lie under `roots` or are editable."""
    found: dict[str, Path] = {}
    pending, tried = list(names), set()
    while pending:
        for name in _with_parents(pending.pop()):
            top = name.partition(".")[0]
            if name in tried or (top != only if only else top == "seedbed"):
                continue
            tried.add(name)
            if path := find_module(name, roots) or (not is_installed(name) and _module_file(name)):
                found[name] = path
                pending.extend(_imported_names(path, name))
    return found


def _module_file(name: str) -> Path | None:
    """Wherever Python would import it from, which for an editable install is not on `sys.path`."""
    try:
        top = importlib.util.find_spec(name.partition(".")[0])
    except ValueError:
        return None
    places = [] if top is None else list(top.submodule_search_locations or [top.origin or ""])
    return find_module(name, [Path(place).parent for place in places])


def is_installed(module: str) -> bool:
    """As a library or with Python, and not as editable."""
    path = _module_file(module)
    return path is None or is_library(path) or path.is_relative_to(sysconfig.get_path("stdlib"))


def is_library(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def editable_roots(environment: Path) -> Iterator[Path]:
    """Where another interpreter's editable installs lie."""
    for site in environment.glob("lib/python*/site-packages"):
        for package in metadata.distributions(path=[str(site)]):
            origin = json.loads(package.read_text("direct_url.json") or "{}")
            if origin.get("dir_info", {}).get("editable"):
                project = Path(unquote(urlparse(origin["url"]).path))
                yield from (project, project / "src")


def fingerprint_module(module: str) -> dict[str, str]:
    """A module of the user's, with its package's modules and the user's others that it imports."""
    path = _module_file(module)
    if path is None:
        return {}
    root = path.parents[module.count(".") + (path.stem == "__init__")]
    if is_installed(module):
        found = _reachable([module], [root], only=module.partition(".")[0])
    else:
        found = _reachable([module], [root, Path.cwd()])
    own = {MODULE + name: fingerprint_file(file) for name, file in found.items()}
    return own | fingerprint_edits(x for name in found for x in _imported_names(found[name], name))


def fingerprint_edits(modules: Iterable[str]) -> dict[str, str]:
    """Of the built-in code that these modules of Seedbed's run, what the user has edited."""
    if not (edited := own_code.edited_algorithms()):
        return {}
    found = _reachable(modules, [own_code.PACKAGE.parent], only="seedbed")
    return {MODULE + name: fingerprint_file(found[name]) for name in edited & found.keys()}


def fingerprint_settings(content: Any) -> dict[str, str]:
    """The files, and the user's modules as in `module:Class`, that params or kwargs name."""
    texts = list(texts_in(content))
    code = fingerprint_scripts(named_files(texts))
    for module in (text.partition(":")[0] for text in texts if _OBJECT.fullmatch(text)):
        allow_local_imports()
        if not (is_installed(module) or module.partition(".")[0] == "seedbed"):
            code |= fingerprint_module(module)
    return code


def fingerprint_function(name: str | None) -> dict[str, str]:
    """Of the module in `module:function`, which is not imported for it."""
    if not name:
        return {}
    allow_local_imports()
    if not (code := fingerprint_module(module := name.partition(":")[0])):
        raise SeedbedError(f"reads.uses: there is no module '{module}'")
    return code


def local_roots() -> list[Path]:
    return [Path.cwd(), Path.cwd() / "src"]


def imported_by(script: Path, roots: Iterable[Path] = ()) -> dict[str, Path]:
    """The user's modules that it imports, directly or not, by the names that it gives them."""
    return _reachable(_imported_names(script), [script.parent, *local_roots(), *roots])


def fingerprint_scripts(
    scripts: Iterable[Path], modules: Iterable[str] = (), roots: Sequence[Path] = ()
) -> dict[str, str]:
    """Files, and modules run with `-m`, with all of the user's modules that they import."""
    files = set(_reachable(modules, [*local_roots(), *roots]).values())
    for script in scripts:
        files |= {script, *imported_by(script, roots).values()}
    return {key_of(file): fingerprint_file(file) for file in files}


def key_of(path: Path) -> str:
    """In a spec's `code`: relative where that lets the study's folder move."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def matching_files(pattern: str, results: Path = RESULTS) -> list[Path]:
    """Of a file, a folder or a glob. A hidden file or folder counts only if it is named in full."""
    path = Path(pattern).expanduser()
    anchor = Path(path.anchor)
    matches = [path] if path.exists() else list(anchor.glob(str(path.relative_to(anchor))))
    shown = (x for x in matches if all(p in path.parts for p in x.parts if p.startswith(".")))
    return [file for match in shown for file in _files_in(match, results)]


def source_files(patterns: Iterable[str], results: Path) -> list[Path]:
    files: list[Path] = []
    for pattern in patterns:
        if not (found := matching_files(pattern, results)):
            raise SeedbedError(f"sources: no file matches '{pattern}' in {Path.cwd()}")
        files += found
    if len(files) > MAX_SOURCE_FILES:
        raise SeedbedError(f"sources: matches more than the limit of {MAX_SOURCE_FILES:,} files")
    return files


def _files_in(path: Path, results: Path) -> Iterator[Path]:
    is_result = any(path.absolute().is_relative_to(x.absolute()) for x in (RESULTS, results))
    if is_result or path.name == "__pycache__":
        return
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            if not child.name.startswith("."):
                yield from _files_in(child, results)


def code_file(name: str) -> Path | None:
    """The file behind a key of a spec's `code`."""
    return _module_file(name.removeprefix(MODULE)) if name.startswith(MODULE) else Path(name)


def changed_code(code: Mapping[str, str]) -> list[str]:
    changed = []
    for name, planned in code.items():
        path = code_file(name)
        if path is None or not path.is_file() or fingerprint_file(path) != planned:
            changed.append(name.removeprefix(MODULE))
    return changed


def refuse_changed_code(code: Mapping[str, str]) -> None:
    if changed := changed_code(code):
        raise SeedbedError(
            f"{listed(changed)} {CHANGED}, so its result would be filed "
            "under the wrong code. Start the workflow again to train with the code as it is now."
        )
