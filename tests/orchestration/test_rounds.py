"""Tuning and adding seeds in one call of the real Snakemake."""

import os
import random
import signal
import subprocess

import pytest

from slurm_cluster import PROFILE
from workspace import BIN, Project

pytestmark = pytest.mark.slow(forks=True)

NOTHING = "Nothing to be done"
TABLES = ("tuning.csv", "tuned.yaml", "summary.csv", "comparisons.csv", "aggregates.csv")
STUDY = """
seeds: {start: 2, add: 2, max: 4}
steps: 1000
evaluation: {points: 2, episodes: 2}
statistics: {resamples: 200}
resources: {runtime: 10, mem_mb: 1000}
tuning: {trials: 10, seeds: 2, steps: 600}
envs:
  CartPole-v1: {evaluate_on: {long: {episodes: 4}}, scored_by: {variant: long}}
algorithms:
  ppo: {tune: auto}
  a2c: {}
"""
# Its score is its parameter plus a little noise. On Broken it crashes, as it does for x = 9.
SCRIPT = """
[ "$1" != Broken -o -e "$4/mended" ] && [ "$3" != 9 ] || exit 3
printf "step,return\\n100,$(($3 * 100 + $2 % 3))" > log.csv
"""
COMMANDS = """
seeds: {start: 2, add: 1, max: MOST}
steps: 100
statistics: {resamples: 200}
tuning: {trials: 9, seeds: 1}
envs: [A, Broken]
algorithms:
  mine: {command: "sh log.sh {env} {seed} {x} HERE", params: {x: 9}, tune: {x: [1, 2, 9]}}
  same: {command: "sh log.sh A {seed} 2 {env}"}
"""
RULES = """
import seedbed

module rl:
    snakefile: seedbed.snakefile()
    config: {"configfile": "study.yaml"}
    prefix: "below"

use rule * from rl as rl_*

RUN = "below/results/studies/study/{algorithm}/{env}/seed-{seed}/metrics.json"

rule table:
    default_target: True
    input: lambda _: rl.study.expand(RUN, algorithm="mine")
    output: "table.txt"
    shell: "grep -o 'mean_return.:[0-9]*' {input} | cut -d: -f3 > {output}"
"""


def tables(project):
    return {name: (project.reports / name).read_text() for name in TABLES}


def beside(project, name):
    return Project(project.folder.with_name(name)).study(STUDY)


def test_the_tables_are_the_same_straight_through_killed_and_on_the_cluster(cluster):
    on_slurm = cluster.start(
        cluster.study(STUDY).snakemake_command("aggregate", *PROFILE, cores=None)
    )
    straight, killed = beside(cluster, "straight"), beside(cluster, "killed")
    assert "finished after round 4 of at most 4" in straight.tables_only(cores=1)
    assert NOTHING in straight.tables_only()
    assert straight.table("tuning").score.nunique() > 2

    moments = random.Random(0)
    for _ in range(10):
        call = killed.start(killed.snakemake_command("aggregate"), forks=True)
        try:
            call.wait(moments.uniform(1, 6))
        except subprocess.TimeoutExpired:
            os.killpg(call.pid, signal.SIGKILL)
            call.wait()
    killed.tables_only(cores=3)
    assert tables(killed) == tables(straight)

    assert on_slurm.wait(900) == 0, (cluster.folder.parent / "background.log").read_text()
    assert tables(cluster) == tables(straight)

    stored, straight.study_file = straight.stored(), straight.reports / "tuned.yaml"
    assert "0 to train." in straight.tables_only()
    assert straight.stored() == stored
    summary = straight.reports.with_name("tuned") / "summary.csv"
    assert summary.read_text() == tables(straight)["summary.csv"]


def test_a_failed_chain_stops_no_other_and_a_users_rule_waits_for_the_last_round(project):
    project = Project(project.folder)
    project.write("Snakefile", RULES)
    project.write("log.sh", SCRIPT)
    study = COMMANDS.replace("HERE", str(project.folder))
    snakemake = [BIN / "snakemake", "--cores", "2", "--keep-going"]
    output = project.study(study.replace("MOST", "3")).call(snakemake, ok=False)
    assert "No trial of mine on Broken gave a score" in output
    assert "A: finished after round 4 of at most 4, with up to 3 seeds" in output

    project.write("mended", "")
    project.call(snakemake)
    assert (project.folder / "table.txt").read_text().split() == ["201", "202", "200"] * 2
    assert NOTHING in project.call(snakemake)

    project.study(study.replace("MOST", "4")).call(snakemake)
    assert (project.folder / "table.txt").read_text().split() == ["201", "202", "200", "201"] * 2
