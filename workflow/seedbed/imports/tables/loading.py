"""A file as a `Sheet`, by its extension or through the user's own function."""

import lzma
import warnings
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from seedbed.errors import SeedbedError, described, listed
from seedbed.imports.tables import delimited, nested
from seedbed.imports.tables.kinds import MAX_MB, OPENERS, suffix_of
from seedbed.imports.tables.names import count_values, no_values
from seedbed.imports.tables.sheet import Sheet
from seedbed.study.importing import load_object
from seedbed.study.reads import Reads

_DAMAGED = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def load(path: Path, reads: Reads, usual: Sequence[str] = ()) -> Sheet:
    """Raises unless it has a column of returns or scores. `usual` stands for a missing header."""
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            sheet = (
                _from_function(path, reads.uses) if reads.uses else _from_file(path, reads, usual)
            )
    except UnicodeDecodeError:
        raise SeedbedError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except _DAMAGED as error:
        raise SeedbedError(f"{path} cannot be read: {error}") from None
    if not count_values(sheet.header, reads):
        raise no_values(path, sheet.header, reads)
    return sheet.only(sheet.frame.notna().any(axis="columns").to_numpy())


def _from_file(path: Path, reads: Reads, usual: Sequence[str]) -> Sheet:
    suffix = suffix_of(path)
    if suffix in (".xls", ".ods", ".zip", ".pkl", ".pickle", ".pt"):
        raise SeedbedError(f"{path}: save it as .csv or .xlsx, or load it with `reads.uses`")
    opener: Callable[..., Any] = OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rb") as file:
        file.seek(MAX_MB * 10**6)
        if file.read(1):
            raise SeedbedError(f"{path} holds more than the limit of {MAX_MB} MB")
        file.seek(0)
        if suffix in (".npy", ".npz"):
            return nested.from_numpy(path, file, reads)
        if suffix == ".parquet":
            return _from_frame(path, pd.read_parquet(file))
        if suffix == ".xlsx":
            return _from_workbook(path, file, reads)
    with delimited.open_text(path) as text:
        start = text.read(1000)
        if suffix in (".json", ".jsonl", ".ndjson") or start.lstrip().startswith(("{", "[{")):
            return nested.from_json(path, start + text.read(), reads)
    return delimited.load(path, reads, usual)


def _from_function(path: Path, name: str) -> Sheet:
    function = load_object(name)
    try:
        frame = function(path)
    except Exception as error:
        raise SeedbedError(f"{name} failed on {path}: {described(error)}") from error
    if not isinstance(frame, pd.DataFrame):
        raise SeedbedError(f"{name} must return a pandas DataFrame, not {type(frame).__name__}")
    return _from_frame(path, frame)


def _from_frame(path: Path, frame: Any) -> Sheet:
    return Sheet.of(path, frame.reset_index(drop=not any(frame.index.names)))


def _from_workbook(path: Path, file: Any, reads: Reads) -> Sheet:
    pages = pd.read_excel(
        file, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    heads = {
        name: page.head(delimited.HEADER_WITHIN).map(lambda x: str(x).strip()).to_numpy().tolist()
        for name, page in pages.items()
    }
    fitting = [name for name in heads if any(count_values(row, reads) for row in heads[name])]
    if reads.where.get("sheet") in pages:
        heads = {reads.where["sheet"]: heads[reads.where["sheet"]]}
    elif len(fitting) > 1:
        raise SeedbedError(
            f"{path} has results on several sheets ({listed(fitting)}). Choose one with "
            f"`reads: {{where: {{sheet: '{fitting[0]}'}}}}`."
        )
    name, at = delimited.find_header(path, heads, reads)
    frame = pages[name].iloc[at + 1 :].set_axis(heads[name][at], axis="columns")
    sheet = delimited.without_remarks(Sheet.of(path, frame.mask(frame == "")))
    return sheet.with_column("sheet", name) if "sheet" in reads.where else sheet
