from typing import Annotated

import typer

from seedbed.cli.options import Directory, Overrides, StudyFile, open_study


def try_(
    context: typer.Context,
    algorithm: Annotated[str | None, typer.Option(help="A label. [default: each]")] = None,
    env: Annotated[str | None, typer.Option(help="A label. [default: each]")] = None,
    seconds: Annotated[
        float, typer.Option(min=0, help="How long each cell trains after its first update.")
    ] = 10,
    pdb: Annotated[
        bool, typer.Option("--pdb", help="Debug at an exception or a value that is not finite.")
    ] = False,
    cores: Annotated[
        int | None, typer.Option(min=1, help="For the study's time. [default: all]")
    ] = None,
    configfile: StudyFile = None,
    directory: Directory = None,
    config: Overrides = None,
) -> None:
    """Run each cell for some seconds, and say what the study will cost. It stores no run."""
    from seedbed.perf.trying.command import try_study
    from seedbed.planning.packing import Capacity, available_mb
    from seedbed.processes import usable_cores

    grid = open_study(configfile, directory, [*(config or []), *context.args])
    capacity = Capacity(cores or usable_cores(), available_mb())
    raise typer.Exit(0 if try_study(grid, algorithm, env, seconds, pdb, capacity) else 1)
