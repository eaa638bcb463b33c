"""What a tuning job takes for a trial's result."""

import pytest

STUDY = """
seeds: 1
steps: 100
tuning: {trials: 3, seeds: 1}
envs: [A]
algorithms:
  mine: {command: "sh log.sh {env} {seed} {x} HERE", params: {x: 0}, tune: {x: {range: [1, 2]}}}
"""
SCRIPT = """
[ "$3" = 0 ] && [ ! -e "$4/mended" ] && FAULT
printf "step,return\\n100,1" > log.csv
"""


def statuses(project):
    return [trial.runs[0].status for trial in project.grid().searches[0].trials]


@pytest.mark.parametrize(
    ("fault", "first", "in_the_end"),
    [("exit 3", "failed", "failed"), ("kill -9 $$", "missing", "completed")],
)
def test_a_crash_is_a_result_but_a_kill_is_tried_again(project, fault, first, in_the_end):
    project.study(STUDY.replace("HERE", str(project.folder)))
    project.write("log.sh", SCRIPT.replace("FAULT", fault))
    job = project.job()
    project.call(job, ok=first == "failed")
    assert statuses(project) == [first, "completed", "completed"]

    project.write("mended", "")
    project.call(job)
    assert statuses(project)[0] == in_the_end
