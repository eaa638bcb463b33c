"""`seedbed launch`: CleanRL's benchmark runner, as a study."""

import argparse
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seedbed.errors import SeedbedError, listed
from seedbed.files import write_atomically
from seedbed.orchestration.sbatch_template import other_commands, resources_in
from seedbed.orchestration.shipped import become_snakemake
from seedbed.study.command_templates import split_command
from seedbed.study.loading import as_yaml, read_text, validated
from seedbed.study.model import UNKNOWN_STEPS, Study
from seedbed.study.seeds import MAX_RUNS
from seedbed.study.spec import RESULTS, folder_name
from seedbed.study.values import NUMBER, parse_number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="seedbed launch",
        description="Runs `COMMAND --env-id ENV --seed SEED` for each env and seed, skipping "
        "finished runs, and reports on the training returns. Other options go to Snakemake.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--env-ids", nargs="+", required=True)
    add("--command", required=True)
    add("--num-seeds", type=int, default=3)
    add("--start-seed", type=int, default=1)
    add("--workers", type=int, default=0, help="runs at a time; 0, the default, only prints them")
    add("--name", help="of the study and its report; by default the script's")
    add("--steps", help="the budget to hold runs to; by default the script's --total-timesteps")
    add("--auto-tag", nargs="?", metavar="BOOL", help="accepted and ignored")
    add("--no-auto-tag", action="store_true", help=argparse.SUPPRESS)
    add("--slurm-template-path", type=Path, help="submits to SLURM with its #SBATCH options")
    add("--slurm-gpus-per-task", type=int, help="GPUs of each run on SLURM")
    add("--slurm-total-cpus", type=int, help="CPUs of each run on SLURM")
    add("--slurm-ntasks", type=int, choices=[1], help="a run is one task")
    add("--slurm-nodes", type=int, choices=[1], help="on one node")
    return parser


def _with_hyphens(argument: str) -> str:
    """CleanRL also takes `--env_ids`."""
    return re.sub(r"^--[\w-]+", lambda option: option[0].replace("_", "-"), argument)


def _slurm_resources(options: argparse.Namespace) -> dict[str, Any]:
    resources = {}
    if template := options.slurm_template_path:
        resources = resources_in(template)
        if commands := other_commands(template):
            print(
                f"These lines of {template} are not run: {listed(commands)}. Jobs get the "
                "environment of this call, so run them before it."
            )
    given = {"gpus": options.slurm_gpus_per_task, "threads": options.slurm_total_cpus}
    return resources | {key: value for key, value in given.items() if value is not None}


def launch_command(arguments: Sequence[str]) -> None:
    options, for_snakemake = _parser().parse_known_args(list(map(_with_hyphens, arguments)))
    if options.workers < 0 or not 1 <= options.num_seeds <= MAX_RUNS:
        raise SeedbedError(f"--workers must be 0 or more, and --num-seeds from 1 to {MAX_RUNS:,}")
    has_profile = any(word.startswith("--profile") for word in for_snakemake)
    if options.slurm_template_path and not has_profile:
        for_snakemake, has_profile = ["--profile", "slurm", *for_snakemake], True
    command = split_command(options.command)
    content = _study(command, options)
    if has_profile and (resources := _slurm_resources(options)):
        content["resources"] = resources
    study = validated(Study, content)
    if options.workers == 0:
        for seed in study.seeds:
            for env in study.envs:
                print(shlex.join([*command, "--env-id", env, "--seed", str(seed)]))
        print("Nothing was run, since --workers is 0.")
        return
    write_atomically(path := RESULTS / "launched" / f"{study.name}.yaml", as_yaml(content))
    print(f"The equivalent study is {path}.")
    if study.steps == UNKNOWN_STEPS:
        print(
            "Without --steps, a run that stops early cannot be told from a whole one. "
            "Adding it later trains the runs again."
        )
    limit = "--jobs" if has_profile else "--cores"
    become_snakemake(["--configfile", str(path), limit, str(options.workers), *for_snakemake])


def _study(command: list[str], options: argparse.Namespace) -> dict[str, Any]:
    script = next((Path(word) for word in command if word.endswith(".py")), None)
    name = options.name or folder_name(script.stem if script else "launch")
    literal = [word.replace("{", "{{").replace("}", "}}") for word in command]
    return {
        "name": name,
        "seeds": list(range(options.start_seed, options.start_seed + options.num_seeds)),
        "steps": options.steps or _budget(command, script),
        "score": "train",
        "envs": options.env_ids,
        "algorithms": {name: {"command": [*literal, "--env-id", "{env}", "--seed", "{seed}"]}},
    }


def _budget(command: list[str], script: Path | None) -> int | float:
    """From the command line, or else from the default in the script's `Args`."""
    found = re.findall(rf"--total[-_]timesteps[ =]({NUMBER.pattern})(?!\S)", " ".join(command))
    if not found and script and script.is_file():
        default = rf"total_timesteps: *int *= *({NUMBER.pattern}) *(?:#|$)"
        found = re.findall(default, read_text(script), re.MULTILINE)
    return parse_number(found[-1][0]) if found else UNKNOWN_STEPS
