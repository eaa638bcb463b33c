"""Running a request under its profiler, and sorting out the processes that took part."""

import json
import re
import shutil
import signal
import sys
import sysconfig
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from seedbed.errors import SeedbedError
from seedbed.perf.profile.injected import sitecustomize
from seedbed.perf.profile.request import Request
from seedbed.perf.side_runs.site import Site
from seedbed.runs.model import Metrics

SPEEDSCOPE = "profile.speedscope.json"
_WAIT = "import os, sys; sys.exit(os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]))"
_HELPERS = re.compile(r"from multiprocessing\.(resource_tracker|forkserver) import|conda run ")


@dataclass
class Recorded:
    scratch: Path
    runs: list[Metrics] = field(default_factory=list)
    processes: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    """By name, each with its `pid`. Env workers share a name, as each evaluation starts its own."""
    killed: int = 0
    failure: SeedbedError | None = None
    """Why there are no runs. What the processes measured until then is still worth having."""

    @property
    def folder(self) -> Path:
        return self.scratch / "processes"

    def source(self, file: str) -> str:
        """A command ran in a copy of the working directory, which will be gone."""
        copy = re.escape(str(self.scratch)) + r"/.*?/attempt-\d+/work/"
        return re.sub(copy, lambda _: f"{Path.cwd().parent}/", file)


def record(request: Request, scratch: Path, output: Path) -> Recorded:
    recorded = Recorded(scratch)
    recorded.folder.mkdir()
    settings = request.model_dump(include={"profiler", "functions"})
    settings["folder"] = str(recorded.folder)
    site = Site(
        Path.cwd(),
        environment={sitecustomize.VARIABLE: json.dumps(settings)},
        launcher=_py_spy(output) if request.profiler == "sampling" else (),
    ).importing_first([Path(sitecustomize.__file__).parent])
    log = output / "output.log"
    before = signal.signal(signal.SIGINT, _interrupt_run)
    try:
        recorded.runs = site.train(request.pack.model_dump(mode="json"), scratch / "runs", log)
    except SeedbedError as error:
        recorded.failure = error
    finally:
        signal.signal(signal.SIGINT, before)
    # The job forks once for its trainer. For a command that fork only starts and watches it.
    first_fork = 2 if request.pack.spec.command else 1
    for path in sorted(recorded.folder.glob("*.json"), key=lambda path: int(path.stem)):
        process = json.loads(path.read_bytes()) | {"pid": int(path.stem)}
        is_job = process["script"] == str(site.entry)
        if process["forks"] < (first_fork if is_job else bool(_HELPERS.search(process["program"]))):
            continue
        if process["is_complete"]:
            recorded.processes[_name(process, is_job)].append(process)
        else:
            recorded.killed += 1
    if not recorded.processes:
        raise recorded.failure or SeedbedError(
            "the run finished, but none of its processes could be profiled. A command has to run "
            "Python 3.9 or newer, without -E, -I or -S, and leave PYTHONPATH's entries in place."
        )
    return recorded


def _interrupt_run(number: int, _: object) -> None:
    """Ctrl-C ends the run but keeps its profile. A second one ends all."""
    signal.signal(number, signal.default_int_handler)
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            child.send_signal(number)


def _name(process: dict[str, Any], is_job: bool) -> str:
    if is_job and process["forks"] == 1:
        return "trainer"
    if process["name"] != "MainProcess":
        return str(process["name"])
    script = "python" if process["script"].startswith("-") else Path(process["script"]).name
    return f"{script} fork" if process["forks"] else script


def _py_spy(folder: Path) -> list[str]:
    """One inside the other, since each writes one format."""
    program = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if not program:
        raise SeedbedError("the sampling profiler needs py-spy: pip install py-spy")
    # Pausing a process wakes its sleeping threads, which would then be counted as running.
    record = [program, "record", "--nonblocking", "--subprocesses", "--function"]
    flames = ["--format=flamegraph", f"--output={folder.absolute() / 'flame.svg'}"]
    stacks = ["--format=speedscope", f"--output={folder.absolute() / SPEEDSCOPE}"]
    # The outer one kills the inner once no Python is left, so one waits until that has written.
    waiting = [sys.executable, "-I", "-S", "-c", _WAIT]
    return [*record, *flames, "--", *waiting, *record, "--full-filenames", *stacks, "--"]
