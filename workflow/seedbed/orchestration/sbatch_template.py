"""The `#SBATCH` lines of a template for CleanRL's runner, as a study's `resources`."""

import math
import re
import shlex
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError
from seedbed.study.loading import read_text

SHORT = {"-p": "partition", "-A": "account", "-q": "qos", "-C": "constraint", "-t": "time"}
SHORT |= {"-J": "job-name", "-o": "output", "-e": "error", "-a": "array", "-n": "ntasks"}
SHORT |= {"-N": "nodes", "-c": "cpus-per-task", "-G": "gpus", "-x": "exclude", "-w": "nodelist"}
KEYS = {"partition": "slurm_partition", "account": "slurm_account", "cpus-per-task": "threads"}
KEYS |= {"gpus-per-task": "gpus", **{name: name for name in ("qos", "constraint", "gres", "gpus")}}
MEMORY_KEYS = {"mem": "mem_mb", "mem-per-cpu": "mem_mb_per_cpu"}
SET_BY_SNAKEMAKE = {"job-name", "output", "error", "array", "ntasks", "nodes", "comment", "export"}


def resources_in(template: Path) -> dict[str, Any]:
    """Lines with a placeholder are left out: the flags of the runner give those values."""
    resources: dict[str, Any] = {}
    extra = []
    for line in re.findall(r"^#SBATCH\s+(.*)", read_text(template), re.MULTILINE):
        try:
            for name, value in [] if "{{" in line else _options(shlex.split(line, comments=True)):
                if name in KEYS:
                    resources[KEYS[name]] = value
                elif name in MEMORY_KEYS:
                    resources[MEMORY_KEYS[name]] = _megabytes(value)
                elif name == "time":
                    resources["runtime"] = _minutes(value)
                elif name not in SET_BY_SNAKEMAKE:
                    extra.append(shlex.quote(f"--{name}={value}" if value else f"--{name}"))
        except (ValueError, KeyError):
            raise SeedbedError(f"{template}: cannot read '#SBATCH {line}'") from None
    return resources | ({"slurm_extra": " ".join(extra)} if extra else {})


def other_commands(template: Path) -> list[str]:
    """Its shell lines, apart from those that pick the env and the seed and start the command."""
    lines = (line.strip() for line in read_text(template).splitlines())
    usual = r"#|$|echo |.*(\{\{|SLURM_ARRAY_TASK_ID)"
    return [line for line in lines if not re.match(usual, line)]


def _options(words: list[str]) -> list[tuple[str, str]]:
    options: list[tuple[str, str]] = []
    for word in words:
        if word.startswith("--"):
            options.append(word[2:].partition("=")[::2])
        elif word.startswith("-"):
            options.append((SHORT[word[:2]], word[2:]))
        elif options:
            options[-1] = (options[-1][0], word)
    return options


def _megabytes(size: str) -> int:
    number, unit = size.upper().rstrip("KMGTB"), size.upper().lstrip("0123456789.")[:1]
    return math.ceil(float(number) * math.pow(1024, "KMGT".index(unit or "M") - 1))


def _minutes(time: str) -> int:
    """SLURM reads `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` and `D-H:M:S`."""
    days, _, clock = time.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    hours, minutes, seconds = [*([] if days or len(parts) == 3 else [0]), *parts, 0, 0][:3]
    return (int(days or 0) * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)
