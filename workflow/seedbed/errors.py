"""Errors that a user can act on. They are shown as a message, without a traceback."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class SeedbedError(Exception):
    """The message names the cause and, where there is one, the remedy."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the nearest valid one."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(word).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Valid here: {listed(by_folded.values(), 25)}." if by_folded else ""


def check_name(what: str, name: object, choices: Collection[str]) -> None:
    """For a function's argument, where a mistyped name must not pass for the last choice."""
    if not (isinstance(name, str) and name in choices):
        raise ValueError(f"unknown {what} {name!r}. {suggest(name, choices)}")


def listed(items: Iterable[object], limit: int = 8) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def first_lines(lines: Sequence[str], limit: int) -> list[str]:
    more = len(lines) - limit
    return [*lines[:limit], f"and {more:,} more"] if more > 1 else list(lines)


@contextmanager
def explained(key: str = "") -> Iterator[None]:
    """Ends a call of Snakemake with a message, where it would print a traceback."""
    try:
        yield
    except SeedbedError as error:
        raise SystemExit(f"Error in the study: {key and f'{key}: '}{error}") from None
