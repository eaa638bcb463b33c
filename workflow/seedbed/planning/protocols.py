"""Finding a cell's runs after the study's evaluation protocol has changed.

Evaluating leaves training undisturbed, so those runs have the policies that new ones would get.
"""

from collections.abc import Sequence
from pathlib import Path

from seedbed.errors import listed
from seedbed.planning.revisions import ASK
from seedbed.runs.accepted import AcceptedEdits
from seedbed.runs.paths import METRICS_FILE, cell_folder, missing_seeds, run_folder
from seedbed.runs.store import spec_of
from seedbed.study.model import Evaluation, Study
from seedbed.study.spec import Spec


class StoredProtocols:
    """Its methods take a cell's versions: its spec, and what earlier releases made of it."""

    def __init__(self, study: Study, results: Path, edits: AcceptedEdits) -> None:
        self.study, self.results, self.edits = study, results, edits
        self._by_folder: dict[Path, list[Evaluation]] = {}

    def others(self, versions: Sequence[Spec]) -> list[Evaluation]:
        """Those to look under, if no run is stored under the study's own."""
        specs = map(self.edits.filed, versions)
        runs = (run_folder(self.results, x, seed) for x in specs for seed in self.study.seeds)
        if self.study.retrain_outdated or any((run / METRICS_FILE).exists() for run in runs):
            return []
        folder, wanted = cell_folder(self.results, versions[0]).parent, self.study.evaluation
        if folder not in self._by_folder:
            stored = filter(None, map(spec_of, sorted(folder.glob("*"))))
            found = dict.fromkeys(spec.evaluation for spec in stored)
            # A curve's other points would need policies that were not kept.
            self._by_folder[folder] = [
                x for x in found if x and x != wanted and x.points == wanted.points
            ]
        return self._by_folder[folder]

    def choose(self, versions: Sequence[Spec], others: Sequence[Evaluation]) -> Evaluation:
        """The one that the most seeds are stored under; the cell's own if there are none."""

        def stored(protocol: Evaluation) -> int:
            specs = (self.edits.filed(spec.replace(evaluation=protocol)) for spec in versions)
            missing = min(len(missing_seeds(self.results, x, self.study.seeds)) for x in specs)
            return len(self.study.seeds) - missing

        held = [(count, x) for x in others if (count := stored(x))]
        none = (0, versions[0].evaluation or self.study.evaluation)
        return max(held, key=lambda item: (item[0], item[1].episodes), default=none)[1]

    def notice(self, stored: Evaluation, cell: str) -> str:
        wanted = self.study.evaluation
        other = listed(f"`evaluation.{key}: {x}`" for key, x in stored if x != getattr(wanted, key))
        return (
            f"{cell} has runs stored with {other}, which its curves show. Its final results are "
            "those of their policies under the study's protocol. To train it again for the "
            f"curves, add {ASK}."
        )
