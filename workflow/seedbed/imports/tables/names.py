"""What a table's columns may be called, and the YAML to suggest where their names do not do."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from seedbed.errors import SeedbedError, listed
from seedbed.imports.paths import FIELDS, expression
from seedbed.study.reads import Reads

NAMES = {
    "env": ["env", "env_id", "environment", "game", "task"],
    "seed": ["seed", "run", "trial"],
    "step": ["step", "steps", "timestep", "timesteps", "global_step"],
    "returns": ["return"],
    "score": ["score"],
}
KNOWN = {name for group in NAMES.values() for name in group}
STATUS = ("status", "state")
ONE_PER_TABLE = ("algorithm", "algo", "agent", "method", "metric")
SUMMARIES = {"total", "sum", "mean", "average", "median", "iqm", "overall", "all", "std"}
SUMMARIES |= {"avg", "min", "max", "sd", "sem", "stderr"}
INDEX = "Unnamed: 0"
"""What pandas calls a first column without a name, which is how it writes its index."""
_OF_A_SEED = re.compile(r"(.*?(?:seed|run|trial)[\s_=-]?)\d+(.*)", re.IGNORECASE)


class NoValues(SeedbedError):
    """The file is sound, but nothing in it is named as returns or scores."""


def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().strip('"').lstrip("#").strip().casefold())


def value_names(reads: Reads) -> list[str]:
    named = [name for name in (reads.columns.returns, reads.columns.score) if name]
    return named or NAMES["returns"] + NAMES["score"]


def text_names(reads: Reads) -> frozenset[str]:
    """Of the columns in which 007 and 3.10 are not numbers."""
    envs = [reads.columns.env] if reads.columns.env else NAMES["env"]
    return frozenset(map(folded, [*envs, *reads.where, *ONE_PER_TABLE, *STATUS, "measure"]))


def fitting(pattern: str, header: Sequence[str]) -> dict[int, dict[str, str]]:
    """The columns that a name with placeholders stands for, and each one's env and seed."""
    if not FIELDS.search(pattern):
        return {}
    found = enumerate(map(expression(pattern, ".").fullmatch, header))
    return {column: match.groupdict() for column, match in found if match and match[0]}


def count_values(cells: Sequence[str], reads: Reads) -> int:
    """How many of these cells name a column of returns or scores."""
    names = value_names(reads)
    plain = set(map(folded, names)).intersection(map(folded, cells))
    return len(plain) or sum(len(fitting(name, cells)) for name in names)


def pattern_of_seeds(header: Sequence[str]) -> str | None:
    """For columns such as `seed_1` and `seed_2`, if there are several."""
    endings = defaultdict(list)
    for match in filter(None, map(_OF_A_SEED.fullmatch, header)):
        endings[match[1]].append(match[2])
    for start, ends in endings.items():
        if len(ends) > 1:
            return f"{start}{{seed}}{ends[0] if len(set(ends)) == 1 else '*'}"
    return None


def no_values(path: Path, header: Sequence[str], reads: Reads) -> NoValues:
    names = value_names(reads)
    if seeds := pattern_of_seeds(header):
        remedy = f"For its column per seed, set `reads: {{columns: {{return: '{seeds}'}}}}`."
    else:
        remedy = (
            "Name yours under `reads.columns`, as in `{return: NAME}` for curves, `{score: NAME}` "
            "for final scores, or `{score: '{env}'}` for a column per env."
        )
    columns = [name[:80] for name in header if name]
    columns.sort(key=lambda name: not re.search("ret|rew|score", name, re.IGNORECASE))
    held = f"Its columns: {listed(columns, 25)}." if columns else "It is empty."
    return NoValues(f"{path} has no column {' or '.join(map(repr, names))}. {remedy} {held}")
