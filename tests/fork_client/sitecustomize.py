"""Hands a Python program that has just started to `fork_server.py`, and ends as it ends there."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
# Side runs are missing here, since they measure start-up and bring a sitecustomize of their own.
JOBS = {"train", "collect", "aggregate", "plot", "page", "partial"}
COMMANDS = {"report", "status", "verify"}


def is_served(program, first="", *_):
    path = Path(program).resolve()
    if path.name == "entry.py":
        return first in JOBS and path.is_relative_to(TESTS.parent / "workflow")
    return path == TESTS / "workspace.py" or (path.name == "seedbed" and first in COMMANDS)


def run_in_server():
    request = [sys.argv, sys.warnoptions, str(Path.cwd()), dict(os.environ)]
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ["SEEDBED_TEST_FORK_SERVER"])
        socket.send_fds(server, [b"\n"], [0, 1, 2])
        server.sendall(json.dumps(request).encode() + b"\n")
        code = int(server.makefile().read())
    if code < 0:
        signal.raise_signal(-code)
    os._exit(code)


if is_served(*sys.argv):
    try:
        run_in_server()
    except Exception as error:
        # Python would only print this, and then run the program a second time.
        print(f"The tests' fork server failed: {error!r}", file=sys.stderr, flush=True)
        os._exit(70)
