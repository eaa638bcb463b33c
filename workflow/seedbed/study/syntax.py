"""A digest of what Python code does, blind to comments, formatting and the version of Python."""

import ast
import hashlib
import warnings
from pathlib import Path
from typing import Any


def digest_of_syntax(tree: ast.Module) -> str:
    reads_docstrings = "__doc__" in ast.dump(tree)
    return hashlib.sha256(ascii(_outline(tree, reads_docstrings)).encode()).hexdigest()[:16]


def parse(path: Path) -> ast.Module | None:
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
