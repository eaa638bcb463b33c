"""What a traceback says."""

import errno
import os
import re
from itertools import dropwhile

MAX_REASON = 500
TRACEBACK = "Traceback (most recent call last):"
OUT_OF_MEMORY = re.compile(
    r"MemoryError|out of memory|(can't|cannot) allocate memory|bad_alloc", re.IGNORECASE
)
"""Python, CUDA, torch on the CPU, the C library and C++ each have their own words."""
LAST_WORDS = 3
"""Lines at the end of a program's output, in which it says what it died of."""


def reason_in(traceback: str) -> str:
    """The last error with the whole of its message, on one line."""
    lines = traceback.rpartition(TRACEBACK)[2].splitlines()
    # Frames are indented. A group of errors is indented throughout, and drawn in boxes.
    message = list(dropwhile(lambda line: not line[:1].strip(), lines))
    message = message or [line.lstrip(" |") for line in lines[-2:-1]]
    reason = " ".join(" ".join(message).split())
    return reason if len(reason) <= MAX_REASON else f"{reason[: MAX_REASON - 3]}..."


def lacked_memory(reason: str) -> bool:
    """That of the node, as a job cannot ask for more of a GPU's."""
    return "CUDA" not in reason and bool(OUT_OF_MEMORY.search(reason))


def is_shortage(reason: str) -> bool:
    """Of memory or disk, which another attempt may not meet."""
    is_full = any(os.strerror(code) in reason for code in (errno.ENOSPC, errno.EDQUOT))
    return is_full or lacked_memory(reason)


def shortage_in(output: str) -> str:
    """The line with which a program ended for want of memory or disk, if it did."""
    lines = [*filter(str.strip, output.splitlines())][-LAST_WORDS:]
    lines += [reason_in(output)] if TRACEBACK in output else []
    return next(filter(is_shortage, lines), "").strip()[:MAX_REASON]
