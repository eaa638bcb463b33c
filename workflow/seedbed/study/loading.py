"""From YAML text and overrides to a validated study, with errors that name the key."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from seedbed.errors import SeedbedError, suggest
from seedbed.study.model import Study
from seedbed.study.suite import Suite, shipped_suites
from seedbed.study.values import NUMBER, merged, parse_number

Model = TypeVar("Model", bound=BaseModel)


class _Constructor(SafeConstructor):
    def construct_float(self, node: Any) -> Any:
        if NUMBER.fullmatch(node.value):
            return parse_number(node.value)
        return self.construct_yaml_float(node)

    def flatten_mapping(self, node: Any) -> Any:
        # The library's own check skips mappings that also have a merge key.
        if not hasattr(node, "merge") or node.merge is None:
            seen = set()
            for key, _ in node.value:
                if isinstance(key.value, str) and key.value in seen:
                    problem = f"the key '{key.value}' is given twice"
                    raise DuplicateKeyError(None, None, problem, key.start_mark)
                seen.add(str(key.value))
        return super().flatten_mapping(node)


_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.construct_float)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


def parse_yaml(text: str, origin: object) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        refuse_runaway(text, origin)
        return yaml.load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise SeedbedError(f"{origin}, line {line}: {error.problem}") from None
    except (YAMLError, ValueError) as error:
        raise SeedbedError(f"{origin}: {error}") from None


def as_yaml(content: Any) -> str:
    text, yaml = io.StringIO(), YAML()
    yaml.default_flow_style, yaml.width = None, 100
    yaml.dump(content, text)
    return text.getvalue()


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SeedbedError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise SeedbedError(f"cannot read {path}: {error.strerror}") from None


def parse_study_file(path: Path, keys: str = "'envs' and 'algorithms'") -> dict[Any, Any]:
    if not isinstance(content := parse_yaml(read_text(path), path), dict):
        raise SeedbedError(f"{path}: expected keys such as {keys}")
    return content


def load_study(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Study:
    """Later files override earlier ones key by key, and `overrides` override them all."""
    content: dict[Any, Any] = {}
    for path in files:
        content = merged(content, parse_study_file(path))
    content = merged(content, dict(overrides or {}))
    if files:
        content.setdefault("name", files[0].stem)
    if isinstance(name := content.get("suite"), str):
        suite = load_suite(name)
        try:
            content = suite.beneath(content)
        except ValueError as error:
            raise SeedbedError(str(error)) from None
    return validated(Study, _without_anchors(content))


def _without_anchors(content: dict[Any, Any]) -> dict[Any, Any]:
    """Keys that begin with `x-` are a place for YAML anchors, which nothing else reads."""
    return {key: value for key, value in content.items() if not str(key).startswith("x-")}


def load_suite(name: str) -> Suite:
    """A shipped one by its name, or else a file."""
    path = shipped_suites().get(name, Path(name).expanduser())
    if not path.is_file():
        hint = suggest(name, shipped_suites())
        raise SeedbedError(f"suite: '{name}' is neither a shipped suite nor a file. {hint}")
    content = parse_study_file(path, "'title', 'steps' and 'envs'")
    return validated(Suite, _without_anchors(content), name)


def validated(model: type[Model], content: Any, where: str = "") -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            problems.setdefault(_key_path(where, problem["loc"]), _reason(problem))
        lines = [f"{key}: {reason}" if key else reason for key, reason in problems.items()]
        raise SeedbedError("\n".join(lines[:10])) from None


def _key_path(where: str, location: Sequence[int | str]) -> str:
    # Pydantic also lists the branches of a union, such as "literal['auto']".
    branches = ("function-", "literal[", "list[", "constrained-", "[")
    keys = [str(part) for part in location if part != "str" and not str(part).startswith(branches)]
    return ".".join(filter(None, [where, *keys]))


def _reason(problem: Any) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "missing":
        return "is missing"
    if problem["type"] in ("model_type", "dict_type"):
        return f"expected a mapping of keys to values, not {problem['input']!r:.60}"
    return f"{problem['msg'].replace('Input should', 'should')}, not {problem['input']!r:.60}"


def parse_overrides(settings: Sequence[str]) -> dict[str, Any]:
    """From `KEY=VALUE` as after `--config`."""
    overrides: dict[str, Any] = {}
    for setting in settings:
        key, has_value, value = setting.partition("=")
        if not has_value:
            raise SeedbedError(f"expected KEY=VALUE after --config, not '{setting}'")
        overrides = merged(overrides, {key: parse_yaml(value, f"--config {key}")})
    return overrides


MAX_VALUES = 1_000_000
MAX_DEPTH = 100


def refuse_runaway(text: str, origin: object) -> None:
    """It measures the text as if every alias were written out, but builds nothing."""
    values = 0
    # For each list or mapping that is open: its anchor, the values before it, its deepest level.
    unclosed: list[tuple[str | None, int, int]] = []
    anchored: dict[str | None, tuple[int, int]] = {}
    for event in YAML(typ="safe", pure=True).parse(text):
        size, height = 0, 0
        if isinstance(event, events.CollectionStartEvent):
            unclosed.append((event.anchor, values, 0))
            # An alias within its own anchor never ends.
            anchored[event.anchor], size = (MAX_VALUES, 0), 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before, deepest = unclosed.pop()
            height = deepest - len(unclosed)
            anchored[anchor] = values - before, height
        elif isinstance(event, events.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
        elif isinstance(event, events.ScalarEvent):
            anchored[event.anchor], size = (1, 0), 1
        values, depth = values + size, len(unclosed) + height
        if values > MAX_VALUES:
            raise SeedbedError(f"{origin}: expands past the limit of {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise SeedbedError(f"{origin}: is nested past the limit of {MAX_DEPTH} levels")
        if unclosed:
            unclosed[-1] = (*unclosed[-1][:2], max(unclosed[-1][2], depth))
