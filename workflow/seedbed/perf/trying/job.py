"""What runs in the process of a try. It does not fork, since a debugger needs the terminal."""

import signal
import sys
from bdb import BdbQuit
from pathlib import Path

from seedbed import processes
from seedbed.perf.trying.model import Request
from seedbed.perf.trying.script import try_script
from seedbed.study.importing import allow_local_imports


def try_cell(source: Path, folder: Path) -> None:
    """Leaves `answer.json`, unless the cell fails."""
    request = Request.model_validate_json(source.read_bytes())
    allow_local_imports()
    if request.pack.spec.command:
        if request.is_debugged:
            signal.signal(signal.SIGINT, lambda *_: None)  # It is meant for the script's debugger.
        processes.adopt_orphans()
        processes.limit_threads(request.pack.threads)
        answer = try_script(request, folder)
    else:
        from seedbed.jobs.train import import_training

        import_training()
        from seedbed.perf.trying.learner import try_learner

        try:
            answer = try_learner(request, folder)
        except BdbQuit:
            sys.exit(1)
    (folder / "answer.json").write_text(answer.model_dump_json())
