"""Talking to the one-node cluster that slurm_cluster.sh starts."""

import subprocess
from pathlib import Path

from workspace import CHECKOUT

CLIENTS = Path("/var/tmp/seedbed-slurm/bin")
QUICK = ["--seconds-between-status-checks", "1", "--slurm-init-seconds-before-status-checks", "1"]
PROFILE = ["--profile", CHECKOUT / "profiles/slurm", *QUICK, "--latency-wait", "3"]


def slurm(client, *arguments):
    return subprocess.check_output([CLIENTS / client, *arguments], text=True, timeout=30)


def queued(project, *options):
    rows = (line.split() for line in slurm("squeue", "-h", "-o", "%i %Z", *options).splitlines())
    return [job for job, folder in rows if folder == str(project.folder)]


def submitted(project, fields="JobID,Partition,Account,TimelimitRaw,ReqMem,ReqCPUS"):
    lines = slurm("sacct", "-XnP", "-o", f"WorkDir,{fields}").splitlines()
    return [row[1:] for line in lines if (row := line.split("|"))[0] == str(project.folder)]
