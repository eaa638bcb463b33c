"""Agents in real jobs."""

import json
import random
import time

import pytest

from workspace import CHECKOUT, wait_until

STUDY_FLAG = ("--configfile", "study.yaml")


@pytest.mark.slow(forks=True)
def test_a_copied_baseline_killed_at_random_moments_ends_with_the_same_bits(project):
    project.seedbed("new", "ppo.py", "--from", "ppo")
    project.study("""
        seeds: 1
        steps: 12_000
        checkpoint_every: 0.1s
        envs: [CartPole-v1]
        algorithms: {mine: {uses: "ppo:Method"}}
    """)
    command, moments = project.job(), random.Random(0)

    def checkpointed():
        return [path.stat().st_mtime_ns for path in project.files("checkpoint.bin")]

    for _ in range(4):
        before, process = checkpointed(), project.start(command, forks=True)
        wait_until(lambda before=before: checkpointed() != before)
        time.sleep(moments.uniform(0, 0.3))
        process.kill()
        process.wait()
    project.call(command)
    metrics = json.loads(project.files()[0].read_text())
    assert metrics["resumes"] and metrics["exact"] and not metrics["notices"]
    assert metrics["eval"][-1]["mean_return"] > 50, "random actions earn 22"
    assert "The bits match" in project.seedbed("verify", project.files()[0])
    line = ["-f", "ppo.Method.learn", "--steps", "512"]
    assert "Method.learn" in project.seedbed("profile", "mine", *line, *STUDY_FLAG)


@pytest.mark.slow(forks=True)
def test_the_example_trains_and_a_fault_in_it_costs_no_training(project):
    code = (CHECKOUT / "examples/agent/reinforce.py").read_text()
    study = "{seeds: 2, seeds_per_job: 2, envs: [CartPole-v1], evaluation: {points: 1}, steps: %s,"
    study += "algorithms: {mine: {uses: 'reinforce:Reinforce'}}}"
    project.write("reinforce.py", code)
    project.call(project.study(study % 1000).job())
    assert len({digest for _, digest, *_ in project.outcomes().values()}) == 2

    logging = "envs.reset()\n        self.file = open('log.txt', 'w')"
    project.write("reinforce.py", code.replace("envs.reset()", logging))
    output = project.call(project.study(study % "1e9").job(), ok=False)
    assert "Reinforce.file cannot be saved" in output
