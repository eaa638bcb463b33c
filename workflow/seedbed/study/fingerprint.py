"""Fingerprints of a user's own code, blind to comments and formatting."""

import ast
import hashlib
import importlib.util
import warnings
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, listed
from seedbed.study.importing import allow_local_imports
from seedbed.study.spec import RESULTS

MODULE = "module:"
MAX_SOURCE_FILES = 5_000


def fingerprint_file(path: Path) -> str:
    tree = _parse(path)
    if tree is not None:
        reads_docstrings = "__doc__" in ast.dump(tree)
        return hashlib.sha256(ascii(_outline(tree, reads_docstrings)).encode()).hexdigest()[:16]
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _parse(path: Path) -> ast.Module | None:
    """None for other files, and for Python that only the script's own interpreter can parse."""
    if path.suffix != ".py":
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return None


def _outline(node: Any, keep_docstrings: bool) -> Any:
    """The syntax tree without what varies between Python versions: empty fields and strings."""
    if isinstance(node, list):
        items = [item for item in node if keep_docstrings or not _is_bare_string(item)]
        return [_outline(item, keep_docstrings) for item in items]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    return [type(node).__name__] + [
        [name, _outline(value, keep_docstrings)]
        for name, value in sorted(fields.items())
        if value is not None and value != []
    ]


def _is_bare_string(node: Any) -> bool:
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )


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


def _imported_names(path: Path, package: str) -> Iterator[str]:
    for node in ast.walk(_parse(path) or ast.Module([], [])):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")
            base = parents[: len(parents) - node.level + 1] if node.level else []
            stem = [*base, node.module]
            yield from (".".join(filter(None, [*stem, alias.name])) for alias in node.names)


def _reachable(names: Iterable[str], roots: list[Path], only: str = "") -> dict[str, Path]:
    """The named modules and all they import, as far as these lie under `roots`."""
    found: dict[str, Path] = {}
    pending, tried = list(names), set()
    while pending:
        for name in _with_parents(pending.pop()):
            top = name.partition(".")[0]
            if name in tried or top == "seedbed" or (only and top != only):
                continue
            tried.add(name)
            if path := find_module(name, roots):
                found[name] = path
                package = name if path.stem == "__init__" else name.rpartition(".")[0]
                pending.extend(_imported_names(path, package))
    return found


def _module_file(name: str) -> Path | None:
    """Wherever Python would import it from, which for an editable install is not on `sys.path`."""
    top = importlib.util.find_spec(name.partition(".")[0])
    places = [] if top is None else list(top.submodule_search_locations or [top.origin or ""])
    return find_module(name, [Path(place).parent for place in places])


def is_installed(module: str) -> bool:
    path = _module_file(module)
    return path is None or bool({"site-packages", "dist-packages"} & set(path.parts))


def fingerprint_module(module: str) -> dict[str, str]:
    """A module of the user's, with its package's modules and the local ones that it imports."""
    path = _module_file(module)
    if path is None:
        return {}
    root = path.parents[module.count(".") + (path.stem == "__init__")]
    if is_installed(module):
        found = _reachable([module], [root], only=module.partition(".")[0])
    else:
        found = _reachable([module], [root, Path.cwd()])
    return {MODULE + name: fingerprint_file(file) for name, file in found.items()}


def fingerprint_function(name: str | None) -> dict[str, str]:
    """Of the module in `module:function`, which is not imported for it."""
    if not name:
        return {}
    allow_local_imports()
    if not (code := fingerprint_module(module := name.partition(":")[0])):
        raise SeedbedError(f"reads.uses: there is no module '{module}'")
    return code


def local_roots() -> list[Path]:
    """An editable install in a command's own environment cannot be seen, but is usually in src."""
    return [Path.cwd(), Path.cwd() / "src"]


def imported_by(script: Path) -> dict[str, Path]:
    """The local modules that it imports, directly or not, by the names that it gives them."""
    return _reachable(_imported_names(script, ""), [script.parent, *local_roots()])


def fingerprint_scripts(scripts: Iterable[Path], modules: Iterable[str] = ()) -> dict[str, str]:
    """Files, and modules run with `-m`, with all the local modules that they import."""
    files = set(_reachable(modules, local_roots()).values())
    for script in scripts:
        files |= {script, *imported_by(script).values()}
    return {_portable(file): fingerprint_file(file) for file in files}


def _portable(path: Path) -> str:
    """Relative where that lets the study's folder move."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def source_files(patterns: Iterable[str], results: Path) -> list[Path]:
    files: list[Path] = []
    for pattern in patterns:
        path = Path(pattern).expanduser()
        anchor = Path(path.anchor)
        matches = [path] if path.exists() else list(anchor.glob(str(path.relative_to(anchor))))
        found = [file for match in matches for file in _files_in(match, results)]
        if not found:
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
            f"{listed(changed)} changed after this run was planned, so its result would be filed "
            "under the wrong code. Start the workflow again to train with the code as it is now."
        )


def fingerprint_own(*parts: str) -> str:
    """Seedbed's own source, by file or folder."""
    digest = hashlib.sha256()
    for part in parts:
        for path in sorted(_files_in(Path(__file__).parents[1] / part, RESULTS)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
