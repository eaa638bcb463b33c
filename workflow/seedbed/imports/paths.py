"""Patterns with `{env}`, `{seed}` and wildcards, and the files that they match."""

import glob
import re
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.study.fingerprint import code_file, fingerprint_function
from seedbed.study.grid import Import
from seedbed.study.reads import Columns, Reads

FIELDS = re.compile(r"(\{env\}|\{seed\}|\*|\?)")


def expression(pattern: str, any_character: str = "[^/]") -> re.Pattern[str]:
    star = f"{any_character}*"
    fields = {"{env}": "(?P<env>.+?)", "{seed}": "(?P<seed>[0-9]+)", "*": star, "?": any_character}
    text = ""
    for part in FIELDS.split(pattern):
        text += fields.get(part) or re.escape(part)
        if part in ("{env}", "{seed}"):
            fields[part] = f"(?P={part[1:-1]})"
    # A star before the seed must leave it all its digits.
    return re.compile(text.replace(f"{star}(?P<seed>", f"{star}?(?P<seed>"))


def filled(text: str, env: str | None, seed: int | str | None) -> str:
    known = {"{env}": env, "{seed}": seed}
    return FIELDS.sub(lambda x: x[0] if known.get(x[0]) is None else str(known[x[0]]), text)


def for_run(reads: Reads, env: str | None, seed: int | None) -> Reads:
    """With what is known of a run before its files are read."""

    def fill(section: Reads | Columns, keys: list[str]) -> dict[str, object]:
        return {key: filled(text, env, seed) for key in keys if (text := getattr(section, key))}

    changes = fill(reads, ["tag", "file"])
    changes["columns"] = reads.columns.model_copy(
        update=fill(reads.columns, ["step", "returns", "score"])
    )
    if seed is not None:
        changes["repeats"] = "attempts"
    return reads.model_copy(update=changes)


MAX_WHOLE = 2**53 - 1
"""Larger whole numbers would be rounded, and two seeds could become one."""
_WITH_NAMESPACE = re.compile(r"(?!.*-v\d.*/)[^/]+/[^/]+-v\d+")


def files_under(path: Path) -> list[Path]:
    """Without what is hidden in it, such as .git, an editor's backups or macOS's ._ files."""
    shown = (x for x in path.rglob("*") if not any(p[0] == "." for p in x.relative_to(path).parts))
    return [path] if path.is_file() else sorted(filter(Path.is_file, shown))


def imported_files(source: Import) -> list[Path]:
    """All that it names, and those of the user's function that reads them."""
    files = [file for path, _, _ in matches(source) for file in files_under(path)]
    return [*files, *filter(None, map(code_file, fingerprint_function(source.reads.uses)))]


def matches(source: Import) -> list[tuple[Path, str | None, int | None]]:
    """Each path that the source names, with the env and seed in its name."""
    if source.is_published:
        return []
    path = Path(source.source).expanduser()
    if path.exists():
        return [(path, None, None)]
    pattern = str(path)
    # An id such as ALE/Pong-v5 makes a folder of its own.
    envs = ["*", "*/*-v[0-9]*", *(glob.escape(env) for env in source.steps if "/" in env)]
    hits = {hit for env in envs for hit in glob.glob(_wildcard(pattern, env))}  # noqa: PTH207
    found = []
    for match in filter(None, map(expression(pattern).fullmatch, sorted(hits, key=_natural_order))):
        env = match.groupdict().get("env")
        if env and "/" in env and env not in source.steps and not _WITH_NAMESPACE.fullmatch(env):
            continue
        seed = int(match["seed"]) if "{seed}" in pattern else None
        if seed and seed > MAX_WHOLE:
            raise SeedbedError(f"the seed of {match[0]} is above the limit of {MAX_WHOLE:,}")
        found.append((Path(match[0]), env, seed))
    if not found:
        raise SeedbedError(f"nothing matches '{source.source}' in {Path.cwd()}")
    holders = {parent for path, _, _ in found for parent in path.parents}
    return [match for match in found if match[0] not in holders]


def _wildcard(pattern: str, env: str) -> str:
    fields = {"{env}": env, "{seed}": "*", "*": "*", "?": "?"}
    return "".join(fields.get(part) or glob.escape(part) for part in FIELDS.split(pattern))


def _natural_order(path: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path)]
