"""Field types that read values as people type them."""

import json
import math
import re
from collections import Counter
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from seedbed.errors import suggest

NUMBER = re.compile(r"[-+]?(\d[\d_]*(?<!_)\.?[\d_]*|\.\d[\d_]*)([eE][-+]?\d+)?")
MINUTES_PER = {"s": 1 / 60, "m": 1, "min": 1, "h": 60, "d": 24 * 60}


def parse_number(text: str) -> int | float:
    """`1e6` is the integer 1000000, since people write counts that way; `10.0` stays a float."""
    text = text.replace("_", "")
    if text.lstrip("+-").isdigit():
        return int(text)
    value = float(text)
    is_count = "e" in text.lower() and value.is_integer() and abs(value) < 2**53
    return int(value) if is_count else value


def canonical(value: Any) -> Any:
    """One spelling for equal values: 10.0 is 10."""
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(canonical(value), ensure_ascii=False)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    if isinstance(value, str):
        if not NUMBER.fullmatch(value.strip()):
            raise ValueError(f"expected a number such as 100_000, 1e5 or 0.5, not '{value}'")
        return parse_number(value.strip())
    return value


def _minutes(value: Any) -> Any:
    if not isinstance(value, str) or NUMBER.fullmatch(value.strip()):
        return _number(value)
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", value.strip()):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return (days * 24 + hours) * 60 + minutes + seconds / 60
    if unit := re.fullmatch(r"(\d+\.?\d*) *(s|m|min|h|d)", value.strip()):
        return float(unit[1]) * MINUTES_PER[unit[2]]
    raise ValueError(f"expected minutes, or a duration such as 30s, 2h or 12:00:00, not '{value}'")


def _text(value: Any) -> Any:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return str(value) if is_number else value


def _one_line(text: str) -> str:
    if not text.strip() or re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError("must be one line of text that is not empty")
    return text


def _plain(value: Any) -> Any:
    """Values passed on to a user's code are stored as strict JSON, so they must fit in it."""
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise ValueError("the keys of a mapping must be text; put them in quotes")
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("numbers must be finite")
    if value is not None and not isinstance(value, str | int | float):
        raise ValueError("expected a number, text, true, false, null, a list or a mapping")
    return value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def as_mapping(value: Any) -> Any:
    return {} if value is None else value


def named(given: Any) -> dict[Any, Any]:
    """A mapping, or a list of names and mappings as one."""
    if given is None or isinstance(given, dict):
        return given or {}
    entries = [
        pair
        for item in as_list(given)
        for pair in (item.items() if isinstance(item, dict) else [(str(item), None)])
    ]
    refuse_repeats([name for name, _ in entries])
    return dict(entries)


def merged(base: Any, override: Any) -> Any:
    """Mappings key by key; anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: merged(base.get(key), value) for key, value in override.items()}


def refuse_repeats(items: list[Any]) -> list[Any]:
    for item, times in Counter(map(str, items)).items():
        if times > 1:
            raise ValueError(f"'{item}' is listed {times} times")
    return items


Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
Integer = Annotated[int, BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(_number)]
Whole = Annotated[int, Field(ge=0, le=10**12), BeforeValidator(_number)]
Minutes = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_minutes)]
Text = Annotated[str, BeforeValidator(_text), AfterValidator(_one_line)]
Plain = Annotated[Any, AfterValidator(_plain)]
Params = Annotated[dict[str, Plain], BeforeValidator(as_mapping)]


class Section(BaseModel):
    """A mapping in the study file: unknown keys are refused, and `key:` alone means `key: {}`."""

    model_config = ConfigDict(extra="forbid", frozen=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if given is None:
            return {}
        if not isinstance(given, dict):
            return given
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in valid:
                raise ValueError(f"unknown key '{key}'. {suggest(key, valid)}")
        return given
