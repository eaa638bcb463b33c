"""Hands a Python program that has just started to `fork_server.py`, and ends as it ends there."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
# Side runs are missing here, since they measure start-up and bring a sitecustomize of their own.
JOBS = dict.fromkeys(["train", "evaluate", "plan", "aggregate", "plot", "paper", "partial"], "jobs")
JOBS |= dict.fromkeys(["collect", "view"], "planning")
COMMANDS = {"report", "status", "verify"}


def server_for(program, first="", *_):
    path = Path(program).resolve()
    if path.name == "snakemake" or path == TESTS / "workspace.py":
        return "planning"
    if path.name == "entry.py" and path.is_relative_to(TESTS.parent / "workflow"):
        return JOBS.get(first)
    return "jobs" if path.name == "seedbed" and first in COMMANDS else None


def run_in(name):
    request = [sys.argv, sys.warnoptions, str(Path.cwd()), dict(os.environ)]
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{os.environ['SEEDBED_TEST_FORK_SERVERS']}/{name}")
        socket.send_fds(server, [b"\n"], [0, 1, 2])
        server.sendall(json.dumps(request).encode() + b"\n")
        server.recv(1)  # It has started.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            signal.signal(number, lambda number, _: server.send(bytes([number])))
        code = int(server.makefile().read())
    os._exit(code if code >= 0 else 128 - code)


if name := server_for(*sys.argv):
    try:
        run_in(name)
    except Exception as error:
        # Python would only print this, and then run the program a second time.
        print(f"The tests' fork server failed: {error!r}", file=sys.stderr, flush=True)
        os._exit(70)
