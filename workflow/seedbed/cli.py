"""The `seedbed` command. It parses and calls; imports wait until a subcommand needs them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seedbed.errors import SeedbedError

if TYPE_CHECKING:
    from seedbed.study.grid import Grid

app = typer.Typer(
    help="Reproducible reinforcement-learning benchmarks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
EXTRA_SETTINGS = {"allow_extra_args": True}

StudyFile = Annotated[
    Path | None, typer.Option("--configfile", help="The study. [default: config/config.yaml]")
]
Directory = Annotated[
    Path | None, typer.Option("--directory", "-d", help="The folder that holds results/.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--config", metavar="KEY=VALUE", help="As in Snakemake.")
]


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except SeedbedError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


def open_study(configfile: Path | None, directory: Path | None, settings: list[str]) -> "Grid":
    """As Snakemake would with the same options. It enters the directory."""
    from seedbed import layout
    from seedbed.invocation import load_grid
    from seedbed.study.loading import parse_overrides

    configfile = configfile and configfile.absolute()
    if directory:
        if not directory.is_dir():
            raise SeedbedError(f"there is no folder {directory}")
        os.chdir(directory)
    return load_grid([configfile or layout.default_study()], parse_overrides(settings))


@app.command()
def init(folder: Annotated[Path, typer.Argument()] = Path()) -> None:
    """Write a commented study to config/config.yaml."""
    from seedbed.tools.init import write_study

    with explained():
        print(f"Wrote {write_study(folder)}. Edit it, then: seedbed run --cores 2")


@app.command(context_settings=PASS_ON)
def run(context: typer.Context) -> None:
    """Run the study. All arguments go to Snakemake; `--profile slurm` submits to SLURM."""
    from seedbed.tools.run import become_snakemake

    become_snakemake(context.args)


@app.command(context_settings=EXTRA_SETTINGS)
def status(
    context: typer.Context,
    configfile: StudyFile = None,
    directory: Directory = None,
    config: Overrides = None,
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until all is done.")] = False,
) -> None:
    """Show which runs are finished, running, failed or missing."""
    from seedbed.tools.status import show

    with explained():
        show(open_study(configfile, directory, [*(config or []), *context.args]), watch)


@app.command(context_settings=EXTRA_SETTINGS)
def report(
    context: typer.Context,
    configfile: StudyFile = None,
    directory: Directory = None,
    config: Overrides = None,
) -> None:
    """Build the report from the runs that are finished so far, without training."""
    from seedbed.jobs.reports import report_so_far
    from seedbed.layout import report_folder

    with explained():
        grid = open_study(configfile, directory, [*(config or []), *context.args])
        report_so_far(grid, report_folder(grid.study.name))


@app.command()
def verify(run: Annotated[Path, typer.Argument(help="A run's folder or metrics.json.")]) -> None:
    """Train a stored run again from its JSON. The exit code is 0 if the bits match, else 1."""
    from seedbed.tools.verify import verify_run

    with explained():
        raise typer.Exit(0 if verify_run(run) else 1)


@app.command(context_settings=PASS_ON, add_help_option=False)
def launch(context: typer.Context) -> None:
    """Run a script on envs and seeds, with the flags of CleanRL's benchmark runner."""
    from seedbed.tools.launch import launch_command

    with explained():
        launch_command(context.args)
