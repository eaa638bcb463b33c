"""Values keep their type on every way into a study."""

from types import SimpleNamespace

import pytest
from snakemake.cli import parse_config
from snakemake.common.configfile import load_configfile

from seedbed.orchestration.configuration import read_study

PARAMS = """{a: "3.10", b: '007', c: "true", d: "1e3", e: 3e-4, f: 010, g: true, h: 5, i: [1e1]}"""
MEANT = {"a": "3.10", "b": "007", "c": "true", "d": "1e3", "e": 3e-4, "f": 10, "g": True, "h": 5}
MEANT |= {"i": [10]}
STUDY = "{envs: [E], algorithms: {x: {command: x, params: %s}}}"


def params(config=None, module="rl", text="", files=(), arguments=()):
    workflow = SimpleNamespace(
        module_name=module,
        including_text=text,
        given_configfiles=list(files),
        declared_configfiles=[],
        config_arguments=list(arguments),
    )
    return repr(read_study(workflow, config or {}).algorithms["x"].params)


def test_after_config(project):
    files = [project.write("study.yaml", STUDY % "{}")]
    arguments = [f"algorithms={{x: {{params: {PARAMS}}}}}"]
    assert params(module=None, files=files, arguments=arguments) == repr(MEANT)


def test_in_a_modules_part_of_the_config_file(project):
    twin = STUDY % '{d: 1e3, e: "3e-4"}'
    file = project.write("config.yaml", f"other: {twin}\nrl: {STUDY % PARAMS}")
    config = load_configfile(file)
    assert params(config["rl"], files=[file]) == repr(MEANT)
    assert params(config["other"], "other", files=[file]) == repr({"d": 1000, "e": "3e-4"})


def test_in_a_modules_part_of_config():
    arguments = [f"rl={STUDY % PARAMS}"]
    assert params(parse_config(arguments)["rl"], arguments=arguments) == repr(MEANT)


def test_in_a_modules_own_file(project):
    assert params({"configfile": project.write("a.yaml", STUDY % PARAMS)}) == repr(MEANT)


def test_in_a_snakefile(capsys):
    config = {"envs": ["E"], "algorithms": {"x": {"command": "x", "params": MEANT}}}
    assert params(config, text=f"config: {config}") == repr(MEANT)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("text", "meant"), [("3e-4", 3e-4), ("3.10", "3.10"), ("089", "089")])
def test_what_pyyaml_leaves_as_text_is_a_number_with_a_notice(text, meant, capsys):
    config = {"envs": ["E"], "algorithms": {"x": {"command": "x", "params": {"a": text}}}}
    assert params(config) == repr({"a": meant})
    assert ("taken for a number" in capsys.readouterr().err) == (meant != text)
