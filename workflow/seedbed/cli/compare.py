from pathlib import Path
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
    from seedbed.orchestration.shipped import default_study
    from seedbed.perf.compare.command import compare_variants
    from seedbed.perf.compare.model import Settings
    from seedbed.study.loading import validated

    what = {"baseline": baseline, "candidate": candidate, "env": env, "steps": steps}
    how = {"pack_size": pack_size, "pairs": pairs, "metric": metric}
    settings = validated(Settings, what | how | {"fail_if_slower": fail_if_slower})
    configfile = configfile and configfile.absolute()
    grid = open_study(configfile, directory, [*(config or []), *context.args])
    study_file = configfile or default_study()
    raise typer.Exit(0 if compare_variants(grid, study_file, settings, repo, output) else 1)
