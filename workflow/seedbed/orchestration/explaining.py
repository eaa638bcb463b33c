"""Ending a call of Snakemake with a message, where it would print a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from seedbed.errors import SeedbedError


@contextmanager
def explained(key: str = "") -> Iterator[None]:
    try:
        yield
    except SeedbedError as error:
        raise SystemExit(f"Error in the study: {key and f'{key}: '}{error}") from None
