import importlib.util
import keyword
import os
from pathlib import Path
from typing import Annotated

import typer

from seedbed.errors import SeedbedError, suggest


def new(
    file: Annotated[Path, typer.Argument(help="The file to write, such as my_sac.py.")],
    baseline: Annotated[str, typer.Option("--from", help="ppo, dqn, sac, pqn or simba.")],
) -> None:
    """Copy a baseline, to make it into a method of your own."""
    from seedbed.study.baselines import BASELINES, file_of

    if baseline not in BASELINES:
        raise SeedbedError(f"unknown baseline '{baseline}'. {suggest(baseline, BASELINES)}")
    module = _module_name(file)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as copy:
            copy.write(file_of(BASELINES[baseline]).read_bytes())
    except OSError as error:
        raise SeedbedError(f"cannot write {file}: {error.strerror}") from None
    print(
        f"Wrote {file}. Edit it, and compare it with the unedited baseline in your study:\n\n"
        "algorithms:\n"
        f'  {file.stem}: {{uses: "{module}:Method"}}\n'
        f'  {baseline}-unedited: {{uses: "{BASELINES[baseline]}"}}'
    )


def _module_name(file: Path) -> str:
    parts = Path(os.path.relpath(file.parent / file.stem)).parts
    if parts[:1] == ("..",):
        raise SeedbedError(f"{file} must lie in the folder where you run the study, or below it")
    if file.suffix != ".py" or any(keyword.iskeyword(x) or not x.isidentifier() for x in parts):
        raise SeedbedError(f"Python could not import {file}. Name it like my_method.py")
    is_own = file.exists() or Path(parts[0]).is_dir()
    if not is_own and importlib.util.find_spec(parts[0]):
        raise SeedbedError(f"Python already has a module '{parts[0]}'. Choose another name")
    return ".".join(parts)
