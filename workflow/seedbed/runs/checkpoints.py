"""A seed's checkpoint file: a line of JSON that vouches for it, then the pickled state."""

import hashlib
import json
import pickle
from typing import Any

from seedbed.files import write_atomically
from seedbed.runs.store import Run


def save(run: Run, step: int, made_with: dict[str, Any], state: Any) -> None:
    body = pickle.dumps(state, pickle.HIGHEST_PROTOCOL)
    header = _identity(run, made_with) | {"step": step, "sha256": hashlib.sha256(body).hexdigest()}
    write_atomically(run.checkpoint_path, json.dumps(header).encode() + b"\n" + body)


def _identity(run: Run, made_with: dict[str, Any]) -> dict[str, Any]:
    return {"digest": run.spec.digest, "seed": run.seed, "made_with": made_with}


def usable_step(run: Run, made_with: dict[str, Any] | None = None) -> int:
    """The step to resume from: 0 unless the file is whole and this run's, from this code."""
    try:
        with run.checkpoint_path.open("rb") as file:
            header = json.loads(file.readline())
            expected = _identity(run, made_with or header["made_with"])
            if any(header[key] != value for key, value in expected.items()):
                return 0
            is_whole = hashlib.file_digest(file, "sha256").hexdigest() == header["sha256"]
            return int(header["step"]) if is_whole else 0
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return 0


def load(run: Run) -> Any:
    with run.checkpoint_path.open("rb") as file:
        file.readline()
        return pickle.load(file)
