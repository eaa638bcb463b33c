"""Results from elsewhere. What was read is kept until a file or a setting changes."""

import contextlib
import pickle
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.files import stamp, writing_atomically
from seedbed.imports.attempts import is_table
from seedbed.imports.outcomes import Imported, Scoring
from seedbed.imports.paths import imported_files, matches
from seedbed.imports.published import published_runs
from seedbed.runs.provenance import installed_version
from seedbed.study.grid import Import
from seedbed.study.model import Study
from seedbed.study.own_code import text_fingerprint
from seedbed.study.spec import digest_of

CACHE = Path(".snakemake/seedbed/imports")


def import_runs(label: str, source: Import, study: Study) -> Imported:
    if source.is_published:
        return published_runs(label, source, study)
    with _naming(label):
        kept = _cache_file(label, source, study)
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            imported: Imported = pickle.loads(kept.read_bytes())
            return imported
        imported = Scoring(label, source, study).imported()
    # A folder that cannot be written to only costs the time of reading again.
    with contextlib.suppress(OSError):
        for old in CACHE.glob(f"{kept.stem}.*"):
            old.unlink()
        if not imported.faults:
            with writing_atomically(kept) as file:
                pickle.dump(imported, file)
    return imported


def check(label: str, source: Import, study: Study, up_to_mb: float) -> Counter[str] | None:
    """The runs on each env. It reads tables of that size in all, but no folders of logs."""
    with _naming(label):
        size = sum(path.stat().st_size for path, _, _ in matches(source))
        if not source.is_published and (size >= up_to_mb * 10**6 or not is_table(source)):
            return None
    imported = import_runs(label, source, study)
    if imported.faults:
        raise SeedbedError(imported.faults[0])
    return Counter(run.env for run in imported.runs if run.status in ("completed", "diverged"))


def _cache_file(label: str, source: Import, study: Study) -> Path:
    """Its stem is the entry's, and its suffix is of all that the result depends on."""
    settings = source.model_dump_json(), study.model_dump_json(include={"envs", "score"})
    code = (
        text_fingerprint("imports", "runs", "study"),
        *map(installed_version, ("numpy", "pandas")),
    )
    state = digest_of([settings, code, list(map(stamp, imported_files(source)))])
    return CACHE / f"{digest_of([study.name, label])}.{state}"


@contextlib.contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except SeedbedError as error:
        raise SeedbedError(f"algorithms.{label}.import: {error}") from None
