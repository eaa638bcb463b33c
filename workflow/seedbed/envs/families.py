"""Other packages' families of envs, which run from their usual ids."""

import functools
import importlib
import math
import re
import sys
from enum import IntEnum
from types import SimpleNamespace
from typing import Any, NamedTuple

import gymnasium

from seedbed.study.frames import ATARI_IDS


class Family(NamedTuple):
    ids: str
    """A pattern for how its ids begin."""
    modules: tuple[str, ...]
    """Importing these registers the ids."""
    extra: str


FAMILIES = (
    Family(ATARI_IDS, ("ale_py",), "atari"),
    Family("MiniGrid-|BabyAI-", ("minigrid",), "minigrid"),
    Family(
        "Fetch(Reach|Push|Slide|Pick)|Hand(Reach|Manipulate)|Adroit|(Point|Ant)Maze_|FrankaKitchen",
        ("gymnasium_robotics",),
        "robotics",
    ),
    Family("dm_control/", ("dm_control", "shimmy"), "dm-control"),
    Family("MinAtar/", ("minatar.gym",), "minatar"),
    Family("popgym-", ("popgym",), "popgym"),
)
EXTRAS = {
    module.partition(".")[0]: family.extra for family in FAMILIES for module in family.modules
}
EXTRAS |= {"mujoco": "mujoco", "box2d": "box2d"}
"""The extra that installs each package."""


def family_of(name: str) -> Family | None:
    return next((family for family in FAMILIES if re.match(family.ids, name)), None)


def complete_imported(name: str) -> None:
    """Do what a family's import leaves undone, whoever imported it."""
    if name.startswith("MinAtar/") and name not in gymnasium.registry:
        _register_minatar()
    if sys.modules.get("gymnasium_robotics"):
        _mend_joint_types()
    if mujoco := sys.modules.get("mujoco"):
        mujoco.set_mju_user_warning(_warn_once)


@functools.lru_cache
def _warn_once(message: str) -> None:
    """MuJoCo would repeat what it thinks of a model for every copy of the env."""
    print(f"MuJoCo: {message}", file=sys.stderr)


@functools.cache
def _register_minatar() -> None:
    importlib.import_module("minatar.gym").register_envs()


@functools.cache
def _mend_joint_types() -> None:
    """Gymnasium-Robotics 1.4.2 needs MuJoCo's enums to equal NumPy's integers; 4.2's don't."""
    mujoco = importlib.import_module("mujoco")
    joints = {name: int(joint) for name, joint in mujoco.mjtJoint.__members__.items()}
    mended = vars(mujoco) | {"mjtJoint": IntEnum("mjtJoint", joints)}
    helpers = importlib.import_module("gymnasium_robotics.utils.mujoco_utils")
    vars(helpers)["mujoco"] = SimpleNamespace(**mended)


def built_in_limit(env: Any) -> tuple[float, str]:
    """After how many steps an unwrapped env ends an episode by itself, and how to change that."""
    packages = {kind.__module__.partition(".")[0] for kind in type(env).__mro__}
    if "minigrid" in packages:
        return env.max_steps or math.inf, "Set `max_steps` in its `kwargs`."
    if "shimmy" in packages:
        steps = getattr(getattr(env, "_env", None), "_step_limit", math.inf)
        return steps, "Set `task_kwargs: {time_limit: SECONDS}` in its `kwargs`."
    if "popgym" in packages:
        return getattr(env, "max_episode_length", math.inf), "Choose a longer variant of the task."
    return math.inf, ""


def frames_per_second(env: Any) -> float | None:
    """Of an unwrapped env. Shimmy's `render_fps` for dm_control is milliseconds per step."""
    if type(env).__name__ == "DmControlCompatibilityV0":
        return float(1 / env.control_timestep())
    fps: float | None = env.metadata.get("render_fps")
    return fps
