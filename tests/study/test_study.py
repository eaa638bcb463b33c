"""Reading a study, refusing a wrong one, and the identity of its runs."""

import json
import subprocess
import sys
from typing import Annotated

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from seedbed.errors import SeedbedError
from seedbed.study import reference
from seedbed.study.builtin import PPOSettings
from seedbed.study.fingerprint import fingerprint_file
from seedbed.study.loading import load_study, parse_overrides
from seedbed.study.settings import AddedLater
from seedbed.study.spec import folder_name
from workspace import CHECKOUT

ENVS, PPO = "envs: [CartPole-v1]\n", "algorithms: [ppo]\n"


def digests(project, text):
    return [cell.spec and cell.spec.digest for cell in project.study(text).grid().cells]


def with_ppo(entry):
    return f"{ENVS}algorithms: {{ppo: {entry}}}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ENVS + PPO + "seed: 3", "unknown key 'seed'. Did you mean 'seeds'?"),
        (with_ppo("{param: {}}"), "algorithms.ppo: unknown key 'param'. Did you mean 'params'?"),
        (with_ppo("{params: {learning_rte: 1}}"), "params: unknown key .* mean 'learning_rate'"),
        (with_ppo("{sweep: {gama: [1]}}"), "Did you mean 'gamma'"),
        (with_ppo("{sweep: {gamma: [0.9, 9e-1]}}"), "appears 2 times"),
        (with_ppo("{sweep: {gamma: []}}"), "algorithms.ppo.sweep.gamma"),
        (with_ppo("{params: {gamma: 1.5}}"), "algorithms.ppo.params.gamma: should be less"),
        (with_ppo("{params: {learning_rate: .nan}}"), "learning_rate: numbers must be finite"),
        (
            with_ppo("{params: {num_steps: 1, num_envs: 1}}"),
            "needs a rollout of num_envs x num_steps",
        ),
        (with_ppo("{envs: {CartPole-v0: {}}}"), "not under envs. Did you mean 'CartPole-v1'"),
        (with_ppo("{uses: ppo, command: x}"), "'uses' and 'command' exclude each other"),
        (with_ppo("{conda: x}"), "'conda' has no effect"),
        (with_ppo("{uses: 'nowhere:Agent'}"), "cannot import 'nowhere'"),
        (with_ppo("{uses: 'json:JSONDecoder'}"), "is not a subclass"),
        (ENVS + PPO + "params: {gama: 0.9}", "no algorithm has the parameter 'gama'.*'gamma'"),
        (ENVS + "algorithms: [pp0]", "unknown algorithm 'pp0'. Did you mean 'ppo'?"),
        ("envs: [Cartpole-v1]\n" + PPO, "envs.Cartpole-v1: unknown env id.*'CartPole-v1'"),
        ("envs: [CartPole]\n" + PPO, "unknown env id"),
        ("envs: {CartPole-v1: {kwargs: {g: 1}}}\n" + PPO, "envs.CartPole-v1: TypeError.*'g'"),
        ("envs: {CartPole-v1: {wrappers: [TimeLimt]}}\n" + PPO, "has no 'TimeLimt'"),
        ("envs: {CartPole-v1: {wrappers: [NormalizeObservation]}}\n" + PPO, "normalize_obs"),
        ("envs: {CartPole-v1: {score_range: [5, 1]}}\n" + PPO, "score_range: the low end"),
        ("envs: [CartPole-v1, CartPole-v1]\n" + PPO, "envs: 'CartPole-v1' is listed 2 times"),
        ("envs: []\n" + PPO, "envs: is missing or empty"),
        (ENVS + "algorithms: {}", "algorithms: is empty"),
        (ENVS, "algorithms: is missing"),
        ("envs: [Pendulum-v1]\nalgorithms: [dqn]", "not applicable.*\n.*nothing to run"),
        (ENVS + PPO + "steps: 5\nsteps: 6", "line 4: the key 'steps' is given twice"),
        ("x-a: &a {}\n" + with_ppo("{<<: *a, steps: 1, steps: 2}"), "'steps' is given twice"),
        (ENVS + PPO + "seeds: [1, 2, 1]", "seeds: '1' is listed 2 times"),
        (ENVS + PPO + "seeds: []", "seeds: the list is empty"),
        (ENVS + PPO + "seeds: 0", "seeds: expected a whole number"),
        (ENVS + PPO + "seeds: [-1]", "seeds.0"),
        (ENVS + PPO + "seeds: 1e12", "limit of 100,000 runs"),
        (ENVS + "algorithms: [ppo, dqn]\nseeds: 60000", "limit of 100,000 runs"),
        (ENVS + PPO + "steps: 1.5", "steps: should be a valid integer"),
        (ENVS + PPO + "steps: true", "steps: expected a number"),
        (ENVS + PPO + "steps: 100,000", "steps: expected a number such as"),
        (ENVS + PPO + "seeds_per_job: many", "seeds_per_job: expected a number"),
        (ENVS + PPO + "name: ../up", "name: it names a folder"),
        (ENVS + PPO + "report: {colors: {ppo: blurple}}", "'blurple' is not a colour"),
        (ENVS + PPO + "report: {order: [pop]}", "report.order: no algorithm 'pop'"),
        (ENVS + "algorithms:\n\tppo:", "line 3"),
        ("", "expected keys"),
        ("a: &a [*a]", "expands past the limit"),
    ],
)
def test_mistakes_are_refused_by_name(project, text, expected):
    with pytest.raises(SeedbedError, match=expected) as error:
        project.study(text).grid()
    assert len(str(error.value)) < 400


def test_a_missing_extra_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(SeedbedError, match="needs the 'atari' extra"):
        project.study("envs: [ALE/Pong-v5]\n" + PPO).grid()


@pytest.mark.parametrize(
    "spellings",
    [
        [with_ppo(f"{{params: {{learning_rate: {x}}}}}") for x in ("3e-4", "0.0003", "'3E-4'")],
        [f"{ENVS}{PPO}steps: {x}" for x in ("1e6", "1_000_000", "1000000", "1.0e+6", "01000000")],
        [f"envs: {{Pendulum-v1: {{kwargs: {{g: {x}}}}}}}\n{PPO}" for x in ("10", "10.0", "1e1")],
        [
            ENVS + PPO,
            "\ufeff# comment\r\nenvs: CartPole-v1\r\nalgorithms:\r\n  ppo:\r\n",
            with_ppo("{params: {gamma: 0.99}, resources: {threads: 4, runtime: '12:00:00'}}"),
            ENVS + "algorithms: {mine: {uses: ppo}}\nreport: {colors: {mine: red}, smoothing: 3}",
            "envs: {pole: {id: CartPole-v1, score_range: [0, 1]}}\n" + PPO + "score: train",
            ENVS + PPO + "name: 2026-01-01\nseeds: [7]\nseeds_per_job: 1",
            "x-base: &base {uses: ppo, steps: 5}\n" + with_ppo("{<<: *base, steps: 1e5}"),
        ],
    ],
)
def test_equal_studies_share_their_runs(project, spellings):
    assert len({digests(project, text)[0] for text in spellings}) == 1


def test_whatever_decides_a_result_changes_the_digest(project):
    changes = ["", "steps: 5", "params: {gamma: 0.9}", "evaluation: {episodes: 3}"]
    changes += ["backend: gymnasium", "device: cuda"]
    texts = [ENVS + PPO + change for change in changes]
    for on_env in ("{kwargs: {sutton_barto_reward: true}}", "{wrappers: [TimeAwareObservation]}"):
        texts.append(f"envs: {{CartPole-v1: {on_env}}}\n{PPO}")
    assert len({digests(project, text)[0] for text in texts}) == len(texts)


def test_a_parameter_added_later_keeps_the_identity_at_its_default():
    class Next(PPOSettings):
        target_kl: Annotated[float, AddedLater] = 0.0

    assert Next().identity() == PPOSettings().identity() != Next(target_kl=0.1).identity()


def test_settings_resolve_from_the_general_to_the_particular(project):
    grid = project.study("""
        steps: 1
        params: {gamma: 0.1, buffer_size: 7}
        resources: {mem_mb: 900, runtime: 2h}
        envs: {CartPole-v1: {}, Acrobot-v1: {steps: 2, params: {gamma: 0.2}}}
        algorithms:
          dqn: {}
          ppo:
            steps: 3
            resources: {runtime: 12:00:00}
            envs: {Acrobot-v1: {steps: 4, params: {gamma: 0.4}, resources: {slurm_partition: gpu}}}
    """).grid()
    found = [(c.spec.steps, c.spec.params["gamma"], c.resources.runtime) for c in grid.cells]
    assert found == [(1, 0.1, 120), (2, 0.2, 120), (3, 0.1, 720), (4, 0.4, 720)]
    assert grid.cells[0].spec.params["buffer_size"] == 7
    assert (grid.cells[3].resources.mem_mb, grid.cells[3].resources.slurm_partition) == (900, "gpu")


def test_overrides_are_read_like_the_file(project):
    project.study(with_ppo("{params: {gamma: 0.5}}"))
    typed = parse_overrides(["seeds=2", "algorithms={ppo: {params: {learning_rate: 3e-4}}}"])
    study = load_study([project.study_file], typed)
    assert study.seeds == [1, 2]
    assert study.algorithms["ppo"].params == {"gamma": 0.5, "learning_rate": 0.0003}


def test_sweeps_expand_to_labelled_variants_that_share_runs_with_plain_entries(project):
    plain = digests(project, with_ppo("{params: {learning_rate: 1e-4, gamma: 0.9}}"))
    swept = digests(project, with_ppo("{sweep: {learning_rate: [1e-4, 1e-3], gamma: [0.9]}}"))
    assert swept[0] == plain[0] != swept[1]
    assert project.grid().variants[0].label == "ppo[learning_rate=0.0001,gamma=0.9]"


def test_cells_that_cannot_run_are_not_applicable(project):
    envs = "{Pendulum-v1: {}, 'toy_envs:OddSpaces-v0': {kwargs: {actions: multi}}}"
    found = digests(project, f"envs: {envs}\nalgorithms: [ppo, dqn]")
    assert [digest is None for digest in found] == [False, False, True, True]


@given(st.lists(st.text(min_size=1, max_size=300), min_size=2, max_size=5, unique=True))
def test_folder_names_are_distinct_short_and_plain(texts):
    texts = {*texts, "lab/Pole-v0", "lab_Pole-v0", "mymod:lab/Pole-v0", ".."}
    names = {folder_name(text) for text in texts}
    assert len(names) == len(texts)
    assert all(len(name) <= 60 and "/" not in name and name[0] not in ".-" for name in names)


SCRIPT = 'def f(x, *, y=1):\n    """Doc."""\n    return f"{x:>{y}}" + u"é" + str(x)[1:]  # why\n'


def test_python_fingerprints_see_code_but_not_its_layout(project):
    def of(text):
        return fingerprint_file(project.write("a.py", text))

    restyled = "# new\ndef f(\n x, *, y = 1,\n):\n\treturn (f'{x:>{y}}' + 'é') + str(x)[1:]\r\n"
    assert of(SCRIPT) == of(restyled)
    assert len({of(SCRIPT.replace("y=1", f"y={y}")) for y in ("1", "1.0", "True", "'1'")}) == 4
    assert of('"""-a"""\nprint(__doc__)') != of('"""-b"""\nprint(__doc__)')


def test_the_package_that_plans_imports_neither_torch_nor_pandas():
    code = "import sys, seedbed.orchestration.invocation, seedbed.planning.resolving"
    code += "; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pandas", "numba", "matplotlib"} & set(loaded)


def test_the_schema_and_the_key_reference_are_current():
    readme = (CHECKOUT / "config/README.md").read_text()
    assert reference.updated_readme(readme) == readme, "run `make reference`"
    assert "| None |" not in readme
    assert (CHECKOUT / "config/study.schema.json").read_text() == reference.schema_json()


STUDIES = [*CHECKOUT.glob("config/*.yaml"), *CHECKOUT.glob("examples/*/*.yaml")]


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_shipped_studies_fit_the_model_and_the_schema(path):
    study, schema = load_study([path]), json.loads(reference.schema_json())
    content = yaml.safe_load(path.read_text())
    jsonschema.validate(content, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(content | {"sedes": 3}, schema)
    assert all(env.score_range for env in study.envs.values())
