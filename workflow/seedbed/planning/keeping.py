"""What runs are to keep for their children and curves, and which finished ones lack it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from seedbed.errors import SeedbedError, counted, listed
from seedbed.planning.packing import Capacity, make_packs
from seedbed.planning.similar import Missing
from seedbed.runs.kept import lacking, why_not_replayed
from seedbed.runs.store import Run
from seedbed.study.grid import Cell, Grid
from seedbed.study.pack import PlannedPack
from seedbed.study.spec import Spec


class Keeping:
    def __init__(self, grid: Grid, cells: Sequence[tuple[Cell, Spec]], missing: Missing) -> None:
        """`cells` has each spec once."""
        self._grid, self._missing = grid, missing
        self._parents = {
            x.start_from.spec.digest for _, x in cells if x.start_from and not x.command
        }
        self._working = {spec.digest: set(seeds) for _, spec, seeds in missing}
        self._wanted_states: dict[str, set[int]] = defaultdict(set)
        self._replays: list[tuple[Cell, Spec, list[int]]] = []
        self._refused: dict[str, list[str]] = defaultdict(list)
        self._core_s = 0.0
        # A child that is played again needs its own parent's state.
        for cell, spec in sorted(cells, key=lambda each: -each[1].generation):
            if seeds := list(self._to_replay(cell, spec)):
                self._replays.append((cell, spec, seeds))
                self._working.setdefault(spec.digest, set()).update(seeds)
            if spec.start_from and not spec.command:
                own = self._working.get(spec.digest, set())
                self._wanted_states[spec.start_from.spec.digest] |= own

    def _to_replay(self, cell: Cell, spec: Spec) -> Iterator[int]:
        states = self._wanted_states[spec.digest]
        for seed in cell.seeds if cell.kept_policies or states else []:
            run = Run.of(spec, seed, self._grid.results)
            # An unfinished or damaged run is reported elsewhere.
            with suppress(SeedbedError):
                if not lacking(run, cell.kept_policies, seed in states):
                    continue
                if (stored := run.read()).status != "completed":
                    continue
                if why := why_not_replayed(run, stored):
                    self._refused[why].append(f"seed {seed} of {cell.label} on {cell.env}")
                else:
                    self._core_s += stored.core_s
                    yield seed

    def packs(self, capacity: Capacity) -> list[PlannedPack]:
        """Of the missing runs and of those that are played again, with what each waits for."""
        packs = make_packs(self._apart(self._missing), self._grid, capacity)
        for pack in packs:
            pack.keeps_state = pack.spec.digest in self._parents
        for pack in make_packs(self._apart(self._replays), self._grid, capacity):
            pack.is_replay, pack.tensorboard = True, None
            pack.keeps_state = bool(self._wanted_states[pack.spec.digest])
            packs.append(pack)
        names = {(x.spec.digest, seed): x.name for x in packs for seed in x.seeds}
        for pack in packs:
            if parent := pack.spec.start_from:
                own = (names.get((parent.spec.digest, seed)) for seed in pack.seeds)
                pack.parents = list(dict.fromkeys(filter(None, own)))
        return packs

    def _apart(self, work: Missing) -> list[tuple[Cell, Spec, list[int]]]:
        """So that a parent that keeps failing holds up no child whose parent is ready."""
        parts = []
        for cell, spec, seeds in work:
            busy = self._working.get(spec.start_from.spec.digest, ()) if spec.start_from else ()
            halves = [x for x in seeds if x not in busy], [x for x in seeds if x in busy]
            parts += [(cell, spec, half) for half in halves if half]
        return parts

    def reasons(self) -> Iterator[str]:
        if self._replays:
            runs = sum(len(seeds) for _, _, seeds in self._replays)
            steps = sum(spec.steps * len(seeds) for _, spec, seeds in self._replays)
            cells = listed((f"{cell.label} on {cell.env}" for cell, _, _ in self._replays), 3)
            yield (
                f"To add policies or states that were not kept, {counted(runs, 'finished run')} of "
                f"{cells} will be played again: {steps:,} steps, which took "
                f"{self._core_s / 3600:.2g} core-hours. Their results stay as they are."
            )
        for why, names in self._refused.items():
            yield f"Nothing can be added to {listed(names, 3)}: {why}. Delete it to train it anew."
