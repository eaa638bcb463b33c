"""Profiles each Python process that has this folder on its PYTHONPATH, and each of its forks.

It runs in the user's own interpreter, so it imports nothing of Seedbed and needs only Python 3.9.
A process leaves `<pid>.json` in the folder that SEEDBED_PROFILE names: marked as running when it
starts, and with its measurements when it ends.
"""

from __future__ import annotations

import _thread
import atexit
import builtins
import importlib.machinery
import json
import os
import runpy
import signal
import sys
import threading
import time
import types
from collections.abc import Iterator
from inspect import CO_OPTIMIZED, unwrap
from pathlib import Path
from typing import Any

VARIABLE = "SEEDBED_PROFILE"


def function_names(code: types.CodeType, name: str) -> Iterator[str]:
    """The dotted names of all that is defined in `code`."""
    for inner in code.co_consts:
        if _is_definition(inner):
            yield f"{name}.{inner.co_name}"
            yield from function_names(inner, f"{name}.{inner.co_name}")


def _is_definition(constant: object) -> bool:
    return isinstance(constant, types.CodeType) and not constant.co_name.startswith("<")


def is_within(name: str, outer: str) -> bool:
    return f"{name}.".startswith(f"{outer}.")


class Probe:
    """Measures nothing, since py-spy samples from outside."""

    def start(self) -> None:
        """Called again in each fork, which must not count what its parent did."""

    def decorate(self, function: Any) -> Any:
        return function

    def finish(self, stem: Path) -> dict[str, Any]:
        return {}


class CallProbe(Probe):
    profiler: Any = None

    def start(self) -> None:
        import cProfile

        if self.profiler:
            self.profiler.disable()
        self.profiler = cProfile.Profile()
        self.profiler.enable()

    def finish(self, stem: Path) -> dict[str, Any]:
        self.profiler.dump_stats(f"{stem}.prof")
        return {}


class LineProbe(Probe):
    """Functions are registered as their module is run, so none is imported early or wrapped."""

    def __init__(self, wanted: list[str]) -> None:
        self.wanted = wanted
        self.profiler: Any = None
        self.problem = ""
        self.names: dict[tuple[str, int], str] = {}
        self.unmarked: dict[types.CodeType, types.CodeType] = {}
        self.inherited: dict[Any, tuple[int, float]] = {}
        # Between them, these two run every imported module, `-m`, and a spawned child's script.
        for runner in (sys.modules["_frozen_importlib_external"], runpy):
            vars(runner)["exec"] = self._run
        script = Path(getattr(sys, "argv", [""])[0])
        if script.is_file() and self._concerns(script.stem):
            sys.addaudithook(self._script_runner())

    def start(self) -> None:
        if self.profiler:
            # This drops the line that was running at the fork; the parent counts it.
            self.profiler.disable()
            self.inherited = self._counts()
            self.profiler.enable()

    def decorate(self, function: Any) -> Any:
        if self._is_ready():
            for member in vars(function).values() if isinstance(function, type) else [function]:
                plain = unwrap(getattr(member, "fget", getattr(member, "__func__", member)))
                if isinstance(plain, types.FunctionType):
                    self.profiler.add_function(plain)
        return function

    def finish(self, stem: Path) -> dict[str, Any]:
        lines: list[list[Any]] = []
        for key, (hits, seconds) in self._counts().items():
            earlier_hits, earlier_seconds = self.inherited.get(key, (0, 0))
            if hits > earlier_hits:
                lines.append([*key, hits - earlier_hits, seconds - earlier_seconds])
        ran = {self.names[line[0], line[1]] for line in lines if tuple(line[:2]) in self.names}
        return {"lines": lines, "ran": sorted(ran), "problem": self.problem}

    def _counts(self) -> dict[Any, tuple[int, float]]:
        if not self.profiler:
            return {}
        stats = self.profiler.get_stats()
        return {
            (*function, line): (hits, ticks * stats.unit)
            for function, lines in stats.timings.items()
            for line, hits, ticks in lines
        }

    def _is_ready(self) -> bool:
        if not (self.profiler or self.problem):
            self.problem = f"{sys.executable} cannot import line_profiler; install it there"
            try:
                from line_profiler import LineProfiler
            except ImportError:
                return False
            self.profiler, self.problem = LineProfiler(), ""
            self.profiler.enable()
            threading.setprofile(self._enable_in_thread)
        return bool(self.profiler)

    def _enable_in_thread(self, *_: object) -> None:
        sys.setprofile(None)
        # A thread that has the id of an ended one would count as enabled already.
        self.profiler.disable()
        self.profiler.enable()

    def _concerns(self, module: str) -> bool:
        return any(is_within(name, module) or is_within(module, name) for name in self.wanted)

    def _run(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        module = getattr(namespace.get("__spec__"), "name", None) or Path(code.co_filename).stem
        if self._concerns(module) and self._is_ready():
            exec(self._registered(code, module, namespace["__name__"] == "__main__"), namespace)
            self._unmark_kernels(namespace)
        else:
            exec(code, namespace)
        if module == "line_profiler":
            namespace["profile"] = self.decorate

    def _unmark_kernels(self, namespace: dict[str, Any]) -> None:
        """Numba would take marked code for new, and compile it in the profiled time."""
        for value in namespace.values():
            if any(kind.__name__ == "CPUDispatcher" for kind in type(value).__mro__):
                code = value.py_func.__code__
                value.py_func.__code__ = self.unmarked.get(code, code)

    def _registered(self, code: types.CodeType, name: str, is_script: bool) -> types.CodeType:
        """line_profiler marks the code that it watches, so the marked copy has to be what runs."""
        constants = tuple(
            self._registered(inner, f"{name}.{inner.co_name}", False)
            if _is_definition(inner)
            else inner
            for inner in code.co_consts
        )
        code = code.replace(co_consts=constants)
        is_chosen = any(is_within(name, wanted) for wanted in self.wanted)
        if not (is_chosen and (is_script or code.co_flags & CO_OPTIMIZED)):
            return code
        closure = tuple(types.CellType() for _ in code.co_freevars)
        stand_in = types.FunctionType(code, {}, closure=closure)
        self.profiler.add_function(stand_in)
        self.names[code.co_filename, code.co_firstlineno] = name
        self.unmarked[stand_in.__code__] = code
        return stand_in.__code__

    def _script_runner(self) -> Any:
        """Python compiles and runs the main script in C; its audit event is the only way in."""

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "cpython.run_file":
                path, namespace = Path(arguments[0]).absolute(), vars(sys.modules["__main__"])
                namespace["__file__"] = str(path)
                code = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
                self._run(code, namespace)
                sys.exit(0)

        vars(hook)["__cantrace__"] = True
        return hook


class Recording:
    """One process's measurements, saved however it ends, short of SIGKILL."""

    def __init__(self, probe: Probe, folder: Path) -> None:
        self.probe, self.folder = probe, folder
        self.program = " ".join(getattr(sys, "orig_argv", sys.argv))
        self.script = sys.argv[0]
        self.forks = -1
        self.is_saved = False
        self._wakeup = -1
        self._start()
        # A child ended before it has started afresh would save its parent's counts as its own.
        self._forking = threading.local()
        os.register_at_fork(after_in_child=self._start)
        os.register_at_fork(
            before=self._hold_sigterm,
            after_in_parent=self._release_sigterm,
            after_in_child=self._release_sigterm,
        )
        atexit.register(self._save)
        # Children of multiprocessing skip atexit, and a Pool ends its workers with SIGTERM.
        self._exit, vars(os)["_exit"] = os._exit, self._save_and_exit
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._on_sigterm)

    def _hold_sigterm(self) -> None:
        self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def _release_sigterm(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._forking.mask)

    def _start(self) -> None:
        self.forks, self.is_saved = self.forks + 1, False
        self._write({"is_complete": False})
        self._watch_for_sigterm()
        self.probe.start()

    def _watch_for_sigterm(self) -> None:
        """Python can miss a signal that comes as it starts to wait, and a Pool sends only one."""
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        before = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        if before not in (-1, self._wakeup):
            signal.set_wakeup_fd(before)
        self._wakeup = writer
        _thread.start_new_thread(self._repeat_sigterm, (reader, threading.get_ident()))

    def _repeat_sigterm(self, reader: int, main_thread: int) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while received := os.read(reader, 64):
            while signal.SIGTERM in received and not self.is_saved:
                time.sleep(0.1)
                if signal.getsignal(signal.SIGTERM) != self._on_sigterm:
                    break
                signal.pthread_kill(main_thread, signal.SIGTERM)

    def _write(self, content: dict[str, Any]) -> None:
        own = {"script": self.script, "program": self.program, "forks": self.forks}
        draft = self.folder / f"{os.getpid()}.draft"
        draft.write_text(json.dumps({**own, **content}))
        draft.replace(draft.with_suffix(".json"))

    def _save(self) -> None:
        if not self.is_saved:
            self.is_saved = True
            measured = self.probe.finish(self.folder / str(os.getpid()))
            processes = sys.modules.get("multiprocessing.process")
            name = processes.current_process().name if processes else "MainProcess"
            self._write({"is_complete": True, "name": name, **measured})

    def _save_and_exit(self, status: int) -> None:
        try:
            self._save()
        finally:
            self._exit(status)

    def _on_sigterm(self, number: int, _: object) -> None:
        # Otherwise the process is ending anyway, and may be in the middle of saving.
        if not self.is_saved:
            self._save()
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)


def _run_shadowed() -> None:
    """The installation's own sitecustomize, which this one hides."""
    others = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.origin:
        runpy.run_path(spec.origin, run_name=__name__)


def _install(settings: dict[str, Any]) -> None:
    probes = {"cprofile": CallProbe, "sampling": Probe}
    profiler = settings["profiler"]
    probe = LineProbe(settings["functions"]) if profiler == "line" else probes[profiler]()
    vars(builtins)["profile"] = probe.decorate
    Recording(probe, Path(settings["folder"]))


if __name__ == "sitecustomize" and VARIABLE in os.environ:
    _run_shadowed()
    _install(json.loads(os.environ[VARIABLE]))
