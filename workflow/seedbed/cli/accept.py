from typing import Annotated

import typer

from seedbed.cli.options import Directory, Overrides, Prefix, StudyFile, explained, open_study
from seedbed.errors import SeedbedError, suggest

Labels = Annotated[list[str] | None, typer.Option(metavar="LABEL", help="Only for this one.")]
Versions = Annotated[
    list[str] | None,
    typer.Option("--from", metavar="VERSION", help="The code that you edited, if it asks."),
]


def accept(
    context: typer.Context,
    configfile: StudyFile = None,
    directory: Directory = None,
    config: Overrides = None,
    prefix: Prefix = None,
    algorithm: Labels = None,
    env: Labels = None,
    versions: Versions = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back what was accepted.")] = False,
) -> None:
    """Record that an edit to your code changes no result, so that the stored runs count again."""
    from seedbed.orchestration.stamps import last_report
    from seedbed.planning import accepting

    with explained():
        grid = open_study(configfile, directory, [*(config or []), *context.args], prefix)
        entries = {variant.label: variant.entry for variant in grid.variants}
        known = {"algorithm": [*entries, *grid.study.algorithms], "env": list(grid.study.envs)}
        for kind, given in (("algorithm", algorithm), ("env", env)):
            for name in set(given or []).difference(known[kind]):
                raise SeedbedError(
                    f"the study has no {kind} '{name}'. {suggest(name, known[kind])}"
                )
        cells = [
            cell
            for cell in grid.cells
            if (not algorithm or {cell.label, entries[cell.label]} & set(algorithm))
            and (not env or cell.env in env)
        ]
        if undo:
            print(*accepting.undo(grid, cells), sep="\n")
        else:
            print(*accepting.accept(grid, cells, last_report(grid), versions or []), sep="\n")
