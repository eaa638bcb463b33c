"""Telling a damaged run from a finished one, quickly enough to do it for a whole study."""

import os
import re
import zipfile

from seedbed.errors import SeedbedError
from seedbed.runs.paths import POLICY_FILE
from seedbed.runs.store import Run, read_spec

_WHOLE_END = re.compile(rb'"weights_digest":(null|"[0-9a-f]{64}")\}\s*\Z')


def damage_of(run: Run) -> str | None:
    """Of a run that has a `metrics.json`. It looks at the files' ends; a report reads all."""
    try:
        with run.metrics_path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 200))
            is_whole = _WHOLE_END.search(file.read())
        if not is_whole or read_spec(run.metrics_path).digest != run.spec.digest:
            run.read()
    except OSError as error:
        return f"cannot read {run.metrics_path}: {error.strerror}"
    except SeedbedError as error:
        return str(error)
    # Torch saves a zip file, whose directory comes last.
    if (policy := run.folder / POLICY_FILE).exists() and not zipfile.is_zipfile(policy):
        return (
            f"{policy} is damaged (it is empty or cut off). Restore it from a backup, or delete "
            "its folder to train the run again."
        )
    return None
