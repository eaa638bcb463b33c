import typer

from seedbed.cli.options import Directory, Overrides, Prefix, StudyFiles, open_studies


def ls(
    context: typer.Context,
    configfile: StudyFiles = None,
    directory: Directory = None,
    config: Overrides = None,
    prefix: Prefix = None,
) -> None:
    """List the stored cells, with their seeds, their size and the studies that use them."""
    from seedbed.sharing.listing import listing

    extra = [*(config or []), *context.args]
    for line in listing(*open_studies(configfile or [], extra, directory, prefix)):
        print(line)
