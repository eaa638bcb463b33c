"""Spreading local jobs over the visible GPUs."""

import os
import platform
import shutil
import subprocess
from itertools import count
from pathlib import Path

from seedbed import files

SEATS = Path(".snakemake/seedbed/gpus")


def visible_gpus() -> list[str]:
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in named.replace(" ", "").split(",") if gpu and gpu != "-1"]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    return answer.stdout.split() if answer.returncode == 0 else []


def take_gpus(wanted: int) -> list[files.Lock]:
    """Narrow `CUDA_VISIBLE_DEVICES` to the GPUs with the fewest jobs. Keep the locks meanwhile."""
    visible = visible_gpus() if wanted else []
    if len(visible) <= wanted:
        return []
    taken: dict[str, files.Lock] = {}
    seats = ((gpu, seat) for seat in count() for gpu in visible if gpu not in taken)
    while len(taken) < wanted:
        gpu, seat = next(seats)
        name = f"{platform.node()}-{gpu.replace('/', '-')}-{seat}"
        if lock := files.lock(SEATS / name, wait=False):
            taken[gpu] = lock
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(taken)
    return list(taken.values())
