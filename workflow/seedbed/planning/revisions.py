"""Which revision of an algorithm a cell is reported from. An upgrade never retrains by itself."""

from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.runs.paths import missing_seeds
from seedbed.study.model import Study
from seedbed.study.spec import Spec

ASK = "`--config retrain_outdated=true`"


def choose_revision(
    current: Spec, study: Study, results: Path, cell: str
) -> tuple[Spec, str | None]:
    """The spec to use, and a notice if it is an older one."""
    if current.revision == 1 or study.retrain_outdated:
        return current, None
    specs = [current.replace(revision=revision) for revision in range(current.revision, 0, -1)]
    stored = [len(study.seeds) - len(missing_seeds(results, spec, study.seeds)) for spec in specs]
    if len(study.seeds) in stored:
        spec = specs[stored.index(len(study.seeds))]
        notice = (
            f"{cell} is reported from runs of revision {spec.revision}; the installed algorithm "
            f"is revision {current.revision}. To train it again, add {ASK}."
        )
        return spec, None if spec.revision == current.revision else notice
    if stored[0] or not any(stored):
        return current, None
    raise SeedbedError(
        f"{cell} has {max(stored)} of its {len(study.seeds)} seeds stored from an older revision "
        f"of the algorithm, and revisions are never mixed. To train all its seeds with revision "
        f"{current.revision}, add {ASK}. The old runs stay."
    )
