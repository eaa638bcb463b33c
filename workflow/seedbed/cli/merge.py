from pathlib import Path
from typing import Annotated

import typer

from seedbed.cli.options import Directory, Prefix, enter


def merge(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="ZIP|FOLDER...", help="Exports, or folders with results."),
    ],
    directory: Directory = None,
    prefix: Prefix = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Let their agents' policies be loaded, which runs code.")
    ] = False,
) -> None:
    """Add someone else's runs to results/. Nothing is overwritten, executed or unpickled."""
    from seedbed.sharing.merging import Merge

    sources = [source.absolute() for source in sources]
    merged = Merge(enter(directory, prefix), trust)
    try:
        for source in sources:
            merged.add(source)
    finally:
        for line in merged.lines():
            print(line)
    raise typer.Exit(1 if merged.refused else 0)
