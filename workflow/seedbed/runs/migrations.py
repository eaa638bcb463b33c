"""All that is known of what earlier releases stored. `tests/released/` has runs of each.

Stored files are never rewritten: they are read as they are, with the help of what is here.
The policies of agents and plug-ins are pickles, which name classes and functions in `training/` and
`kernels/`. None of those has moved since. One that does must be given its former name here.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from seedbed.runs.model import Metrics
from seedbed.study.builtin import ON_POLICY, RANDOM
from seedbed.study.grid import Grid
from seedbed.study.spec import Spec

RECORDED_LATER = {"cpu_model", "cpu_features", "cpu_overrides", "kernels", "portable"}
"""Provenance that the first release left out, which is no sign that it differs."""

MENDED = {
    "lives": "in which each lost life was scored as an episode",
    "masks": "that ignored the env's legal actions",
    "actions": "that sent the env actions outside its space",
}
"""For each name in a spec's `mended`, what is wrong with runs that lack it."""
SHORT_EPISODES = (
    "in which its TimeLimit had no effect, as a shorter limit ended the episodes. Their scores "
    "cannot be compared with those of newer runs"
)
FALSE_BOUNDS = "that scaled their actions to bounds which only stand for infinity"


class Outdated(NamedTuple):
    """What an earlier release made of the same study."""

    spec: Spec
    why: str
    """It follows the word "runs"."""


def outdated_versions(
    spec: Spec, mask: str | None, shorter_limits: dict[str, Any] | None, has_false_bounds: bool
) -> list[Outdated]:
    """The newest first. `mask` is the study's own; `shorter_limits` are its kwargs and wrappers."""
    faulty = [Outdated(spec, FALSE_BOUNDS)] if has_false_bounds else []
    unmended = spec.replace(mended=[], action_mask=mask)
    if spec.mended:
        faulty.append(Outdated(unmended, ", and ".join(MENDED[name] for name in spec.mended)))
    if shorter_limits:
        faulty.append(Outdated(unmended.replace(**shorter_limits), SHORT_EPISODES))
    outdated = list(faulty)
    for revision in range(spec.revision - 1, 0, -1):
        why = f"of revision {revision}, while the installed algorithm is revision {spec.revision}"
        outdated.append(Outdated(spec.replace(revision=revision), why))
        outdated += [
            Outdated(old.spec.replace(revision=revision), f"{why}, and {old.why}") for old in faulty
        ]
    return outdated


def on_each_backend(spec: Spec) -> list[Spec]:
    """0.1.0 ran `random` on Gymnasium's envs, and those runs count and go on."""
    has_moved = spec.algorithm == RANDOM and spec.backend == "batched"
    return [spec, spec.replace(backend="gymnasium")] if has_moved else []


def follows_other_files(run: Metrics) -> bool:
    """0.1.0 followed neither named files nor editable installs, but did follow hidden `sources`."""
    return run.provenance.get("seedbed") == "0.1.0"


def without_hidden_files(code: Mapping[str, str], followed: Mapping[str, str]) -> dict[str, str]:
    return {
        name: digest
        for name, digest in code.items()
        if name in followed or not any(x[0] == "." != x[1:] for x in Path(name).parts)
    }


def distribution_of(algorithm: str, head: str) -> str | None:
    """For a policy that does not name its own, as those of the first release do not."""
    if algorithm in ON_POLICY:
        return "categorical" if head == "argmax" else "gaussian"
    if algorithm in ("dqn", "ddpg", "td3"):
        return "none"
    return "squashed_gaussian" if algorithm == "sac" else None


def reported_grid(content: dict[str, Any]) -> Grid:
    """From a report's files, in which the first release gave no cell seeds of its own."""
    grid = Grid.model_validate(content)
    for cell in grid.cells if not grid.searches else []:
        cell.seeds = cell.seeds or grid.study.seeds
    return grid
