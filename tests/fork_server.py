"""Runs Snakemake and Seedbed's jobs as forks of servers that have their libraries loaded.

A program still has a process, folder, environment and output of its own, and gets the signals that
stop it. But it is no descendant of what started it, so tests of process trees start theirs afresh.
"""

import atexit
import functools
import gc
import importlib
import json
import multiprocessing
import os
import pkgutil
import runpy
import socket
import socketserver
import subprocess
import sys
import tempfile
import warnings
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from pathlib import Path

import psutil

import seedbed

VARIABLE = "SEEDBED_TEST_FORK_SERVERS"
CLIENT = Path(__file__).resolve().with_name("fork_client")


@contextmanager
def running():
    """A server loads nothing until its first client comes."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ[VARIABLE] = folder
        subprocess.run([sys.executable, "-P", __file__], stdin=subprocess.DEVNULL, check=True)
        yield


def serving(environment):
    """With this environment, the programs that the client lists run in a server."""
    return environment | {"PYTHONPATH": f"{environment['PYTHONPATH']}{os.pathsep}{CLIENT}"}


def load_for_planning():
    """No more than parsing the Snakefile loads anyway, so that it stays free of torch."""
    importlib.import_module("snakemake.cli").get_argument_parser()
    importlib.import_module("seedbed.orchestration.invocation")
    importlib.import_module("seedbed.planning.resolving")


def load_for_jobs():
    for module in pkgutil.walk_packages(seedbed.__path__, "seedbed."):
        if {"__main__", "orchestration", "perf"}.isdisjoint(module.name.split(".")):
            importlib.import_module(module.name)
    # Numba otherwise sets itself up in each fork, when that loads its first kernel.
    importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()


SERVERS = {"planning": load_for_planning, "jobs": load_for_jobs}


@functools.cache
def preload(name):
    gc.disable()
    # The program that needs a broken module will say what is wrong with it.
    with suppress(Exception):
        SERVERS[name]()
    gc.freeze()
    gc.enable()


def run(streams, arguments, warning_actions, folder, environment):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The inherited one remembers whether the server's own stream could seek.
    sys.stdout = os.fdopen(1, "w", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for action in warning_actions:
        warnings.simplefilter(action)
    sys.argv = arguments
    sys.path[:0] = [str(Path(arguments[0]).parent), *environment["PYTHONPATH"].split(os.pathsep)]
    try:
        runpy.run_path(arguments[0], run_name="__main__")
    finally:
        atexit._run_exitfuncs()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        _, streams, *_ = socket.recv_fds(self.connection, 1, 3)
        request = json.loads(self.rfile.readline())
        job = multiprocessing.get_context("fork").Process(target=run, args=(streams, *request))
        job.start()
        self.wfile.write(b"\n")
        while self.connection in wait([self.connection, job.sentinel]):
            if not (signals := self.connection.recv(1)):
                job.kill()  # Its client is gone.
                return
            os.kill(job.pid, signals[0])
        job.join()
        self.wfile.write(b"%d" % job.exitcode)


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    timeout = 0.5

    def process_request(self, request, client_address):
        preload(Path(self.server_address).name)
        super().process_request(request, client_address)


if __name__ == "__main__":
    owner, folder = psutil.Process(os.getppid()), Path(os.environ[VARIABLE])
    for name in SERVERS:
        with Server(str(folder / name), Handler) as server:
            # It leaves pytest's tree, as the code under test ends all descendants of its process.
            if os.fork() == 0:
                while owner.is_running() and folder.exists():
                    server.handle_request()
                    server.collect_children()
                os._exit(0)
