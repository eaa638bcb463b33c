"""JSON, JSON Lines and NumPy arrays as tables. A cell may hold a list; `reshaping` unrolls it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seedbed.errors import SeedbedError
from seedbed.imports.tables.names import NoValues, value_names
from seedbed.imports.tables.sheet import Sheet
from seedbed.study.reads import Reads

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
        case dict():
            return Sheet.of(path, _frame([content]), unit="record")
        case list() if all(isinstance(item, dict) for item in content):
            return Sheet.of(path, _frame(content), unit="record")
    return _from_array(path, np.array(content, object), reads)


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
    record = {name: _cells(array).tolist() for name, array in content.items()}
    return Sheet.of(path, _frame([record]), unit="record")


def _cells(array: Any) -> Any:
    """An array has no empty cells, so its NaN is one that was logged."""
    return np.where(array != array, "nan", array.astype(object))


def _from_array(path: Path, array: Any, reads: Reads) -> Sheet:
    if not reads.file:
        raise NoValues(f"{path} has no names in it; if it holds returns, set `reads.file`.")
    name = value_names(reads)[0]
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 1:
        return Sheet.of(path, pd.DataFrame({name: array}))
    if array.ndim == 2 and reads.repeats == "runs":
        return Sheet.of(path, pd.DataFrame({name: array.tolist()}))
    if array.ndim == 2 and (reads.columns.returns or reads.columns.score):
        return Sheet.of(path, pd.DataFrame(array))
    raise SeedbedError(
        f"{path} is an array of shape {array.shape}. Say what it holds: `reads: {{repeats: runs}}` "
        "for a row per run, `reads: {columns: {return: '{seed}'}}` for a column per run, "
        "`reads: {columns: {step: 0, return: 1}}` for those two columns, or `reads.uses`."
    )
