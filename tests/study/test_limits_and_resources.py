"""YAML past the limits, names with accents, and the resources that are passed on."""

import unicodedata

import pytest

from seedbed.errors import SeedbedError
from seedbed.orchestration.shipped import refuse_bad_config
from seedbed.study.loading import load_study, parse_yaml

STUDY = "envs: [CartPole-v1]\nalgorithms: [ppo]\n"
MERGES = "x-0: &a0 {k: 1}\n" + "".join(
    f"x-{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 11)
)
ALIASES = "x-0: &a0 []\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("text", "refusal"),
    [(MERGES, "expands past"), ("x: " + "[" * 2000 + "]" * 2000, "nested"), (ALIASES, "nested")],
    ids=["merges", "brackets", "aliases"],
)
def test_runaway_yaml_is_refused(text, refusal):
    with pytest.raises(SeedbedError, match=refusal):
        parse_yaml(text, "study.yaml")


def test_it_is_refused_before_snakemake_loads_it(project):
    project.study(STUDY + MERGES)
    assert "study.yaml: expands past" in project.seedbed("run", "--configfile=study.yaml", ok=False)
    with pytest.raises(SeedbedError, match="--config envs: is nested"):
        refuse_bad_config(["-c1", "--config", "seeds=1", "envs=" + "[" * 101 + "]" * 101])
    refuse_bad_config(["--config", "envs=" + "[" * 100 + "]" * 100, "--until", "study.yaml"])


@pytest.mark.parametrize("name", ["étude", "प्रयोग"])
def test_a_name_is_the_same_however_its_accents_are_encoded(project, name):
    project.study(f"{STUDY}name: {unicodedata.normalize('NFD', name)}")
    assert load_study([project.study_file]).name == name


@pytest.mark.parametrize(
    ("resource", "refusal"),
    [
        ("mem_bm: 1", "Did you mean 'mem_mb'"),
        ("partition: a", "Did you mean 'slurm_partition'"),
        ("gpu: 1", "Did you mean 'gpus'"),
        ("lsf-queue: a", "no name of a resource"),
        ("disk_mb: [1]", "expected a whole number or text"),
    ],
)
def test_a_mistyped_resource_is_not_passed_on(project, resource, refusal):
    with pytest.raises(SeedbedError, match=refusal):
        load_study([project.study(f"{STUDY}resources: {{{resource}}}").study_file])
