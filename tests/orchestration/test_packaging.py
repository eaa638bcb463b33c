"""Seedbed away from its checkout."""

import json
import os
import re
import shutil
import sys
import tomllib
from importlib import metadata

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from seedbed.study.loading import load_study
from workspace import BIN, CHECKOUT

QUICK = ["--config", "seeds=2", "steps=600"]


def pinned(lines=None):
    lines = lines or (CHECKOUT / "envs/constraints.txt").read_text().splitlines()
    pins = (re.split(" ?==?", line) for line in lines if "=" in line and line[0] != "#")
    return {canonicalize_name(name): version for name, version in pins}


def test_the_package_the_pins_and_the_conda_environment_agree():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    ranges = {
        canonicalize_name(x.name): x.specifier for x in map(Requirement, project["dependencies"])
    }
    pins = pinned()
    assert [name for name in ranges if pins[name] not in ranges[name]] == []
    assert "==" not in str(ranges["torch"])
    *from_conda, from_pip = yaml.safe_load((CHECKOUT / "envs/seedbed.yaml").read_text())[
        "dependencies"
    ]
    in_conda = pinned(from_pip["pip"]) | {"torch": pinned(from_conda)["pytorch-cpu"]}
    not_in_jobs = {"snakemake", "snakemake-executor-plugin-slurm", "pygments", "pyyaml", "typer"}
    assert in_conda == {name: pins[name] for name in ranges.keys() - not_in_jobs}


def test_init_writes_a_valid_study_and_never_overwrites_one(project):
    project.seedbed("init")
    path = project.folder / "config/config.yaml"
    edited = path.read_text() + "seeds_per_job: 1\n"
    assert list(load_study([path]).algorithms) == ["ppo", "dqn"]
    path.write_text(edited)
    assert "already exists" in project.seedbed("init", ok=False)
    assert path.read_text() == edited


def link_requirements(requirement, site, done):
    """In place of installing them again, which takes minutes. Undeclared packages stay absent."""
    package, extras = metadata.distribution(requirement.name), ["", *requirement.extras]
    for needed in map(Requirement, package.requires or []):
        is_needed = not needed.marker or any(needed.marker.evaluate({"extra": x}) for x in extras)
        if is_needed and (key := (needed.name, *needed.extras)) not in done:
            done.add(key)
            found = metadata.distribution(needed.name)
            for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(found.locate_file(top))
            link_requirements(needed, site, done)


@pytest.mark.slow
def test_the_wheel_runs_a_study_in_a_clean_environment(project, tmp_path):
    project.call([sys.executable, "-m", "build", "--wheel", "-o", tmp_path / "dist", CHECKOUT])
    project.call([sys.executable, "-m", "venv", tmp_path / "clean"])
    project.environment["PATH"] = project.environment["PATH"].replace(f"{BIN}{os.pathsep}", "")
    del project.environment["PYTHONPATH"]
    pip, seedbed = tmp_path / "clean/bin/pip", tmp_path / "clean/bin/seedbed"
    (site,) = tmp_path.glob("clean/lib/*/site-packages")
    project.call([pip, "uninstall", "--yes", "setuptools"])
    link_requirements(Requirement("seedbed"), site, set())
    project.call([pip, "install", "--no-index", *(tmp_path / "dist").iterdir()])

    assert "seedbed init" in project.call([seedbed, "run", "--cores", "2"], ok=False)
    project.call([seedbed, "init"])
    assert "6 to train" in project.call([seedbed, "run", "--profile", "slurm", "--dry-run"])
    assert str(CHECKOUT) not in project.call([seedbed, "run", "--cores", "2", "-p", *QUICK])
    assert "All 4 runs finished" in (project.reports.with_name("demo") / "report.html").read_text()

    project.study("{suite: atari-5, algorithms: {a: {published: dreamerv3}}}")
    published = [seedbed, "run", "aggregate", "--cores", "1", "--configfile", "study.yaml"]
    assert "Estimated median" in project.call(published)
    assert (site / "seedbed/suites/published/NOTICE").exists()
    project.study("{suite: dmc, algorithms: [sac]}")
    assert f"{tmp_path}/clean/bin/python" in project.call(published, ok=False)

    project.call([pip, "uninstall", "--yes", "seedbed"])
    project.call([pip, "install", "--no-deps", f"git+{CHECKOUT.as_uri()}"])
    # The two profiles name the two plugins, and Snakemake refuses one that it cannot find.
    on_slurm = [seedbed, "run", "--profile", "slurm", "--dry-run", *QUICK]
    assert "4 finished, 0 to train" in project.call(on_slurm)
    more = project.call([seedbed, "run", "aggregate", "--cores", "1", *QUICK, "seeds=3"])
    assert "Trained ppo on CartPole-v1, seed 3." in more
    shutil.rmtree(tmp_path / "clean")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("conda"), reason="conda is not on PATH")
def test_jobs_run_in_the_conda_environment(project):
    project.study("envs: [CartPole-v1]\nalgorithms: [ppo]").snakemake(*QUICK, "--sdm", "conda")
    packages = json.loads(project.files()[0].read_text())["provenance"]["packages"]
    assert packages["gymnasium"] == pinned()["gymnasium"]
    assert (project.reports / "report.html").exists()
    asked = "profile={steps: 600, functions: [seedbed.algorithms.ppo.PPO.iterate]}"
    assert "PPO.iterate" in project.snakemake("profile", "--config", asked, "--sdm", "conda")
