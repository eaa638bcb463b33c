"""Printing the result at the end of a call, from a file, so that the call needs no pandas."""

import shutil
import sys
import textwrap
from pathlib import Path
from typing import TextIO

SUMMARY_FILE = "summary.txt"
TABLE_INDENT = "  "
MAX_WIDTH = 100
ENDS_WITH_SUMMARY = "SEEDBED_ENDS_WITH_SUMMARY"
"""The variable that tells a job that its notices will be printed at the end of the call."""


def print_summary(folder: Path, stream: TextIO | None = None) -> None:
    stream, path = stream or sys.stdout, folder / SUMMARY_FILE
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    if stream.isatty():
        width = min(shutil.get_terminal_size().columns, MAX_WIDTH)
        lines = [
            x if x.startswith(TABLE_INDENT) else textwrap.fill(x, width, break_on_hyphens=False)
            for x in lines
        ]
    print("", *lines, sep="\n", file=stream)
