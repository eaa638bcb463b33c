from pathlib import Path
from typing import Annotated

import typer


def verify(run: Annotated[Path, typer.Argument(help="A run's folder or metrics.json.")]) -> None:
    """Train a stored run again from its JSON. The exit code is 0 if the bits match, else 1."""
    from seedbed.jobs.verify import verify_run

    raise typer.Exit(0 if verify_run(run) else 1)
