"""What a run was made with, beyond what its digest covers."""

import os
import platform
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from seedbed.study.evaluation_spec import EvaluationSpec
from seedbed.study.own_code import training_fingerprint
from seedbed.study.spec import Spec
from seedbed.version import __version__

ALWAYS = ("torch", "numpy", "scipy", "numba", "gymnasium")
IF_USED = {"mujoco": "mujoco", "Box2D": "box2d", "ale_py": "ale-py"}
IF_USED |= {"stable_baselines3": "stable-baselines3", "sb3_contrib": "sb3-contrib"}
IF_USED |= {name: name for name in ("minigrid", "shimmy", "dm_control", "minatar", "popgym")}
IF_USED["gymnasium_robotics"] = "gymnasium_robotics"
CPU_MODEL = ("vendor_id", "cpu family", "model", "CPU implementer", "CPU part")
VECTOR_FLAGS = ("avx", "fma", "amx", "sse4", "asimd", "sve")
CPU_OVERRIDES = (
    "ATEN_CPU_CAPABILITY",
    "GLIBC_TUNABLES",
    "MKL_CBWR",
    "MKL_ENABLE_INSTRUCTIONS",
    "NPY_DISABLE_CPU_FEATURES",
    "NPY_ENABLE_CPU_FEATURES",
    "NUMBA_CPU_FEATURES",
    "NUMBA_CPU_NAME",
    "NUMBA_ENABLE_AVX",
    "ONEDNN_MAX_CPU_ISA",
    "OPENBLAS_CORETYPE",
)
"""Variables that make a library use other routines than it would choose for the CPU."""


@cache
def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


@cache
def _cpuinfo() -> dict[str, str]:
    """Of the first CPU."""
    path = Path("/proc/cpuinfo")
    lines = path.read_text().partition("\n\n")[0].splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


def cpu_name() -> str:
    return _cpuinfo().get("model name", platform.machine())


def of_cpu() -> dict[str, Any]:
    """What libraries choose their routines by. One name may stand for several models."""
    info = _cpuinfo()
    flags = (info.get("flags") or info.get("Features", "")).split()
    return {
        "cpu": cpu_name(),
        "cpu_model": ", ".join(f"{key} {info[key]}" for key in CPU_MODEL if key in info),
        "cpu_features": " ".join(sorted(x for x in flags if x.startswith(VECTOR_FLAGS))),
        "cpu_overrides": {name: os.environ[name] for name in CPU_OVERRIDES if name in os.environ},
    }


def _git() -> dict[str, Any] | None:
    if not shutil.which("git"):
        return None
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    if not lines:
        return None
    return {"commit": lines[0].split()[-1], "dirty": any(line[0] != "#" for line in lines)}


def of_job(threads: int) -> dict[str, Any]:
    return {
        "seedbed": __version__,
        "git": _git(),
        "host": platform.node(),
        "platform": platform.platform(),
        **of_cpu(),
        "threads": threads,
        "slurm_job_id": os.environ.get("SLURM_JOB_ID"),
        "cuda_visible_devices": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def of_libraries(spec: Spec | EvaluationSpec) -> dict[str, Any]:
    """For runs that Seedbed trains itself; a command brings its own libraries."""
    used = [*ALWAYS, *(package for module, package in IF_USED.items() if module in sys.modules)]
    named = [spec.env, getattr(spec, "algorithm", ""), *(x.uses for x in spec.wrappers)]
    used += (re.split("[.:]", name)[0] for name in named if ":" in name)
    versions = {package: installed_version(package) for package in used if package != "seedbed"}
    return {
        "code_fingerprint": training_fingerprint(),
        "python": platform.python_version(),
        "packages": {package: version for package, version in versions.items() if version},
    }


def changed_since(made_with: dict[str, Any]) -> list[str]:
    """What is installed otherwise than `of_libraries` once found it."""
    then = {"Python": made_with["python"], **made_with["packages"]}
    now = {name: installed_version(name) for name in then} | {"Python": platform.python_version()}
    changed = [f"{name} ({x} to {now[name]})" for name, x in then.items() if x != now[name]]
    is_same_code = made_with["code_fingerprint"] == training_fingerprint()
    return changed if is_same_code else [*changed, "Seedbed's training code"]
