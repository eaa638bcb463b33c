"""What the process of a try is asked, and what it answers."""

from pathlib import Path

from pydantic import BaseModel

from seedbed.planning.timings import Timing
from seedbed.study.pack import PlannedPack

PATIENCE = 3
"""How many times its seconds a try waits for a first loss, or for a script's first return."""


class Request(BaseModel):
    pack: PlannedPack
    seconds: float
    own_files: list[Path]
    """The user's Python code."""
    is_debugged: bool
    """A debugger may open, so nothing is compiled and no time counts."""
    post_mortem: bool
    sent_at: float = 0


class Answer(BaseModel):
    timing: Timing
    steps: int
    """That each seed took."""
    memory_mb: float
    """At the end of the whole budget, when buffers are as full as they get."""
    was_stopped: bool = False
    """Of a script: it did not come to its own end."""
    notices: list[str] = []
