from typing import TYPE_CHECKING, Annotated

import typer

from seedbed.cli.options import Directory, Overrides, Prefix, StudyFile, explained, open_study
from seedbed.errors import SeedbedError, suggest

if TYPE_CHECKING:
    from seedbed.study.grid import Cell, Grid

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
    from seedbed.planning.plan import missing_runs
    from seedbed.planning.resolving import resolve
    from seedbed.planning.rounds import advance

    with explained():
        grid = open_study(configfile, directory, [*(config or []), *context.args], prefix)
        entries = {variant.label: variant.entry for variant in grid.variants}
        known = {"algorithm": [*entries, *grid.study.algorithms], "env": list(grid.study.envs)}
        for kind, given in (("algorithm", algorithm), ("env", env)):
            for name in set(given or []).difference(known[kind]):
                raise SeedbedError(
                    f"the study has no {kind} '{name}'. {suggest(name, known[kind])}"
                )

        def chosen(grid: "Grid") -> list["Cell"]:
            return [
                cell
                for cell in [*grid.cells, *grid.trial_cells]
                if (not algorithm or {cell.label, entries[cell.label]} & set(algorithm))
                and (not env or cell.env in env)
            ]

        if undo:
            print(*accepting.undo(grid, chosen(grid)), sep="\n")
            return
        last = last_report(grid)
        print(*accepting.accept(grid, chosen(grid), last, versions or []), sep="\n")
        # Only when a batch of trials counts again are the next batch and the final cells known.
        while grid.searches:
            before, grid = grid, advance(resolve(grid.study, grid.results))
            if grid.specs == before.specs or not missing_runs(grid):
                break
            print(*accepting.accept(grid, chosen(grid), last, versions or []), sep="\n")
