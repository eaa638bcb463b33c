"""What the Snakefile and the two plugins share in one call of Snakemake.

Snakemake imports the plugins for any workflow, so they and this file load nothing heavy.
"""

import io
import re
import sys
from argparse import Namespace
from contextlib import chdir, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seedbed.orchestration.invocation import Invocation
    from seedbed.orchestration.logger import LogHandler

OWN_JOB = re.compile(r"orchestration/entry\.py'? (\w+) ")
"""In a command line of Seedbed's rules, whatever a module has named them. It finds the job."""
_STARTED_IN = Path.cwd()
"""Plugins are loaded before `--directory` takes effect."""

uses: list[tuple[Any, "Invocation"]] = []
"""Each time that Seedbed's Snakefile was parsed: its module, and the study."""
logger: "LogHandler | None" = None


def studies() -> list["Invocation"]:
    return list(dict.fromkeys(study for _, study in uses))


def options() -> Namespace | None:
    """The command line with its profiles; None if Snakemake was called through its Python API."""
    if not (cli := sys.modules.get("snakemake.cli")):
        return None
    with chdir(_STARTED_IN), redirect_stderr(io.StringIO()):
        return Namespace(**vars(cli.parse_args(None)[1]))
