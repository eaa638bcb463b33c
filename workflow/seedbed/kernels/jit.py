"""Compiling inner loops with Numba, once for each kind of CPU, and keeping them on disk."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding  # type: ignore[import-untyped]
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.registry import CPUDispatcher
from numba.core.runtime.nrt import rtsys

from seedbed import files
from seedbed.telemetry import clock

Function = TypeVar("Function", bound=Callable[..., Any])

_config: Any = numba.config
CPU: str = _config.CPU_NAME or binding.get_host_cpu_name()
_features = get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _features.split(",") if name.startswith("+"))
"""The instructions that kernels are compiled for."""
LONGEST_WAIT_S = 120
"""For another process to compile a kernel. It may have been suspended."""
STUDY_CACHE = Path(".snakemake/numba")

# Numba notices edits to a kernel's own file, but not to the files of the functions that it calls.
_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VARIANT = hashlib.sha256(f"{CPU} {sorted(FEATURES)}".encode() + _sources).hexdigest()[:8]


def kernel(*float_flags: str) -> Callable[[Function], Function]:
    """Compile on first use. Call a kernel from Python with one set of types only.

    Numba writes each cache file atomically but numbers a function's variants as it meets them, so
    two jobs could file different code under one number. One signature per function and a name per
    CPU leave one variant to each file, however many jobs and node types start at once.

    `float_flags` are LLVM's: `contract` fuses multiply and add, `reassoc` lets a sum be vectorised.
    Both make the bits depend on the CPU, so Seedbed's own kernels use neither.
    """
    return lambda function: _compiled(function, fastmath=set(float_flags))


def subroutine(function: Function) -> Function:
    """Only other compiled code can call it. It compiles sooner, as it counts no references.

    So it must neither make an array nor return one.
    """
    return _compiled(function, _nrt=False, no_cpython_wrapper=True)


def _compiled(function: Function, **options: Any) -> Function:
    function.__qualname__ += f"_{_VARIANT}"
    options |= {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, _Kernel(function, locals={}, targetoptions=options))


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports its whole compiler, a sixth of a short job's start-up."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


class _Kernel(CPUDispatcher):
    def enable_caching(self) -> None:
        self._cache: Any = _Cache(self.py_func)  # type: ignore[no-untyped-call]

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a variant for each constant that a caller passes."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)

    def compile(self, sig: Any) -> Any:
        with clock.standing_still(), self._turn_to_compile():
            try:
                return super().compile(sig)
            except OSError:
                # A full disk costs the next process some time, and this one nothing.
                self._cache.disable()
                return super().compile(sig)

    @contextmanager
    def _turn_to_compile(self) -> Iterator[None]:
        """Of the jobs that start together, one compiles and the others load what it has saved."""
        folder, name = self._cache_folder(), self.py_func.__qualname__.rpartition(".")[2]
        deadline = time.monotonic() + LONGEST_WAIT_S
        with ExitStack() as held:
            with suppress(OSError):
                while folder and not any(folder.glob(f"*.{name}-*.nbc")):
                    if lock := files.lock(folder / f"{name}.lock", wait=False):
                        held.enter_context(lock)
                    if lock or time.monotonic() > deadline:
                        break
                    time.sleep(0.05)
            yield

    def _cache_folder(self) -> Path | None:
        """Numba tries NUMBA_CACHE_DIR, the installation and the home folder, in that order."""
        if self.stats.cache_path is None:
            try:
                self.enable_caching()
            except RuntimeError:
                if not STUDY_CACHE.parent.is_dir():
                    return None
                _config.CACHE_DIR = str(STUDY_CACHE.absolute())
                with suppress(RuntimeError):
                    self.enable_caching()
        return Path(self.stats.cache_path) if self.stats.cache_path else None
