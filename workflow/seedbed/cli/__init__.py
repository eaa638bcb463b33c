"""The `seedbed` command, a file per subcommand. Their imports wait until they are called."""

import typer

from seedbed.cli import (
    accept,
    clean,
    compare,
    export,
    init,
    launch,
    ls,
    merge,
    profile,
    report,
    run,
    status,
    verify,
)
from seedbed.processes import escape_unprintable

app = typer.Typer(
    help="Reproducible reinforcement-learning benchmarks.",
    callback=escape_unprintable,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
EXTRA_SETTINGS = {"allow_extra_args": True}

app.command()(init.init)
app.command(context_settings=PASS_ON)(run.run)
app.command(context_settings=EXTRA_SETTINGS)(status.status)
app.command(context_settings=EXTRA_SETTINGS)(report.report)
app.command(context_settings=EXTRA_SETTINGS)(accept.accept)
app.command(context_settings=EXTRA_SETTINGS)(export.export)
app.command()(merge.merge)
app.command(context_settings=EXTRA_SETTINGS)(ls.ls)
app.command(context_settings=EXTRA_SETTINGS)(clean.clean)
app.command()(verify.verify)
app.command(context_settings=PASS_ON, add_help_option=False)(launch.launch)
app.command(context_settings=EXTRA_SETTINGS)(profile.profile)
app.command(context_settings=EXTRA_SETTINGS)(compare.compare)
