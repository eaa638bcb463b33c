"""JSON, JSON Lines and NumPy arrays as tables. A cell may hold a list; `reshaping` unrolls it."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from seedbed.errors import SeedbedError
from seedbed.imports.tables.names import NAMES, NoValues, count_values, folded, value_names
from seedbed.imports.tables.sheet import Sheet
from seedbed.study.reads import Reads

MARL_RETURNS = ("return", "episode_return", "mean_episode_return")
"""The first of these that an evaluation has is its return."""
Keys = tuple[str, ...]

# As text, NaN stays distinct from a value that is absent.
_decode = json.JSONDecoder(parse_constant=str).decode


def from_json(path: Path, text: str, reads: Reads) -> Sheet:
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    try:
        content = _decode(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise SeedbedError(f"{path}, line {error.lineno}: is not JSON: {error.msg}") from None
        records = [_record(path, number, line) for number, line in lines.items()]
        return Sheet.of(path, _frame(records), unit="line", number_of=list(lines).__getitem__)
    match content:
        case {"columns": list(columns), "data": list(rows)}:
            return Sheet.of(path, pd.DataFrame(rows, columns=columns, dtype=object))
        case dict() if _is_by_column(content, reads):
            return Sheet.of(path, pd.DataFrame(content, dtype=object).reset_index(drop=True))
        case dict() if evaluations := list(_evaluations(content)):
            return Sheet.of(path, _frame(_as_rows(evaluations)), unit="evaluation")
        case dict():
            return _from_record(path, content, reads)
        case list() if all(isinstance(item, dict) for item in content):
            return Sheet.of(path, _frame(content), unit="record")
    return _from_array(path, np.array(content, object), reads)


def _evaluations(content: Any, keys: Keys = ()) -> Iterator[tuple[Keys, dict[str, Any]]]:
    """The layout of marl-eval, Mava and BenchMARL: suite, env, algorithm, run, evaluation."""
    if isinstance(content, dict) and len(keys) >= 4 and "step_count" in content:
        yield keys[:-1], content
    elif isinstance(content, dict):
        for key, inner in content.items():
            yield from _evaluations(inner, (*keys, key))


def _as_rows(evaluations: list[tuple[Keys, dict[str, Any]]]) -> list[dict[str, Any]]:
    envs = {keys[:-2] for keys, _ in evaluations}
    is_shared = len({keys[-1] for keys in envs}) < len(envs)
    rows, runs = [], list(dict.fromkeys(keys[-1] for keys, _ in evaluations))
    seeds = [re.fullmatch(r"(?:seed|run)?_?(\d+)", run) for run in runs]
    for (*env, algorithm, run), values in evaluations:
        seed = seeds[place := runs.index(run)]
        rows.append(
            {"env": "/".join(env) if is_shared else env[-1], "algorithm": algorithm}
            | {"seed": int(seed[1]) if seed and all(seeds) else place + 1}
            | {"step": values["step_count"], **values}
            | {"return": next((values[name] for name in MARL_RETURNS if name in values), None)}
        )
    return rows


def _from_record(path: Path, record: dict[str, Any], reads: Reads) -> Sheet:
    """With `repeats: runs`, a list of lists has a row per run, unless the steps say otherwise."""
    by_role = {folded(name): value for name, value in record.items()}
    values = next((by_role[x] for x in map(folded, value_names(reads)) if x in by_role), None)
    names = [reads.columns.step] if reads.columns.step else NAMES["step"]
    steps: Any = next((by_role[x] for x in map(folded, names) if x in by_role), [])
    records = [record]
    if reads.repeats == "runs" and _is_table(values):
        fits_rows = isinstance(steps, list) and not _is_table(steps) and len(steps) == len(values)
        if fits_rows and len(values[0]) == len(values) > 1:
            raise SeedbedError(
                f"{path} has as many runs as steps, so it is not known which axis is which. "
                "Load it with `reads.uses`."
            )
        if not fits_rows:
            own = {k for k, x in record.items() if _is_table(x) or folded(k) in NAMES["seed"]}
            rows = zip(*(record[name] for name in own), strict=True)
            records = [record | dict(zip(own, row, strict=True)) for row in rows]
    return Sheet.of(path, _frame(records), unit="record")


def _is_table(value: Any) -> TypeGuard[list[list[Any]]]:
    return isinstance(value, list) and bool(value) and all(isinstance(x, list) for x in value)


def _is_by_column(content: dict[str, Any], reads: Reads) -> bool:
    """As pandas writes a table by default: each column maps the numbers of its rows to cells."""
    are_columns = (isinstance(x, dict) and all(map(str.isdigit, x)) for x in content.values())
    return all(are_columns) and any(name in content for name in value_names(reads))


def _record(path: Path, number: int, line: str) -> dict[str, Any]:
    try:
        return {**_decode(line)}
    except (ValueError, TypeError):
        raise SeedbedError(f"{path}, line {number}: is not one JSON object") from None


def _frame(records: list[dict[str, Any]]) -> Any:
    return pd.DataFrame([dict(_flattened(record)) for record in records], dtype=object)


def _flattened(record: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}/")
        else:
            yield prefix + name, value


def from_numpy(path: Path, file: Any, reads: Reads) -> Sheet:
    """Never with pickled objects, since loading those can run any code."""
    content = np.load(file, allow_pickle=False)
    if isinstance(content, np.ndarray):
        return _from_array(path, _cells(content), reads)
    arrays = {name: _cells(array) for name, array in content.items()}
    (name, array), *others = arrays.items()
    if not others and (array.ndim > 1 or not count_values([name], reads)) and reads.file:
        return _from_array(path, array, reads, is_named=bool(count_values([name], reads)))
    return _from_record(path, {name: array.tolist() for name, array in arrays.items()}, reads)


def _cells(array: Any) -> Any:
    """An array has no empty cells, so its NaN is one that was logged."""
    return np.where(array != array, "nan", array.astype(object))


def _from_array(path: Path, array: Any, reads: Reads, is_named: bool = False) -> Sheet:
    if not reads.file:
        raise NoValues(f"{path} has no names in it; if it holds returns, set `reads.file`.")
    name = value_names(reads)[0]
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 1:
        return Sheet.of(path, pd.DataFrame({name: array}))
    if array.ndim == 2 and reads.repeats == "runs":
        return Sheet.of(path, pd.DataFrame({name: array.tolist()}))
    if array.ndim == 2 and (reads.columns.returns or reads.columns.score) and not is_named:
        return Sheet.of(path, pd.DataFrame(array))
    raise SeedbedError(
        f"{path} is an array of shape {array.shape}. Say what it holds: `reads: {{repeats: runs}}` "
        "for a row per run, `reads: {columns: {return: '{seed}'}}` for a column per run, "
        "`reads: {columns: {step: 0, return: 1}}` for those two columns, or `reads.uses`."
    )
