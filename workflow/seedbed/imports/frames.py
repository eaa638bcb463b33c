"""From the frames that some files count to decisions, which `steps` counts."""

from dataclasses import replace
from pathlib import Path

from seedbed import log
from seedbed.errors import SeedbedError
from seedbed.imports.logs import Logs
from seedbed.imports.paths import files_under
from seedbed.imports.points import Points
from seedbed.imports.readers import format_of
from seedbed.study.model import Study
from seedbed.study.reads import Reads


def in_decisions(logs: Logs, path: Path, reads: Reads, study: Study, env: str) -> Logs:
    frames, entry = study.frames_per_step(env), study.env(env)
    if reads.counts == "decisions" or (frames == 1 and not reads.counts):
        return logs
    files = files_under(path)
    kind = format_of(files, reads)
    tells = kind in ("seedbed", "sb3") or any(file.name == log.FILE_NAME for file in files)
    if not reads.counts:
        # CleanRL's and Stable-Baselines3's own tags count decisions.
        if tells or (kind == "tensorboard" and not reads.tag):
            return logs
        if reads.step_size and not entry.action_repeat:
            return logs
        raise SeedbedError(
            f"{env} repeats each action, so say what the steps in {path} count: `reads: {{counts: "
            "frames}` or `reads: {counts: decisions}`. Most papers' files count frames."
        )
    if tells:
        raise SeedbedError(f"the format of {path} tells what it counts; remove `reads.counts`")
    if frames is None or (frames == 1 and any(":" in wrapper.uses for wrapper in entry.wrappers)):
        raise SeedbedError(
            f"it counts frames, but Seedbed cannot tell for how many the wrappers of {env} hold an "
            "action. Give the env `action_repeat` in place of such a wrapper, or convert with "
            "`reads: {counts: decisions, step_size: 0.5}` or the like."
        )
    notices = [f"it counts frames, and each is a step, as {env} has no action_repeat"]
    return replace(
        logs,
        returns={
            measure: Points.of(x.steps / frames, x.values, x.seconds)
            for measure, x in logs.returns.items()
        },
        last_step=round(logs.last_step / frames),
        diverged_at=logs.diverged_at and round(logs.diverged_at / frames),
        notices=logs.notices + notices * (frames == 1),
    )
