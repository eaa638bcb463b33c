from typing import TYPE_CHECKING, Annotated

import typer

from seedbed.cli.options import Directory, Overrides, Prefix, StudyFile, open_study
from seedbed.errors import SeedbedError, suggest

if TYPE_CHECKING:
    from seedbed.planning.accepting import LastReport
    from seedbed.study.grid import Grid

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
    from seedbed.planning import accepting

    grid = open_study(configfile, directory, [*(config or []), *context.args], prefix)
    entries = {variant.label: variant.entry for variant in grid.variants}
    known = {"algorithm": [*entries, *grid.study.algorithms], "env": list(grid.study.envs)}
    for kind, given in (("algorithm", algorithm), ("env", env)):
        for name in set(given or []).difference(known[kind]):
            raise SeedbedError(f"the study has no {kind} '{name}'. {suggest(name, known[kind])}")
    cells = [
        cell
        for cell in grid.cells
        if (not algorithm or {cell.label, entries[cell.label]} & set(algorithm))
        and (not env or cell.env in env)
    ]
    if undo:
        print(*accepting.undo(grid, cells), sep="\n")
    else:
        print(*accepting.accept(grid, cells, _last_report(grid), versions or []), sep="\n")


def _last_report(grid: "Grid") -> "LastReport":
    from seedbed.orchestration.frozen import read_grid
    from seedbed.planning.accepting import LastReport
    from seedbed.report.outputs import ReportFiles

    stamp = ReportFiles.of(grid).stamp
    try:
        return LastReport({spec.digest for spec in read_grid(stamp).specs}, stamp.stat().st_mtime)
    except (OSError, ValueError, KeyError):
        return LastReport()
