"""The single-file agents in `seedbed/baselines/`, as far as they are known without torch."""

import ast
from functools import cache
from pathlib import Path
from typing import Any, cast

from seedbed.study.own_code import PACKAGE
from seedbed.study.settings import Settings

BASELINES = {
    name: f"seedbed.baselines.{name}:Method" for name in ("ppo", "dqn", "sac", "pqn", "simba")
}
SHORT_NAMES = {name: BASELINES[name] for name in ("pqn", "simba")}
"""The other names belong to the packed built-ins."""


def file_of(uses: str) -> Path:
    return PACKAGE.parent.joinpath(*uses.partition(":")[0].split(".")).with_suffix(".py")


@cache
def settings_of(uses: str) -> type[Settings]:
    """Runs the file down to its `Options`, without torch, which takes seconds to import."""
    path = file_of(uses)
    names: dict[str, Any] = {"__name__": __name__}
    for statement in ast.parse(path.read_bytes()).body:
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        if not (is_import and "torch" in ast.unparse(statement)):
            exec(compile(ast.Module([statement], []), path, "exec"), names)
        if "Options" in names:
            break
    return cast(type[Settings], names["Options"])
