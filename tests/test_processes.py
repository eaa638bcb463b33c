import os
import signal
from pathlib import Path

import pytest

from seedbed.processes import uninterrupted, usable_memory_mb


@pytest.mark.skipif(not Path("/proc/self/cgroup").exists(), reason="there are no cgroups")
def test_the_memory_budget_is_within_the_cgroups_limit(tmp_path):
    files = [tmp_path / "memory.max", tmp_path / "memory/memory.limit_in_bytes"]
    files[1].parent.mkdir()
    for limit, is_binding in (("7000000", True), ("max", False)):
        for file in files:
            file.write_text(f"{limit}\n")
        assert (usable_memory_mb(tmp_path) == 7) == is_binding


def test_a_stop_waits_for_the_end_of_what_must_not_be_interrupted():
    reached = []
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & ignores it
    try:
        with pytest.raises(KeyboardInterrupt), uninterrupted():
            os.kill(os.getpid(), signal.SIGINT)
            reached.append("the end")
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert reached
