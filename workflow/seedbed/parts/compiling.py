"""`seedbed.compile`, which is `torch.compile` set up for whole updates that repeat exactly."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import MethodType
from typing import Any

import torch

from seedbed.runs.provenance import of_cpu
from seedbed.study.compiler import NO_COMPILER, cpp_compiler
from seedbed.study.settings import Settings
from seedbed.study.spec import digest_of
from seedbed.telemetry import clock

CACHE = "TORCHINDUCTOR_CACHE_DIR"
_is_suspended = _is_in_use = False


class Compiled:
    """It compiles at its first call, so a copy or a pickle holds only the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        global _is_in_use
        _is_in_use = True
        self.function = function
        self._compiled: Callable[..., Any] | None = None
        self._settings: tuple[Any, Any] = (None, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.function,)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        arguments = tuple(map(self._as_input, arguments))
        options = {name: self._as_input(value) for name, value in options.items()}
        if _is_suspended:
            return self.function(*arguments, **options)
        if self._compiled:
            return self._compiled(*arguments, **options)
        with clock.standing_still():
            self._compiled = _compiled(self.function)
            return self._compiled(*arguments, **options)

    def _as_input(self, value: Any) -> Any:
        """A float would be compiled in, and each trial of a search would compile for itself."""
        if isinstance(value, float):
            return torch.scalar_tensor(value)
        if isinstance(value, torch.Tensor) or not isinstance(value, Settings):
            return value
        if value is not self._settings[0]:
            floats = {name: self._as_input(x) for name, x in value if isinstance(x, float)}
            self._settings = value, value.model_copy(update=floats)
        return self._settings[1]


def compile(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function of tensors, which may hold the backward pass and the optimiser's step.

    A float argument reaches it as a tensor, and so does each float in a `Settings` argument.
    """
    return Compiled(function)


def _compiler() -> str | None:
    return None if os.environ.get("TORCHDYNAMO_DISABLE") == "1" else cpp_compiler()


def facts() -> dict[str, str]:
    """For a run's provenance, as the compiler decides how its numbers are rounded."""
    return {"seedbed.compile": _compiler() or "uncompiled"} if _is_in_use else {}


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    if not _compiler():
        if not cpp_compiler():
            print(f"Notice: {NO_COMPILER}.")
        return function
    _share_cache()
    from seedbed.parts.tracing import Traced

    return Traced(function)


@contextmanager
def uncompiled() -> Iterator[None]:
    """Within it, neither `seedbed.compile` nor `torch.compile` has an effect."""
    global _is_suspended
    before, _is_suspended = _is_suspended, True
    try:
        with ExitStack() as stack:
            if "torch._dynamo" in sys.modules:  # It takes seconds to import.
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            yield
    finally:
        _is_suspended = before


def start_afresh() -> None:
    """Torch compiles by what it has met before, so a run must not see its job's earlier runs."""
    if "torch._inductor.compile_fx" in sys.modules:
        torch.compiler.reset()


def _share_cache() -> None:
    """Torch's own folder is in /tmp, which nodes do not share. Code suits one kind of CPU only."""
    if not Path(os.environ.get(CACHE, "torchinductor_")).name.startswith("torchinductor_"):
        return  # Set by the user, and not by an import of torch.
    with suppress(OSError, RuntimeError):
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = home / "seedbed/inductor" / digest_of(of_cpu())
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            os.environ[CACHE] = str(folder)
