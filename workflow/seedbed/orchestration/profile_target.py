"""The workflow's `profile` target. As in training, a job reads a frozen request, not the study."""

import math
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.files import write_atomically
from seedbed.perf.profile.request import PROFILES, Request
from seedbed.perf.side_runs.choosing import choose_cell
from seedbed.study.grid import Cell, Grid


class ProfileTarget:
    request = f"{PROFILES}/{{name}}/request.json"
    summary = f"{PROFILES}/{{name}}/summary.txt"
    log = "results/logs/profile/{name}.log"

    def __init__(self, grid: Grid | None, is_dry_run: bool) -> None:
        """There is no grid in a cluster job."""
        self._grid, self._is_dry_run = grid, is_dry_run
        self._requests: dict[str, Request] = {}

    @property
    def is_requested(self) -> bool:
        return bool(self._requests)

    def summaries(self, _: Any) -> list[str]:
        """Under new names in each call of Snakemake, so that asking again profiles again."""
        if self._grid and not self._requests:
            try:
                for cell in _cells(self._grid):
                    self._add(Request.of(self._grid, cell, self._grid.study.profile))
            except SeedbedError as error:
                raise SystemExit(f"Error in the study: profile: {error}") from None
        return [self.summary.format(name=name) for name in self._requests]

    def _add(self, request: Request) -> None:
        name = f"{request.new_name()}.{secrets.token_hex(2)}"
        self._requests[name] = request
        if not self._is_dry_run:
            write_atomically(Path(self.request.format(name=name)), request.model_dump_json())

    def resource(self, name: str) -> Callable[[Any], Any]:
        def answer(wildcards: Any) -> Any:
            frozen = Path(self.request.format(name=wildcards.name))
            request = self._requests.get(wildcards.name)
            request = request or Request.model_validate_json(frozen.read_bytes())
            return getattr(request.pack, name) or None

        return answer

    def runtime(self, wildcards: Any) -> int:
        minutes: float = self.resource("runtime")(wildcards)
        return math.ceil(minutes)

    def show(self) -> None:
        for name in self._requests:
            summary, log = (Path(path.format(name=name)) for path in (self.summary, self.log))
            if shown := next(filter(Path.exists, (summary, log)), None):
                print(f"\n{shown}:\n{shown.read_text(errors='replace')}", file=sys.stderr)


def _cells(grid: Grid) -> list[Cell]:
    settings = grid.study.profile
    runnable = [cell for cell in grid.cells if cell.spec]
    if not runnable:
        raise SeedbedError("all algorithms are imported from files, so there is nothing to run")
    cells = [
        cell
        for cell in runnable
        if settings.algorithm in (None, cell.label) and settings.env in (None, cell.env)
    ]
    # Where nothing matches, this says why.
    return cells or [choose_cell(grid, settings.algorithm or runnable[0].label, settings.env)]
