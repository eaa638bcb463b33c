from pathlib import Path
from typing import Annotated

import typer

from seedbed.cli.options import Directory, Overrides, Prefix, StudyFiles, open_studies
from seedbed.errors import SeedbedError


def clean(
    context: typer.Context,
    configfile: StudyFiles = None,
    directory: Directory = None,
    config: Overrides = None,
    prefix: Prefix = None,
    kept: Annotated[
        bool, typer.Option("--kept", help="Remove no runs, but their kept policies and states.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Only list.")] = False,
) -> None:
    """List the stored runs that the given studies do not use, and remove them if you confirm."""
    from seedbed.orchestration.frozen import running_grids
    from seedbed.orchestration.shipped import STUDY
    from seedbed.sharing import cleaning

    extra, default = [*(config or []), *context.args], (directory or Path()) / STUDY
    if not configfile and all("=" in word for word in extra):
        # Not Seedbed's own default study, which would leave all the user's runs unused.
        if not default.exists():
            raise SeedbedError("name the studies to keep, as in --configfile a.yaml b.yaml")
        configfile = [default]
    results, grids = open_studies(configfile or [], extra, directory, prefix)
    if kept:
        paths = cleaning.unused_kept(results, [*grids, *running_grids(results)])
        print(cleaning.described_kept(paths))
        if paths and not dry_run and (yes or _is_confirmed()):
            still = cleaning.unused_kept(results, [*grids, *running_grids(results)])
            for path in set(paths).intersection(still):
                path.unlink()
            print("Removed.")
        return
    unused, staying = cleaning.find_unused(results, grids, running_grids(results))
    lines = cleaning.described(results, unused, grids) if unused else ["Nothing to remove."]
    print(*staying, *lines, sep="\n")
    if unused and not dry_run and (yes or _is_confirmed()):
        # A study may have started while the question was waiting.
        still_unused, _ = cleaning.find_unused(results, grids, running_grids(results))
        print(*cleaning.remove(results, [x for x in unused if x in still_unused]), sep="\n")
    elif unused:
        print("Nothing was removed.")


def _is_confirmed() -> bool:
    try:
        return typer.confirm("Remove them for good?")
    except typer.Abort:
        print("\nThere was no answer. In a script, add --yes.")
        return False
