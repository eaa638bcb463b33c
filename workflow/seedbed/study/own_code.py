"""Seedbed's own training code, and whether it is as released or the user has edited it.

`released_code.json` has the digests of each module. `make reference` writes it.
"""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from seedbed.study.spec import digest_of
from seedbed.study.syntax import digest_of_syntax, parse

PACKAGE = Path(__file__).resolve().parents[1]
RELEASED = Path(__file__).with_name("released_code.json")
ALGORITHMS = (
    "algorithms/*",
    "baselines/*",
    "parts/*",
    "kernels/*",
    "training/batches",
    "training/distributions",
)
"""An edit to these counts as the user's code."""
TRAINING = (*ALGORITHMS, "training/**/*", "envs/*", "study/builtin", "study/settings")
"""All that can change a run's numbers while its spec stays the same."""
TWINS = ("_in_kernels", "_suits_kernels", "_compiled_loss", "_collect_compiled")
"""How the names of the methods end that hand a definition over to its compiled twin."""


class Digests(NamedTuple):
    text: str
    """While this is as released, the module need not be parsed."""
    code: str
    definition: str
    """Of the code without its `TWINS`."""


def _modules(patterns: tuple[str, ...]) -> dict[str, Path]:
    paths = sorted({path for pattern in patterns for path in PACKAGE.glob(f"{pattern}.py")})
    names = (".".join(["seedbed", *x.relative_to(PACKAGE).with_suffix("").parts]) for x in paths)
    return dict(zip(names, paths, strict=True))


def _digests(path: Path, known: Digests | None = None) -> Digests:
    text = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    if known and known.text == text:
        return known
    tree = parse(path) or ast.Module([], [])
    code = digest_of_syntax(tree)
    for kind in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        kind.body = [x for x in kind.body if not getattr(x, "name", "").endswith(TWINS)]
    return Digests(text, code, digest_of_syntax(tree))


@cache
def released() -> dict[str, Digests]:
    return {name: Digests(*x.split()) for name, x in json.loads(RELEASED.read_bytes()).items()}


@cache
def present() -> dict[str, Digests]:
    return {name: _digests(path, released().get(name)) for name, path in _modules(TRAINING).items()}


@cache
def edited_algorithms() -> set[str]:
    known = released().keys() & _modules(ALGORITHMS).keys()
    return {name for name in known if present()[name].code != released()[name].code}


def is_defined_as_released(module: str) -> bool:
    return module in released() and present()[module].definition == released()[module].definition


def training_fingerprint() -> str:
    return digest_of({name: digests.code for name, digests in present().items()})


def text_fingerprint(*folders: str) -> str:
    """For what is quick to make again, such as a report: any edit changes it."""
    paths = sorted(x for folder in folders for x in (PACKAGE / folder).rglob("*.*"))
    texts = (x.read_bytes() for x in paths if x.is_file() and "__pycache__" not in x.parts)
    return hashlib.sha256(b"".join(texts)).hexdigest()[:16]


if __name__ == "__main__":
    table = {name: " ".join(_digests(path)) for name, path in _modules(TRAINING).items()}
    RELEASED.write_text(json.dumps(table, indent=2) + "\n")
