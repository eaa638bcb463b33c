"""The JSON Schema and the key-by-key reference, both made from the models.

`python -m seedbed.study.reference config` brings the files in config/ up to date.
"""

import ast
import inspect
import json
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from seedbed.errors import SeedbedError
from seedbed.files import write_atomically
from seedbed.study.builtin import BUILTIN, RANDOM, RandomSettings
from seedbed.study.env import Env, EnvVariant, Metric, ScoredBy, Wrapper
from seedbed.study.level import Level
from seedbed.study.model import AlgorithmEntry, Evaluation, Profile, StartFrom, Study
from seedbed.study.reads import Columns, Reads
from seedbed.study.report import NamedFigure, NamedTable, Report
from seedbed.study.resources import Resources
from seedbed.study.seeds import SequentialSeeds
from seedbed.study.spaces import AUTO
from seedbed.study.statistics import Statistics
from seedbed.study.suite import Suite
from seedbed.study.tuning import Distribution, Tuning
from seedbed.study.values import as_text

MARK = "<!-- What follows is generated from the models by `make reference`. -->\n"
SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": Study,
    "Levels: the study, `envs.*`, `algorithms.*` and `algorithms.*.envs.*`": Level,
    "`seeds`, as a mapping": SequentialSeeds,
    "`envs.*`": Env,
    "`envs.*.wrappers`": Wrapper,
    "`envs.*.metrics.*`": Metric,
    "`envs.*.evaluate_on.*`": EnvVariant,
    "`envs.*.scored_by`": ScoredBy,
    "`algorithms.*`": AlgorithmEntry,
    "`algorithms.*.start_from`": StartFrom,
    "`algorithms.*.reads`": Reads,
    "`algorithms.*.reads.columns`": Columns,
    "`algorithms.*.tune.*`": Distribution,
    "`tuning`": Tuning,
    "`resources`": Resources,
    "`evaluation`": Evaluation,
    "`statistics`": Statistics,
    "`report`": Report,
    "`report.figures.*`": NamedFigure,
    "`report.tables.*`": NamedTable,
    "`profile`": Profile,
    "A suite file": Suite,
}
SHORT_FORMS = {"Reads": ["string"], "Wrapper": ["string"], "Distribution": ["array"]}


@cache
def _docstrings(section: type) -> dict[str, str]:
    """Of its own fields. Pydantic can read them too, but would do so at the start of every job."""
    (definition,) = ast.parse(inspect.getsource(section)).body
    return {
        ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(text.value))
        for field, text in pairwise(ast.iter_child_nodes(definition))
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def _description(section: type[BaseModel], name: str) -> str | None:
    owner = next(x for x in section.__mro__ if name in inspect.get_annotations(x))
    return _docstrings(owner).get(name)


def _described(schema: dict[str, Any]) -> dict[str, Any]:
    for section in (x for x in SECTIONS.values() if x is not Suite):
        keys = schema["$defs"].get(section.__name__, schema)["properties"]
        for name, field in section.model_fields.items():
            if text := _description(section, name):
                key = field.alias or name
                keys[key] = dict(sorted((keys[key] | {"description": text}).items()))
    return schema


def schema_json() -> str:
    schema = _with_short_forms(_described(Study.model_json_schema()))
    schema["patternProperties"] = {"^x-": {}}
    for name in ("envs", "algorithms"):
        entry = schema["properties"][name]
        mapping = {key: entry.pop(key) for key in ("type", "additionalProperties")}
        entry["anyOf"] = [mapping, {"type": ["array", "string"]}]
    del schema["$defs"]["Metric"]["required"]
    for name, definition in schema["$defs"].items():
        definition["type"] = ["object", "null", *SHORT_FORMS.get(name, [])]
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
            lines.append(f"| `{field.alias or name}` | {default} | {_description(section, name)} |")
    return "\n".join(lines)


def key_reference() -> str:
    parts = []
    for title, section in SECTIONS.items():
        inherits = issubclass(section, Level) and section is not Level
        parts += [f"## {title}", _table(section, set(Level.model_fields if inherits else ()))]
    for name, settings in (BUILTIN | {RANDOM: RandomSettings}).items():
        parts += [f"## `params` of `{name}`", (settings.__doc__ or "").strip().splitlines()[0]]
        parts.append(_table(settings, set()))
        if name in AUTO:
            lines = (f"- `{key}`: {values}" for key, values in AUTO[name].items())
            parts += ["`tune: auto` searches:", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def write_study(path: Path) -> None:
    """`seedbed init`: a study to start from, with the schema and the reference beside it."""
    try:
        starter = Path(__file__).with_name("starter.yaml").read_bytes()
        write_atomically(path, starter, overwrite=False)
    except FileExistsError:
        raise SeedbedError(f"{path} already exists; it is left as it is") from None
    write_atomically(path.with_name("study.schema.json"), schema_json())
    write_atomically(path.with_name("keys.md"), f"# Study keys\n\n{key_reference()}")


def updated_readme(text: str) -> str:
    return f"{text.partition(MARK)[0]}{MARK}\n{key_reference()}"


if __name__ == "__main__":
    readme = Path(sys.argv[1], "README.md")
    readme.write_text(updated_readme(readme.read_text()))
    readme.with_name("study.schema.json").write_text(schema_json())
