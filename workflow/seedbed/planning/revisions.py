"""Which stored runs a cell is reported from. An upgrade never retrains by itself."""

from collections.abc import Sequence
from pathlib import Path

from seedbed.errors import SeedbedError
from seedbed.runs.accepted import AcceptedEdits
from seedbed.runs.migrations import Outdated
from seedbed.runs.paths import missing_seeds
from seedbed.study.model import Study
from seedbed.study.spec import Spec

ASK = "`--config retrain_outdated=true`"


def choose_revision(
    current: Spec | None,
    outdated: Sequence[Outdated],
    study: Study,
    results: Path,
    edits: AcceptedEdits,
    cell: str,
) -> tuple[Spec | None, str | None]:
    """The spec to use, and a notice if it is an older one. `current` is None if not applicable."""
    current = current and edits.filed(current)
    if not outdated or study.retrain_outdated:
        return current, None

    def count(spec: Spec) -> int:
        return len(study.seeds) - len(missing_seeds(results, spec, study.seeds))

    stored_now, specs = count(current) if current else 0, [edits.filed(x.spec) for x in outdated]
    stored = list(map(count, specs))
    most = stored.index(max(stored))
    if stored_now == len(study.seeds) or not stored[most]:
        return current, None
    remedy = f"To {'train all its seeds anew' if current else 'leave it out'}, add {ASK}."
    if stored[most] == len(study.seeds):
        return specs[most], f"{cell} is reported from runs {outdated[most].why}. {remedy}"
    if stored_now:
        return current, None
    raise SeedbedError(
        f"{cell} has {stored[most]} of its {len(study.seeds)} seeds stored as runs "
        f"{outdated[most].why}. Older and newer runs are never mixed. {remedy} The old runs stay."
    )
