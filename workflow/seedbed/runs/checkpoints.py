"""A seed's checkpoint file: a line of JSON that vouches for it, then the pickled state."""

import hashlib
import json
import pickle
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, listed
from seedbed.files import writing_atomically
from seedbed.runs import provenance
from seedbed.runs.paths import STATE_FILE
from seedbed.runs.store import Run


def save(run: Run, step: int, state: Any, path: Path | None = None) -> None:
    """Straight into the file, since a replay buffer may not fit into memory twice."""
    fields = {"digest": run.spec.digest, "seed": run.seed, "step": step}
    fields |= {"made_with": provenance.of_libraries(run.spec), "edited_code": run.spec.edited_code}

    def header(sha256: str) -> bytes:
        return json.dumps(fields | {"sha256": sha256}).encode() + b"\n"

    with writing_atomically(path or run.checkpoint_path) as file:
        start = file.write(header(hashlib.sha256().hexdigest()))
        pickle.dump(state, file, pickle.HIGHEST_PROTOCOL)
        file.seek(start)
        final = header(hashlib.file_digest(file, "sha256").hexdigest())
        file.seek(0)
        file.write(final)


def why_unusable(run: Run, reads_all: bool = False) -> str:
    """Why the run would start over though it has a checkpoint. Only `reads_all` sees a torn one."""
    try:
        with run.checkpoint_path.open("rb") as file:
            header = json.loads(file.readline())
            if (header["digest"], header["seed"]) != (run.spec.digest, run.seed):
                return "its checkpoint is another run's"
            if changed := provenance.changed_since(header["made_with"]):
                return f"{listed(changed)} changed since its checkpoint"
            # Or a run would not say that edited code had trained a part of it.
            if header.get("edited_code") not in (None, run.spec.edited_code):
                return "its checkpoint is from another edit of its code"
            if not reads_all or hashlib.file_digest(file, "sha256").hexdigest() == header["sha256"]:
                return ""
    except FileNotFoundError:
        return ""
    except (ValueError, KeyError, TypeError):
        pass
    return "its checkpoint is torn"


def saved_step(run: Run) -> int:
    """What the first line says, without reading a file that may have gigabytes."""
    try:
        with run.checkpoint_path.open("rb") as file:
            return int(json.loads(file.readline())["step"])
    except (OSError, ValueError, KeyError, TypeError):
        return 0


def load(run: Run) -> Any:
    with run.checkpoint_path.open("rb") as file:
        file.readline()
        return pickle.load(file)


def final_state(run: Run) -> Any:
    """It has the form of a checkpoint."""
    with (path := run.folder / STATE_FILE).open("rb") as file:
        header, start = file.readline(), file.tell()
        if hashlib.file_digest(file, "sha256").hexdigest().encode() not in header:
            raise SeedbedError(f"{path} is damaged. Delete it, and Seedbed makes it again.")
        file.seek(start)
        return pickle.load(file)
