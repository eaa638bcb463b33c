"""What a call prints to a terminal, and to a pipe."""

import contextlib
import os
import pty
import re
import subprocess

import pytest

STUDY = """
seeds: 2
steps: 100
statistics: {resamples: 100}
envs: [CartPole-v1]
algorithms: {mine: {command: "sh train.sh {seed} {out}"}}
"""
# Seed 1 waits, half way, until the test has seen it there.
SCRIPT = """
printf 'step,return\\n50,12.5\\n' > "$2/returns.csv"
while [ ! -e FOLDER/seen ]; do sleep 0.1; done
[ -e FOLDER/mended ] || [ "$1" = 1 ] || exit 3
echo "100,$1" >> "$2/returns.csv"
"""


def in_terminal(project):
    """Returns the exit code and the text. It answers the script when it sees its progress."""
    ours, theirs = pty.openpty()
    environment = project.environment | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    command = ["timeout", "900", *project.snakemake_command()]
    with subprocess.Popen(command, env=environment, **streams) as call:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                if b"50%, eval return 12.5" in (shown := shown + chunk):
                    project.write("seen", "")
    assert shown.count(b"\x1b[?25l") == shown.count(b"\x1b[?25h"), "the cursor is left hidden"
    return call.returncode, re.sub(r"\x1b\[[\d;?]*\w|\r", "", shown.decode())


@pytest.mark.slow
def test_a_terminal_gets_progress_and_a_pipe_a_line_for_each_job(project):
    project.study(STUDY).write("train.sh", SCRIPT.replace("FOLDER", str(project.folder)))
    code, shown = in_terminal(project)
    assert code == 1
    assert "50%, eval return 12.5" in shown
    assert "Failed: mine on CartPole-v1, seed 2" in shown
    assert re.search(r"CartPole-v1 +1\.0+ .*1 of 2 seeds", shown)
    assert not re.search("jobid|RuleException|Job stats", shown)
    (log,) = project.folder.glob(".snakemake/log/*")
    assert "Error in rule train" in log.read_text()
    assert log.name in shown

    project.write("mended", "")
    piped = project.snakemake()
    assert "Trained mine on CartPole-v1, seed 2." in piped and len(piped) < 3000
    assert "\x1b" not in piped
    for shown in (piped, in_terminal(project)[1]):
        assert re.search(r"CartPole-v1 +1\.50* \[(?s:.*)over n = 2 seeds(?s:.*)Report: ", shown)


def test_a_dry_run_leads_with_the_plan_and_an_option_brings_snakemakes_log_back(project):
    project.study(STUDY).write("train.sh", "")
    shown = project.snakemake("--dry-run")
    assert "2 runs planned" in shown.splitlines()[1] and "rule plot" not in shown
    assert "rule plot" in project.snakemake("--dry-run", "--printshellcmds")


@pytest.mark.parametrize(("executor", "times"), [("slurm", 1), ("seedbed", 0)])
def test_another_executor_says_once_what_it_lacks(project, executor, times):
    project.study(STUDY).write("train.sh", "")
    shown = project.snakemake("--dry-run", "--executor", executor, "--jobs", "5", cores=None)
    assert shown.count("--executor seedbed") == times
