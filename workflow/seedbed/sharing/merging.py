"""`seedbed merge`: adding the runs of an archive or folder to those that are stored."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from seedbed.errors import SeedbedError, counted, listed
from seedbed.files import copy_atomically, refuse_existing
from seedbed.runs.model import Metrics
from seedbed.runs.paths import (
    EVALUATIONS_FOLDER,
    KEPT_POLICY,
    METRICS_FILE,
    POLICY_FILE,
    STATE_FILE,
    UNTRUSTED_FILE,
)
from seedbed.runs.store import Run, read_metrics
from seedbed.runs.stored_evaluations import StoredEvaluation
from seedbed.sharing.incoming import IncomingRun, Member, opened
from seedbed.sharing.policies import holds_objects, refuse_other_weights
from seedbed.study.builtin import RANDOM

MAX_JSON_MB = 500
MAX_POLICY_MB = 4_000
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class Merge:
    def __init__(self, results: Path, is_trusted: bool = False) -> None:
        self._results, self._is_trusted = results, is_trusted
        self._added: dict[tuple[str, Path], list[int]] = defaultdict(list)
        self._same = self._evaluations = self._pickles = 0
        self._differing: list[str] = []
        self._has_accepted_edits = False
        self.refused: list[str] = []

    def add(self, source: Path) -> None:
        with opened(source) as incoming:
            self._has_accepted_edits |= incoming.has_accepted_edits
            for run in incoming.runs:
                try:
                    self._add(run)
                except SeedbedError as error:
                    # The advice after the first sentence is for one's own files.
                    self.refused.append(f"{run.place!r}: {str(error).partition('. ')[0]}")
                except _UNREADABLE as error:
                    why = str(error).partition("\n")[0]
                    self.refused.append(f"{run.place!r}: it cannot be read ({why})")
                except OSError as error:
                    raise SeedbedError(f"cannot merge {run.place!r}: {error}") from None

    def _add(self, incoming: IncomingRun) -> None:
        """All its files are checked before the first is written."""
        files = incoming.files
        for name, member in files.items():
            limit = MAX_JSON_MB if name.endswith(".json") else MAX_POLICY_MB
            if member.size > limit * 1e6:
                raise SeedbedError(f"its {name} is past the limit of {limit:,} MB")
        theirs = read_metrics(cast(Path, files[METRICS_FILE].path))
        run = Run.of(theirs.spec, theirs.seed, self._results)
        if run.folder != self._results / "runs" / incoming.place:
            raise SeedbedError(f"its {METRICS_FILE} holds another run")
        evaluations = {
            name: StoredEvaluation.model_validate_json(member.path.read_bytes())
            for name, member in files.items()
            if name.startswith(EVALUATIONS_FOLDER)
        }
        is_pickle = False
        if policy := files.get(POLICY_FILE):
            with policy.path.open("rb") as file:
                is_pickle = holds_objects(file) and theirs.algorithm != RANDOM
                file.seek(0)
                refuse_other_weights(file, theirs)
            is_pickle &= not theirs.spec.is_built_in
        name = f"{theirs.algorithm} on {theirs.env}"
        name = name if name.isprintable() else ascii(name)
        if lock := run.claim(wait=False):
            with lock:
                # One that is here belongs to no finished run.
                (run.folder / POLICY_FILE).unlink(missing_ok=True)
                run.forget_kept()
                if policy:
                    self._add_policy(policy, run, is_pickle)
                _copy(files[METRICS_FILE], run.metrics_path)
                run.checkpoint_path.unlink(missing_ok=True)
            self._added[name, run.folder.parent].append(run.seed)
        elif not run.is_finished:
            raise SeedbedError("it is training here; merge again when that has ended")
        elif what := _difference(run.read(), theirs):
            self._differing.append(f"seed {run.seed} of {name} has {what} ({run.folder})")
            return
        else:
            self._same += 1
            if policy:
                self._add_policy(policy, run, is_pickle)
        for file_name, member in files.items():
            # These cannot be checked against the run's digest, and a state is always a pickle.
            if self._is_trusted and (KEPT_POLICY.fullmatch(file_name) or file_name == STATE_FILE):
                _copy(member, run.folder / file_name)
        for file_name, evaluation in evaluations.items():
            if evaluation.weights_digest != theirs.weights_digest:
                continue
            if _copy(files[file_name], path := run.folder / file_name):
                self._evaluations += 1
                continue
            if StoredEvaluation.model_validate_json(path.read_bytes()).values != evaluation.values:
                self._differing.append(f"seed {run.seed} of {name} has another evaluation ({path})")

    def _add_policy(self, policy: Member, run: Run, is_pickle: bool) -> None:
        path, mark = run.folder / POLICY_FILE, run.folder / UNTRUSTED_FILE
        if not path.exists():
            if not run.spec.is_built_in:
                mark.touch()
            _copy(policy, path)
            self._pickles += is_pickle and not self._is_trusted
        # Trust in this source says nothing of a file that came from another.
        if self._is_trusted and path.read_bytes() == policy.path.read_bytes():
            mark.unlink(missing_ok=True)

    def lines(self) -> Iterator[str]:
        for (name, cell), seeds in self._added.items():
            yield f"Added: seed {listed(sorted(seeds), 20)} of {name} ({cell})"
        yield from (f"Differs: {text}. Yours was kept." for text in self._differing)
        yield from (f"Not merged: {text}." for text in self.refused)
        if self._pickles:
            yield (
                f"{self._pickles:,} of the added policies hold Python objects. Loading one "
                "can run its author's code, so none is loaded or evaluated until you merge again "
                "with --trust."
            )
        if self._has_accepted_edits:
            yield (
                "Its author may have accepted edits to their code. That was not merged: if you "
                "agree, run `seedbed accept`."
            )
        added = sum(map(len, self._added.values()))
        if added or self._same or self._differing or self.refused:
            yield (
                f"Added {counted(added, 'run')} and {counted(self._evaluations, 'evaluation')}; "
                f"{self._same:,} already here, {len(self._differing):,} different, "
                f"{len(self.refused):,} not merged."
            )


def _copy(member: Member, target: Path) -> bool:
    """False if the target exists."""
    with suppress(FileExistsError):
        refuse_existing(target)
        copy_atomically(member.path, target, overwrite=False)
        return True
    return False


def _difference(ours: Metrics, theirs: Metrics) -> str:
    def returns(run: Metrics) -> Any:
        return run.status, run.train.returns, [(x.step, x.mean_return, x.returns) for x in run.eval]

    differs = {
        "other weights": ours.weights_digest != theirs.weights_digest,
        "other returns": returns(ours) != returns(theirs),
    }
    return " and ".join(what for what, is_so in differs.items() if is_so)
