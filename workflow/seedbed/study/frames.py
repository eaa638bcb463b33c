"""How many frames of the simulator one step, which is one decision of the agent, takes."""

import math
import re

from seedbed.study.env import ATARI, REPEAT, Env

ATARI_IDS = "ALE/|.*NoFrameskip"
USUAL_SKIP = 4
SKIPS = {
    REPEAT: "num_repeats",
    ATARI: "frame_skip",
    "AtariPreprocessing": "frame_skip",
    "AtariWrapper": "frame_skip",
    "MaxAndSkipEnv": "skip",
    "MaxAndSkipObservation": "skip",
}
"""Wrappers that hold an action, each with the argument that says for how long."""


def frames_per_step(label: str, env: Env) -> int | None:
    """From the study's text, since an import needs no simulator. None if it only has a hint."""
    unknown = " ".join(x.name for x in env.wrappers if x.name not in SKIPS)
    if re.search("repeat|skip", unknown, re.IGNORECASE):
        return None
    skips = {
        x.name: x.kwargs.get(SKIPS[x.name], USUAL_SKIP) for x in env.wrappers if x.name in SKIPS
    }
    env_id = (env.id or label).rpartition(":")[2]
    if re.match(ATARI_IDS, env_id) or ATARI in skips:
        if env.kwargs.get("obs_type") == "ram":
            skips["ALE"] = env.kwargs.get("frameskip", USUAL_SKIP if "ALE/" in env_id else 1)
        elif "AtariPreprocessing" not in skips:
            skips[ATARI] = skips.pop(REPEAT, skips.get(ATARI, USUAL_SKIP))
    return math.prod(skips.values()) if all(type(x) is int for x in skips.values()) else None
