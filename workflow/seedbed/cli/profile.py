from typing import Annotated

import typer

from seedbed.cli.options import (
    Directory,
    EnvLabel,
    Output,
    Overrides,
    PackSize,
    Steps,
    StudyFile,
    open_study,
)


def profile(
    context: typer.Context,
    algorithm: Annotated[str, typer.Argument(help="A label in the study.")],
    env: EnvLabel = None,
    steps: Steps = None,
    pack_size: PackSize = 1,
    profiler: Annotated[
        str | None,
        typer.Option(
            metavar="cprofile|line|sampling", help="[default: line with --function, else cprofile]"
        ),
    ] = None,
    function: Annotated[
        list[str] | None,
        typer.Option("--function", "-f", help="Dotted name of a function, class or module."),
    ] = None,
    by_process: Annotated[
        bool, typer.Option("--by-process", help="Show the processes side by side.")
    ] = False,
    top: Annotated[int, typer.Option(min=1, help="How many functions to show.")] = 20,
    output: Output = None,
    configfile: StudyFile = None,
    directory: Directory = None,
    config: Overrides = None,
) -> None:
    """Run one algorithm on one env under a profiler, workers included. Results stay untouched."""
    from seedbed.perf.profile.command import profile_cell
    from seedbed.study.loading import validated
    from seedbed.study.model import Profile

    what = {"algorithm": algorithm, "env": env, "steps": steps, "pack_size": pack_size}
    how = {"profiler": profiler, "functions": function or [], "by_process": by_process, "top": top}
    settings = validated(Profile, what | how)
    grid = open_study(configfile, directory, [*(config or []), *context.args])
    profile_cell(grid, settings, output)
