"""`{env}`, `{seed}` and wildcards, in a path, a tag or the name of a column."""

import re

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
