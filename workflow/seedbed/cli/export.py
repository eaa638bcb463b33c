from pathlib import Path
from typing import Annotated

import typer

from seedbed.cli.options import Directory, Overrides, Prefix, StudyFile, open_study


def export(
    context: typer.Context,
    configfile: StudyFile = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new zip file. [default: <name>.zip]")
    ] = None,
    anonymous: Annotated[
        bool,
        typer.Option("--anonymous", help="Leave out hosts, users, absolute paths and git details."),
    ] = False,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A further file, folder or glob of the study's folder."),
    ] = None,
    kept: Annotated[bool, typer.Option("--kept", help="With kept policies and states.")] = False,
    directory: Directory = None,
    config: Overrides = None,
    prefix: Prefix = None,
) -> None:
    """Pack a study with its code, runs and report into an archive that rebuilds the report."""
    from seedbed.orchestration.shipped import default_study
    from seedbed.sharing.exporting import Export

    called_in, settings = Path.cwd(), [*(config or []), *context.args]
    configfile = configfile and configfile.absolute()
    grid = open_study(configfile, directory, settings, prefix)
    archive = Export(grid, configfile or default_study(), settings, anonymous, include or [], kept)
    print(*archive.write(called_in / (output or f"{grid.study.name}.zip")), sep="\n")
