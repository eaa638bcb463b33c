"""Which files are tables, by their extensions."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

MAX_MB = 200
OPENERS: dict[str, Callable[..., IO[Any] | gzip.GzipFile]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
SUFFIXES = (
    (".csv", ".tsv", ".jsonl", ".ndjson"),
    (".txt", ".parquet", ".xlsx"),
    (".json",),
    (".npy", ".npz"),
)
"""In a run's folder, a later group is tried only if no file of an earlier one has returns."""


def suffix_of(path: Path) -> str:
    """That of the content, for a compressed file."""
    return (Path(path.stem) if path.suffix.lower() in OPENERS else path).suffix.lower()
