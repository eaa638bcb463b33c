import typer

from seedbed.cli.options import Directory, Overrides, Prefix, StudyFile, open_study
from seedbed.errors import SeedbedError


def report(
    context: typer.Context,
    configfile: StudyFile = None,
    directory: Directory = None,
    config: Overrides = None,
    prefix: Prefix = None,
) -> None:
    """Build the report from the runs that are finished so far, without training."""
    from seedbed.monitor.progress import with_running_curves
    from seedbed.report.building import report_so_far
    from seedbed.report.outputs import ReportFiles

    grid = open_study(configfile, directory, [*(config or []), *context.args], prefix)
    if faults := report_so_far(with_running_curves(grid), ReportFiles.of(grid).folder):
        raise SeedbedError("\n".join(faults))
