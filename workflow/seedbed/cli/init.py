from pathlib import Path
from typing import Annotated

import typer


def init(folder: Annotated[Path, typer.Argument()] = Path()) -> None:
    """Write a commented study to config/config.yaml."""
    from seedbed.orchestration.shipped import STUDY
    from seedbed.study.reference import write_study

    write_study(folder / STUDY)
    print(f"Wrote {folder / STUDY}. Edit it, then: seedbed run --cores 2")
