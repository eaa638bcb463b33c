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
EnvLabel = Annotated[str | None, typer.Option(help="Needed if the study has several.")]
Steps = Annotated[str | None, typer.Option(metavar="N", help="The budget. [default: the study's]")]
PackSize = Annotated[int, typer.Option(min=1, help="Seeds that train together.")]
Output = Annotated[
    Path | None,
    typer.Option(resolve_path=True, help="A new folder for the files. [default: under results/]"),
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
        if faults := report_so_far(grid, report_folder(grid.study.name)):
            raise SeedbedError("\n".join(faults))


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


@app.command(context_settings=EXTRA_SETTINGS)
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
    from seedbed.study.loading import validated
    from seedbed.study.model import Profile
    from seedbed.tools.profile import profile_cell

    what = {"algorithm": algorithm, "env": env, "steps": steps, "pack_size": pack_size}
    how = {"profiler": profiler, "functions": function or [], "by_process": by_process, "top": top}
    with explained():
        settings = validated(Profile, what | how)
        grid = open_study(configfile, directory, [*(config or []), *context.args])
        profile_cell(grid, settings, output)


@app.command(context_settings=EXTRA_SETTINGS)
def compare(
    context: typer.Context,
    baseline: Annotated[str, typer.Argument(help="LABEL, or LABEL@REVISION for a git revision.")],
    candidate: Annotated[str, typer.Argument(help="Likewise.")],
    env: EnvLabel = None,
    steps: Steps = None,
    pack_size: PackSize = 1,
    pairs: Annotated[int, typer.Option(min=2, help="Timed runs of each variant.")] = 10,
    metric: Annotated[
        str, typer.Option(metavar="wall|cpu|throughput", help="What the verdict goes by.")
    ] = "wall",
    fail_if_slower: Annotated[
        str | None,
        typer.Option(metavar="5%", help="Exit with 1 if the candidate is slower by more."),
    ] = None,
    repo: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            resolve_path=True,
            help="Where the revisions are. [default: the repository of the directory]",
        ),
    ] = None,
    output: Output = None,
    configfile: StudyFile = None,
    directory: Directory = None,
    config: Overrides = None,
) -> None:
    """Time two algorithms, or two revisions of one, in interleaved pairs on the same seeds."""
    from seedbed.comparing.model import Settings
    from seedbed.layout import default_study
    from seedbed.study.loading import validated
    from seedbed.tools.compare import compare_variants

    what = {"baseline": baseline, "candidate": candidate, "env": env, "steps": steps}
    how = {"pack_size": pack_size, "pairs": pairs, "metric": metric}
    with explained():
        settings = validated(Settings, what | how | {"fail_if_slower": fail_if_slower})
        configfile = configfile and configfile.absolute()
        grid = open_study(configfile, directory, [*(config or []), *context.args])
        study_file = configfile or default_study()
        raise typer.Exit(0 if compare_variants(grid, study_file, settings, repo, output) else 1)
