"""Runs Seedbed's jobs in forks of one process, which spares each the seconds that imports take.

A job still has a process, folder, environment and output of its own. But it is no descendant of
what started it, and signals do not reach it, so tests of those use `Project.start`.
"""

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

VARIABLE = "SEEDBED_TEST_FORK_SERVER"
CLIENT = Path(__file__).resolve().with_name("fork_client")
NOT_PRELOADED = ("__main__", "injected", "orchestration", "perf")


@contextmanager
def running():
    with tempfile.TemporaryDirectory() as folder:
        os.environ[VARIABLE] = f"{folder}/socket"
        subprocess.run([sys.executable, "-P", __file__], stdin=subprocess.DEVNULL, check=True)
        yield


def serving(environment):
    """With this environment, the programs that the client lists run in the server."""
    return environment | {"PYTHONPATH": f"{environment['PYTHONPATH']}{os.pathsep}{CLIENT}"}


@functools.cache
def preload():
    gc.disable()
    found = pkgutil.walk_packages(seedbed.__path__, "seedbed.", onerror=lambda name: None)
    for name in [module.name for module in found]:
        if set(name.split(".")).isdisjoint(NOT_PRELOADED):
            # The job that needs a broken module will say what is wrong with it.
            with suppress(Exception):
                importlib.import_module(name)
    # Numba otherwise sets itself up in each fork, when that loads its first kernel.
    importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()
    gc.freeze()
    gc.enable()


def run(streams, arguments, warning_actions, folder, environment):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    paths = [path for path in environment["PYTHONPATH"].split(os.pathsep) if path != str(CLIENT)]
    os.environ.clear()
    os.environ.update(environment, PYTHONPATH=os.pathsep.join(paths))
    for action in warning_actions:
        warnings.simplefilter(action)
    sys.argv = arguments
    sys.path[:0] = [str(Path(arguments[0]).parent), *paths]
    runpy.run_path(arguments[0], run_name="__main__")


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        _, streams, *_ = socket.recv_fds(self.connection, 1, 3)
        request = json.loads(self.rfile.readline())
        job = multiprocessing.get_context("fork").Process(target=run, args=(streams, *request))
        job.start()
        if self.connection in wait([self.connection, job.sentinel]):
            job.kill()  # Its client is gone.
            return
        job.join()
        self.wfile.write(b"%d" % job.exitcode)


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    timeout = 0.5

    def process_request(self, request, client_address):
        preload()
        super().process_request(request, client_address)


if __name__ == "__main__":
    owner, address = psutil.Process(os.getppid()), Path(os.environ[VARIABLE])
    server = Server(str(address), Handler)
    # It leaves pytest's tree, because the code under test ends all descendants of its process.
    if os.fork() == 0:
        while owner.is_running() and address.exists():
            server.handle_request()
            server.collect_children()
    os._exit(0)
