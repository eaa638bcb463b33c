"""The fingerprint of Seedbed's own training code."""

import shutil
from pathlib import Path

import pytest

import seedbed
from seedbed.runs.provenance import code_fingerprint
from seedbed.study import fingerprint


@pytest.mark.parametrize(
    ("edited", "counts"),
    [
        ("envs/making.py", True),
        ("envs/classic.py", True),
        ("kernels/optimiser.py", True),
        ("study/settings.py", True),
        ("report/page.py", False),
    ],
)
def test_it_covers_what_decides_a_runs_numbers(tmp_path, monkeypatch, edited, counts):
    before, package = code_fingerprint(), Path(seedbed.__file__).parent
    shutil.copytree(package, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(fingerprint, "__file__", str(tmp_path / "copy/study/fingerprint.py"))
    with (tmp_path / "copy" / edited).open("a") as file:
        file.write("changed = True")
    assert (code_fingerprint() != before) == counts
