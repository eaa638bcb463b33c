"""Command lines as they are written for CleanRL's runner."""

import shlex

import pytest

from seedbed.errors import SeedbedError
from seedbed.orchestration import launch
from seedbed.orchestration.sbatch_template import resources_in
from seedbed.study.loading import load_study

TEMPLATE = """
    #!/bin/bash
    #SBATCH --job-name=mine
    #SBATCH -p big -A lab  # the usual
    #SBATCH --gpus-per-task={{gpus_per_task}}
    #SBATCH --array={{array}}
    #SBATCH --mem-per-cpu=12G
    #SBATCH --exclude=n-[1,3-4]
    ##SBATCH --nodelist=n-2
    {{nodes}}
    module load cuda
    srun {{command}} --env-id $env_id --seed $seed
"""


@pytest.fixture
def launched(project, monkeypatch):
    calls = []
    monkeypatch.setattr(launch, "become_snakemake", calls.append)

    def call(line):
        launch.launch_command(shlex.split(f'--command "python a_b.py --no_cuda" {line}'))
        return load_study([project.folder / calls[-1][1]]), calls[-1][2:]

    return call


@pytest.mark.parametrize("tag", ["--auto-tag False", "--auto_tag", "--no_auto_tag", "--auto-tag=1"])
def test_underscores_and_every_form_of_auto_tag(launched, tag):
    study, options = launched(f"--env_ids A_b --num_seeds=2 {tag} --start_seed 4 --workers 3")
    assert (study.seeds, list(study.envs), options) == ([4, 5], ["A_b"], ["--cores", "3"])
    assert study.algorithms["a_b"].command[:3] == ["python", "a_b.py", "--no_cuda"]


def test_a_template_and_the_slurm_flags_become_resources(project, launched, capsys):
    project.write("template", TEMPLATE)
    flags = "--slurm-gpus-per-task 1 --slurm-ntasks 1 --slurm-total-cpus 10 --slurm-nodes 1"
    study, options = launched(f"--env-ids A --workers 9 {flags} --slurm-template-path template")
    assert options == ["--jobs", "9", "--profile", "slurm"]
    assert study.resources.model_dump(exclude_none=True) == {
        "threads": 10,
        "gpus": 1,
        "slurm_partition": "big",
        "slurm_account": "lab",
        "mem_mb_per_cpu": 12 * 1024,
        "slurm_extra": "'--exclude=n-[1,3-4]'",
    }
    assert "are not run: module load cuda." in capsys.readouterr().out


def test_times_are_read_as_slurm_reads_them(project):
    times = {"90": 90, "2:30": 3, "1:30:00": 90, "1-2": 1560, "1-2:03": 1563, "1-0:0:01": 1441}
    for text, minutes in times.items():
        assert resources_in(project.write("t", f"#SBATCH -t {text}")) == {"runtime": minutes}
    with pytest.raises(SeedbedError, match="cannot read '#SBATCH --time=soon'"):
        resources_in(project.write("t", "#SBATCH --time=soon"))
