"""What the commands share: their options, and opening one study or several."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seedbed.errors import SeedbedError

if TYPE_CHECKING:
    from seedbed.study.grid import Grid

StudyFile = Annotated[
    Path | None, typer.Option("--configfile", help="The study. [default: config/config.yaml]")
]
Directory = Annotated[
    Path | None, typer.Option("--directory", "-d", help="The folder that holds results/.")
]
Prefix = Annotated[Path | None, typer.Option(help="That of the study's Snakemake module.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--config", metavar="KEY=VALUE", help="As in Snakemake.")
]
EnvLabel = Annotated[str | None, typer.Option(help="Needed if the study has several.")]
Steps = Annotated[str | None, typer.Option(metavar="N", help="The budget. [default: the study's]")]
PackSize = Annotated[int, typer.Option(min=1, help="Seeds that train together.")]
Output = Annotated[
    Path | None,
    typer.Option(resolve_path=True, help="A new folder for the files. [default: under results/]"),
]


def open_study(
    configfile: Path | None, directory: Path | None, settings: list[str], prefix: Path | None = None
) -> "Grid":
    """As Snakemake would with the same options. It enters the directory."""
    from seedbed.orchestration.shipped import default_study
    from seedbed.planning.resolving import resolve
    from seedbed.planning.rounds import advance
    from seedbed.study.loading import load_study, parse_overrides

    configfile = configfile and configfile.absolute()
    results = enter(directory, prefix)
    study = load_study([configfile or default_study()], parse_overrides(settings))
    grid = advance(resolve(study, results))
    return grid.model_copy(update={"has_overrides": bool(settings)})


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
