"""The JSON Schema and the key-by-key reference, both made from the models.

`python -m seedbed.study.reference config` brings the files in config/ up to date.
"""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from seedbed.study import model
from seedbed.study.builtin import BUILTIN, RANDOM, RandomSettings
from seedbed.study.commands import as_text

MARK = "<!-- What follows is generated from the models by `make reference`. -->\n"
SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": model.Study,
    "Levels: the study, `envs.*`, `algorithms.*` and `algorithms.*.envs.*`": model.Level,
    "`envs.*`": model.Env,
    "`envs.*.wrappers`": model.Wrapper,
    "`envs.*.metrics.*`": model.Metric,
    "`envs.*.evaluate_on.*`": model.EnvVariant,
    "`envs.*.scored_by`": model.ScoredBy,
    "`algorithms.*`": model.AlgorithmEntry,
    "`algorithms.*.reads`": model.Reads,
    "`algorithms.*.reads.columns`": model.Columns,
    "`resources`": model.Resources,
    "`evaluation`": model.Evaluation,
    "`statistics`": model.Statistics,
    "`report`": model.Report,
    "`profile`": model.Profile,
}


def schema_json() -> str:
    schema = _with_short_forms(model.Study.model_json_schema())
    schema["patternProperties"] = {"^x-": {}}
    for name in ("envs", "algorithms"):
        entry = schema["properties"][name]
        mapping = {key: entry.pop(key) for key in ("type", "additionalProperties")}
        entry["anyOf"] = [mapping, {"type": ["array", "string"]}]
    del schema["$defs"]["Metric"]["required"]
    for name, definition in schema["$defs"].items():
        definition["type"] = ["object", "null", *(["string"] * (name in ("Reads", "Wrapper")))]
    return json.dumps(schema, indent=1) + "\n"


def _with_short_forms(node: Any) -> Any:
    """An editor may see `1e6` or `2h` as text, which the models read as numbers."""
    if isinstance(node, list):
        return [_with_short_forms(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _with_short_forms(value) for key, value in node.items()}
    if node.get("type") in ("integer", "number"):
        node |= {"type": [node["type"], "string"], "pattern": r"^[-+.]?\d"}
    return node


def _table(section: type[BaseModel], leave_out: set[str]) -> str:
    others = {kind: getattr(section, f"{kind}_defaults", {}) for kind in ("continuous", "image")}
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for name, field in section.model_fields.items():
        if name not in leave_out:
            is_plain = isinstance(field.default, bool | int | float | str | list)
            default = f"`{as_text(field.default)}`" if is_plain and field.default != [] else ""
            for kind, defaults in others.items():
                if name in defaults:
                    default += f"; {kind}: `{as_text(defaults[name])}`"
            lines.append(f"| `{field.alias or name}` | {default} | {field.description} |")
    return "\n".join(lines)


def key_reference() -> str:
    parts = []
    for title, section in SECTIONS.items():
        inherits = issubclass(section, model.Level) and section is not model.Level
        parts += [f"## {title}", _table(section, set(model.Level.model_fields if inherits else ()))]
    for name, settings in (BUILTIN | {RANDOM: RandomSettings}).items():
        parts += [f"## `params` of `{name}`", (settings.__doc__ or "").strip().splitlines()[0]]
        parts.append(_table(settings, set()))
    return "\n\n".join(parts) + "\n"


def updated_readme(text: str) -> str:
    return f"{text.partition(MARK)[0]}{MARK}\n{key_reference()}"


if __name__ == "__main__":
    readme = Path(sys.argv[1], "README.md")
    readme.write_text(updated_readme(readme.read_text()))
    readme.with_name("study.schema.json").write_text(schema_json())
