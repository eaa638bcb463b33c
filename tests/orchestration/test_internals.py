"""What Seedbed uses of Snakemake's internals, each on the installed Snakemake.

`recorded_as` is tried by test_own_rules.py, where a second call has nothing to do. The retries are
tried by test_slurm.py, and `default_resource` by test_job_resources.py.
"""

import json
from pathlib import Path

import pytest

from workspace import BIN, Project

PARENT = """
    # A mark in the including Snakefile.
    import json
    from pathlib import Path
    from seedbed.orchestration.internals import Workflow

    configfile: "declared.yaml"
    main = Workflow(workflow)

    module inner:
        snakefile: "inner.smk"
        prefix: "below"
    use rule * from inner as inner_*

    def facts(_):
        made = [inner.own.has_rule_for(Path(name)) for name in ("below/made/a.csv", "made/a.csv")]
        found = {
            "made": made,
            "located": [x.locate("results/a") for x in (main, inner.own)],
            "module_name": [main.module_name, inner.own.module_name],
            "sees_mark": ["A mark" in x.including_text for x in (main, inner.own)],
            "limit_memory": [main.limit_memory(1234), main.limit_memory(5)],
        }
        for name in FIELDS:
            found[name] = getattr(main, name)
        if not main.is_job:
            Path("facts.json").write_text(json.dumps(found, default=str))
            main.keep_configfiles_from_jobs()
        return []

    onsuccess:
        wanted = [main.is_wanted(Path(name)) for name in ("job.json", "below/made/a.csv")]
        Path("wanted.json").write_text(json.dumps(wanted))

    rule job:
        default_target: True
        input: facts
        output: "job.json"
        run:
            Path(output[0]).write_text(json.dumps([main.is_job, str(main.given_configfiles)]))
"""
FIELDS = (
    "is_job is_dry_run uses_conda main_snakefile given_configfiles declared_configfiles "
    "config_arguments cluster_jobs cores executor is_submitted_job storage_provider"
)
INNER = """
    from seedbed.orchestration.internals import Workflow
    own = Workflow(workflow)

    rule make:
        output: touch("made/{name}.csv")
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("internals"))
    project.write("Snakefile", PARENT.replace("FIELDS", repr(FIELDS.split())))
    project.write("inner.smk", INNER)
    for name in ("declared", "given"):
        project.write(f"{name}.yaml", "key: 1")

    def call(*options):
        project.call([BIN / "snakemake", "--configfile", "given.yaml", *options])
        return json.loads((project.folder / "facts.json").read_text())

    plain = ["--cores", "3", "--jobs", "2"]
    other = ["--dry-run", "--sdm", "conda", "--jobs", "7", "--executor", "slurm"]
    return {
        "other": call(*other, "--resources", "mem_mb=99"),
        "plain": call(*plain, "--config", "aa={b: '007'}", "cc=1"),
        "job": json.loads((project.folder / "job.json").read_text()),
        "wanted": json.loads((project.folder / "wanted.json").read_text()),
        "folder": project.folder,
    }


@pytest.mark.parametrize(
    ("member", "plain", "other"),
    [
        ("is_dry_run", False, True),
        ("uses_conda", False, True),
        ("cluster_jobs", None, 7),
        ("executor", "local", "slurm"),
        ("limit_memory", [1234, 1234], [99, 99]),
        ("config_arguments", ["aa={b: '007'}", "cc=1"], []),
    ],
)
def test_it_reads_the_options(seen, member, plain, other):
    assert (seen["plain"][member], seen["other"][member]) == (plain, other)


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ("cores", 3),
        ("is_submitted_job", False),
        ("storage_provider", None),
        ("declared_configfiles", ["declared.yaml"]),
        ("module_name", [None, "inner"]),
        ("located", ["results/a", "below/results/a"]),
        ("made", [True, False]),
        ("sees_mark", [False, True]),
    ],
)
def test_it_reads_the_workflow(seen, member, expected):
    assert seen["plain"][member] == expected


def test_it_finds_the_files_of_the_call(seen):
    assert Path(seen["plain"]["main_snakefile"]) == seen["folder"] / "Snakefile"
    assert seen["plain"]["given_configfiles"] == [str(seen["folder"] / "given.yaml")]


def test_it_knows_the_targets(seen):
    assert seen["wanted"] == [True, False]


def test_a_job_knows_that_it_is_one_and_gets_no_configfile(seen):
    assert (seen["plain"]["is_job"], seen["job"]) == (False, [True, "[]"])
