"""For the commands that take several studies."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seedbed.cli.options import open_study
from seedbed.errors import SeedbedError

if TYPE_CHECKING:
    from seedbed.study.grid import Grid

StudyFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--configfile", help="A study. Name as many as you like, each a study of its own."
    ),
]


def enter(directory: Path | None, prefix: Path | None) -> Path:
    """Returns the path of results/ from there."""
    from seedbed.study.spec import RESULTS

    if directory:
        if not directory.is_dir():
            raise SeedbedError(f"there is no folder {directory}")
        os.chdir(directory)
    return (prefix or Path()) / RESULTS


def open_studies(
    files: list[Path], extra: list[str], directory: Path | None, prefix: Path | None
) -> tuple[Path, list["Grid"]]:
    """`extra` has what followed the options: further files, and settings for all the studies."""
    settings = [word for word in extra if "=" in word and not Path(word).is_file()]
    files = [*files, *(Path(word) for word in extra if word not in settings)]
    files = [file.absolute() for file in files]
    results, grids = enter(directory, prefix), []
    for file in files:
        try:
            grids.append(open_study(file, None, settings, prefix))
        except SeedbedError as error:
            raise SeedbedError(f"{file.name}: {error}") from None
    return results, grids
