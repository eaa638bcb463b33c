from typing import Annotated

import typer

from seedbed.cli.options import Directory, Overrides, Prefix, StudyFile, open_study


def status(
    context: typer.Context,
    configfile: StudyFile = None,
    directory: Directory = None,
    config: Overrides = None,
    prefix: Prefix = None,
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until all is done.")] = False,
) -> None:
    """Show which runs are finished, running, failed or missing."""
    from seedbed.monitor.status import show

    show(open_study(configfile, directory, [*(config or []), *context.args], prefix), watch)
