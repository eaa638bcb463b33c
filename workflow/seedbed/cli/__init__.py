"""The `seedbed` command, a file per subcommand. Their imports wait until they are called."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import typer

from seedbed.errors import SeedbedError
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

# In the order of the help. Each is the function of that name in the module of that name.
COMMANDS = {
    **{name: {} for name in ["init", "suites", "new"]},
    "try_": EXTRA_SETTINGS,
    "run": PASS_ON,
    **dict.fromkeys(["status", "report", "accept", "export"], EXTRA_SETTINGS),
    "merge": {},
    **dict.fromkeys(["ls", "clean"], EXTRA_SETTINGS),
    "verify": {},
    "launch": PASS_ON,
    **dict.fromkeys(["profile", "compare"], EXTRA_SETTINGS),
}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SeedbedError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


for name, settings in COMMANDS.items():
    command = _explained()(getattr(import_module(f"{__name__}.{name}"), name))
    app.command(name.rstrip("_"), context_settings=settings, add_help_option=name != "launch")(
        command
    )
