"""`--pdb`: opening the debugger in the user's own code, where a run went wrong."""

import math
import pdb
import sys
import traceback
from bdb import BdbQuit
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any, NoReturn

import torch

from seedbed.errors import SeedbedError
from seedbed.imports.logs import is_loss
from seedbed.training.roster import Roster


@contextmanager
def post_mortem(own_files: Sequence[Path]) -> Iterator[None]:
    """Training survives a crashed env and a diverged seed, so it watches the calls for those."""
    files = set(map(str, own_files))

    def watch(frame: FrameType, event: str, value: Any) -> None:
        caller = frame.f_back.f_globals.get("__name__", "") if frame.f_back else ""
        if event == "return" and isinstance(value, dict) and frame.f_code.co_filename in files:
            for name in filter(lambda name: _is_diverged(name, value[name]), value):
                _debug(f"{name} is not finite.", frame, files)
        elif event == "call" and frame.f_code is Roster.drop.__code__:
            what = frame.f_locals["not_finite"] or "A number"
            _debug(frame.f_locals["crash"] or f"{what} is not finite.", frame, files)
        elif frame.f_code is traceback.format_exc.__code__ and caller.startswith("seedbed.envs"):
            _debug(traceback.format_exc(), frame.f_back, files)

    sys.setprofile(watch)
    try:
        yield
    except BdbQuit:
        raise
    except Exception as error:
        sys.setprofile(None)
        text = f"Error: {error}" if isinstance(error, SeedbedError) else traceback.format_exc()
        _debug(text, None, files)
    finally:
        sys.setprofile(None)


def _is_diverged(name: object, value: object) -> bool:
    if not is_loss(str(name)):
        return False
    if isinstance(value, torch.Tensor):
        return not value.isfinite().all()
    return isinstance(value, float) and not math.isfinite(value)


def _debug(message: str, frame: FrameType | None, files: set[str]) -> NoReturn:
    """On the calls that led to `frame` and on to any exception, down to the user's last."""
    calls = list(traceback.walk_stack(frame))[::-1] if frame else []
    calls += traceback.walk_tb(sys.exc_info()[2])
    own = [place for place, (call, _) in enumerate(calls) if call.f_code.co_filename in files]
    trace = None
    for call, line in reversed(calls[: own[-1] + 1] if own else calls):
        trace = TracebackType(trace, call, call.f_lasti, line)
    print(message, file=sys.stderr)
    pdb.post_mortem(trace)
    sys.exit(1)
