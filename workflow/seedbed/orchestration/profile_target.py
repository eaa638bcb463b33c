"""The workflow's `profile` target. As in training, a job reads a frozen request, not the study."""

import sys
from pathlib import Path
from typing import Any

from seedbed.errors import explained
from seedbed.files import write_atomically
from seedbed.orchestration.internals import Workflow
from seedbed.perf.profile.request import PROFILES, Request
from seedbed.perf.side_runs.choosing import choose_cells
from seedbed.study.grid import Grid
from seedbed.study.pack import PlannedPack


class ProfileTarget:
    summary = f"{PROFILES}/{{name}}/summary.txt"
    log = "results/logs/profile/{name}.log"

    def __init__(self, workflow: Workflow, grid: Grid, call: str) -> None:
        self._workflow, self._grid = workflow, grid
        self._suffix = call.rpartition("-")[2]
        self.names = rf"[^/]+\.{self._suffix}"
        """New in each call, so that asking again profiles again, and different for each study."""
        self._requests: dict[str, Request] = {}

    @property
    def is_requested(self) -> bool:
        return bool(self._requests)

    @explained("profile")
    def summaries(self, _: Any) -> list[str]:
        settings = self._grid.study.profile
        cells = [] if self._requests else choose_cells(self._grid, settings.algorithm, settings.env)
        for index, cell in enumerate(cells):
            request = Request.of(self._grid, cell, settings)
            name = f"{request.new_name()}.{index}.{self._suffix}"
            self._requests[name] = request
            if not self._workflow.is_dry_run:
                write_atomically(self._frozen(name), request.model_dump_json())
        return [self.summary.format(name=name) for name in self._requests]

    def _frozen(self, name: str) -> Path:
        return self._workflow.locate(PROFILES) / name / "request.json"

    def request(self, wildcards: Any) -> str:
        return str(self._frozen(wildcards.name))

    def pack(self, wildcards: Any) -> PlannedPack:
        frozen, request = self._frozen(wildcards.name), self._requests.get(wildcards.name)
        return (request or Request.model_validate_json(frozen.read_bytes())).pack

    def threads(self, wildcards: Any) -> int:
        return self.pack(wildcards).threads

    def show(self) -> None:
        for name in self._requests:
            paths = (self._workflow.locate(x.format(name=name)) for x in (self.summary, self.log))
            if shown := next(filter(Path.exists, paths), None):
                print(f"\n{shown}:\n{shown.read_text(errors='replace')}", file=sys.stderr)
