"""Locks and publishing on file systems that lack hard links or a shared `flock`."""

import errno
import fcntl
import multiprocessing
import os
import platform
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from seedbed import files
from seedbed.runs.store import Run, read_metrics
from workspace import CHECKOUT, wait_until

FORK = multiprocessing.get_context("fork")


@pytest.fixture(params=["whole", "no flock", "flock per node"])
def file_system(request, monkeypatch):
    def refusing(number):
        def refuse(*_):
            raise OSError(number, os.strerror(number))

        return refuse

    if request.param != "whole":
        monkeypatch.setattr(Path, "hardlink_to", refusing(errno.EPERM))
        flock = refusing(errno.ENOSYS) if request.param == "no flock" else lambda *_: None
        monkeypatch.setattr(fcntl, "flock", flock)


def on_nodes(work, count=4):
    def run(number):
        platform.node = lambda: f"node-{number}"
        start.wait()
        work(number)

    start = FORK.Barrier(count)
    nodes = [FORK.Process(target=run, args=(number,)) for number in range(count)]
    for node in nodes:
        node.start()
    for node in nodes:
        node.join(100)
    assert [node.exitcode for node in nodes] == [0] * count


def test_nodes_take_turns_under_a_lock(tmp_path, file_system):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def count(_):
        for _ in range(5):
            with files.lock(tmp_path / ".lock", wait=True):
                before = int(counter.read_text())
                time.sleep(0.005)
                counter.write_text(str(before + 1))

    on_nodes(count)
    assert counter.read_text() == "20"
    assert {path.name for path in tmp_path.iterdir()} == {".lock", "counter"}


def test_of_nodes_that_publish_a_run_at_once_one_wins_with_both_files(tmp_path, file_system):
    metrics = read_metrics(next((CHECKOUT / "tests/released").rglob("ppo/*/*/*/metrics.json")))
    run = Run(metrics.spec, 1, tmp_path / "run")

    def publish(number):
        with suppress(FileExistsError):
            run.publish(metrics.model_copy(update={"steps": number}), str(number).encode())
            (tmp_path / f"won-{number}").touch()

    on_nodes(publish)
    winner = run.read().steps
    assert [path.name for path in tmp_path.glob("won-*")] == [f"won-{winner}"]
    assert (run.folder / "policy.pt").read_text() == str(winner)
    with pytest.raises(FileExistsError):
        files.write_atomically(run.metrics_path, "other", overwrite=False)
    assert {path.name for path in run.folder.iterdir()} == {"metrics.json", "policy.pt"}


def hold(path, host=None):
    def run():
        if host:
            platform.node = lambda: host
        os.environ["SLURM_JOB_ID"], files.RENEW_EVERY_S = "77", 0.05
        with files.lock(path, wait=False):
            time.sleep(100)

    process = FORK.Process(target=run, daemon=True)
    process.start()
    wait_until(lambda: files.holder(path))
    return process


def test_a_lock_ends_at_once_with_a_process_of_this_host(tmp_path, file_system):
    process = hold(path := tmp_path / "a[1]@b")
    assert files.is_locked(path) and not files.lock(path, wait=False)
    assert str(files.holder(path)) == f"process {process.pid} on {platform.node()} (SLURM job 77)"
    process.kill()
    process.join()
    assert not files.is_locked(path)
    files.lock(path, wait=False).close()


@pytest.mark.parametrize("file_system", ["flock per node"], indirect=True)
def test_a_lock_on_another_node_lasts_while_it_is_renewed(tmp_path, file_system):
    process = hold(path := tmp_path / ".lock", "elsewhere")
    [ticket] = tmp_path.glob(".lock@*")
    long_ago = (time.time() - files.TICKET_LASTS_S - 1,) * 2
    os.utime(ticket, long_ago)
    wait_until(lambda: files.is_locked(path), 20)
    os.kill(process.pid, signal.SIGKILL)
    process.join()
    assert not files.lock(path, wait=False)
    os.utime(ticket, long_ago)
    files.lock(path, wait=False).close()
    assert not ticket.exists()
