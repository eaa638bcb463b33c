"""A seed's checkpoint file: a line of JSON that vouches for it, then the pickled state."""

import hashlib
import json
import pickle
from typing import Any

from seedbed.files import writing_atomically
from seedbed.runs.store import Run


def save(run: Run, step: int, made_with: dict[str, Any], state: Any) -> None:
    """Straight into the file, since a replay buffer may not fit into memory twice."""

    def header(sha256: str) -> bytes:
        fields = _identity(run, made_with) | {"step": step, "sha256": sha256}
        fields["edited_code"] = run.spec.edited_code
        return json.dumps(fields).encode() + b"\n"

    with writing_atomically(run.checkpoint_path) as file:
        start = file.write(header(hashlib.sha256().hexdigest()))
        pickle.dump(state, file, pickle.HIGHEST_PROTOCOL)
        file.seek(start)
        final = header(hashlib.file_digest(file, "sha256").hexdigest())
        file.seek(0)
        file.write(final)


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
            # Or a run would not say that edited code had trained a part of it.
            if header.get("edited_code") not in (None, run.spec.edited_code):
                return 0
            is_whole = hashlib.file_digest(file, "sha256").hexdigest() == header["sha256"]
            return int(header["step"]) if is_whole else 0
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return 0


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
