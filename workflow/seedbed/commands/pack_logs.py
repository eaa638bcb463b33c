"""Which of the logs that a command wrote are which seed's."""

import json
import re
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from seedbed import log
from seedbed.errors import SeedbedError, listed
from seedbed.imports.logs import Found, Logs
from seedbed.imports.paths import for_run
from seedbed.imports.readers import (
    READERS,
    curves_of,
    format_of,
    is_chosen,
    read_files,
    read_logs,
    table,
)
from seedbed.runs.store import Run
from seedbed.study.command_templates import takes_seeds
from seedbed.study.reads import Measure, Reads
from seedbed.study.spec import Spec

SEEDS_FILE = "seeds.json"
"""In the attempt of a pack's first run: the seeds in the order in which the command got them."""
_SEED_FOLDER = re.compile(r"seed[-_](\d+)")


def holder_of(attempt: Path) -> Path:
    """The attempt that keeps this one's files: itself, or that of its pack's first run."""
    return (attempt / "out").resolve().parent


def seeds_of(attempt: Path, run: Run) -> list[int]:
    path = holder_of(attempt) / SEEDS_FILE
    return json.loads(path.read_bytes()) if path.exists() else [run.seed]


class PackLogs:
    """A command with `{seeds}` gives each seed files of its own, or its rows of one file."""

    def __init__(
        self, spec: Spec, seeds: list[int], attempt: Path, files: list[Path], measure: Measure
    ) -> None:
        self.seeds, self._spec, self._measure = seeds, spec, measure
        self._attempt, self._files, self._reads = attempt, files, spec.reads or Reads()
        self._of_all = for_run(self._reads, spec.env, None)

    def of(self, seed: int) -> Logs:
        reads = for_run(self._reads, self._spec.env, seed)
        if (own := self.files_of(seed)) is not None:
            return read_logs(self._readable(own), reads, self._measure)
        tables = list(filter(table.recognises, self._chosen))
        if len(tables) == 1 and tables[0].suffix in (".npy", ".npz") and not reads.uses:
            with tempfile.TemporaryDirectory() as folder:
                row = self._save_row(tables[0], seed, Path(folder))
                return read_logs([row], reads, self._measure)
        if not (runs := [run for run in self._in_one_table if run.seed == seed]):
            raise SeedbedError(f"its table has no rows of seed {seed}")
        return curves_of(runs, self._files)

    def files_of(self, seed: int) -> list[Path] | None:
        """None if the seeds share a file."""
        if not takes_seeds(self._spec) or "{seed}" in (self._reads.tag or ""):
            return self._files
        if "{seed}" in (self._reads.file or ""):
            # `run{seed}*` of seed 1 also matches the files of seed 10.
            longer = [x for x in self.seeds if len(str(x)) > len(str(seed))]
            theirs = [for_run(self._reads, self._spec.env, other) for other in longer]
            return [file for file in self._files if not any(is_chosen(file, x) for x in theirs)]
        if self._owners:
            self._refuse_strangers(self._owners.values())
            if seed not in self._owners.values():
                raise SeedbedError(f"it wrote nothing for seed {seed}")
            return [file for file, owner in self._owners.items() if owner == seed]
        has_own_log = any(file.name == log.FILE_NAME for file in self._files)
        return self._files if has_own_log and len(self.seeds) == 1 else None

    @cached_property
    def _owners(self) -> dict[Path, int]:
        """The files in folders such as `seed-3`, if there are logs among them."""
        folders = ((x, name) for x in self._files for name in x.relative_to(self._attempt).parts)
        owners = {file: int(x[1]) for file, name in folders if (x := _SEED_FOLDER.fullmatch(name))}
        if self._reads.file:
            return owners if any(is_chosen(file, self._of_all) for file in owners) else {}
        has_logs = any(reader.recognises(file) for file in owners for reader in READERS.values())
        return owners if has_logs and not self._reads.uses else {}

    def _readable(self, files: list[Path]) -> list[Path]:
        return [self._attempt / "out"] if self._reads.uses and not self._reads.file else files

    @cached_property
    def _chosen(self) -> list[Path]:
        return [file for file in self._readable(self._files) if is_chosen(file, self._of_all)]

    @cached_property
    def _in_one_table(self) -> list[Found]:
        runs = read_files(self._readable(self._files), self._of_all, self._measure)
        is_table = format_of(self._chosen, self._of_all) == "table"
        if is_table and table.names_seeds(self._chosen, self._of_all):
            self._refuse_strangers(run.seed for run in runs)
            return runs
        if len(self.seeds) > 1:
            raise SeedbedError(
                f"its logs do not say which of the seeds {listed(self.seeds)} they are of. Log "
                "with RunLog(seed=k), add a `seed` column, or save an array with a row per seed"
            )
        return [Found(run.result, seed=self.seeds[0]) for run in runs]

    def _save_row(self, path: Path, seed: int, folder: Path) -> Path:
        """The file as it would be for this seed alone. Arrays with one axis are common to all."""
        try:
            content = np.load(path, allow_pickle=False)
            arrays = {path.name: content} if isinstance(content, np.ndarray) else dict(content)
        except (OSError, EOFError, ValueError, BadZipFile) as error:
            raise SeedbedError(f"{path} cannot be read: {error}") from None
        order = np.ravel(arrays.pop("seed", arrays.pop("seeds", self.seeds))).tolist()
        self._refuse_strangers(order)
        rows = {len(array) for array in arrays.values() if array.ndim > 1} or {1}
        if rows != {len(order)} or order.count(seed) != 1:
            shapes = listed(array.shape for array in arrays.values())
            raise SeedbedError(
                f"{path.name} needs a row for each of the seeds {listed(self.seeds)}, and has the "
                f"shape {shapes}"
            )
        row = order.index(seed)
        own: dict[str, Any] = {name: x[row] if x.ndim > 1 else x for name, x in arrays.items()}
        if path.name in own:
            np.save(folder / path.name, own[path.name])
        else:
            np.savez(folder / path.name, **own)
        return folder / path.name

    def _refuse_strangers(self, logged: Iterable[int | None]) -> None:
        """Positions that pass for seeds would credit each run with its neighbour's results."""
        if strangers := set(logged) - set(self.seeds):
            raise SeedbedError(
                f"it logged seed {listed(strangers)}, though it was given {listed(self.seeds)}. "
                "Log each seed under its own number, not its position"
            )
