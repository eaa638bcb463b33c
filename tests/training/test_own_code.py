"""Envs, wrappers and plug-ins as people write them: their identity, their state and their bits."""

import pickle
import sys
from collections import Counter, defaultdict, namedtuple

import gymnasium
import numpy as np
import pytest

import seedbed
from seedbed.algorithms.ddpg import DDPG
from seedbed.algorithms.dqn import DQN
from seedbed.errors import SeedbedError
from seedbed.kernels.networks import MLP
from seedbed.kernels.state import NotCheckpointable
from seedbed.runs import provenance
from seedbed.training.policy import PackPolicy
from seedbed.training.trainer import Trainer
from small_tasks import Detour, finish, grid_for, outcome, trainer_for

MAKER = """
    from gymnasium.envs.classic_control import CartPoleEnv

    def make():
        return wrap(CartPoleEnv())

    def wrap(env):
        env.unwrapped.gravity = 30
        return env
"""


@pytest.fixture
def local(project):
    """Forgets the modules and envs that a test writes into its folder."""
    known = set(gymnasium.registry)
    yield project
    for name in gymnasium.registry.keys() - known:
        del gymnasium.registry[name]
    for name in ("gymnasium_env", "maker"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("env", "wrappers", "edited"),
    [
        ("gymnasium_env:Heavy-v0", [], "gymnasium_env.py"),
        ("gymnasium_env:Heavy-v0", [], "maker.py"),
        ("CartPole-v1", ["maker.wrap"], "maker.py"),
    ],
)
def test_all_code_that_makes_an_env_enters_its_identity(local, env, wrappers, edited):
    local.write(
        "gymnasium_env.py", "import gymnasium; gymnasium.register('Heavy-v0', 'maker:make')"
    )
    local.write("maker.py", MAKER)
    before = grid_for("ppo", env, on_env={"wrappers": wrappers}).cells[0].spec
    local.write(edited, (local.folder / edited).read_text() + "\nchanged = True")
    assert grid_for("ppo", env, on_env={"wrappers": wrappers}).cells[0].spec.digest != before.digest


def test_an_id_that_only_another_entry_registers_is_refused(local):
    local.write("maker.py", MAKER)
    code = "import gymnasium\nfor n in 'AB': gymnasium.register(f'{n}-v0', 'maker:make')"
    local.write("gymnasium_env.py", code)
    with pytest.raises(SeedbedError, match="write 'gymnasium_env:B-v0'"):
        local.study("envs: ['gymnasium_env:A-v0', B-v0]\nalgorithms: [ppo]").grid()


class Greedy(Detour):
    def __init__(self, config):
        self.prize = config.pop("prize", 1)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.prize, *rest


gymnasium.register("Greedy-v0", Greedy)


def test_an_env_that_consumes_its_kwargs_changes_neither_the_spec_nor_other_copies():
    on_env = {"kwargs": {"config": {"prize": 5}}}
    (metrics,) = finish(trainer_for("a2c", "test_own_code:Greedy-v0", [1], steps=40, on_env=on_env))
    assert metrics.spec.kwargs == {"config": {"prize": 5}}
    assert {*metrics.train.returns, *metrics.eval[0].returns} == {10}


def test_a_wrapper_that_insists_on_a_tuple_takes_a_list():
    wrappers = [{"uses": "ReshapeObservation", "kwargs": {"shape": [2, 2]}}]
    (metrics,) = finish(
        trainer_for("a2c", "CartPole-v1", [1], steps=40, on_env={"wrappers": wrappers})
    )
    assert metrics.status == "completed"


def test_a_budget_that_ends_before_learning_starts_is_pointed_out():
    assert grid_for("td3", "Pendulum-v1", steps=20_000).notices == [
        "td3 learns nothing in 20,000 steps, as learning_starts is 25,000."
    ]
    assert not grid_for("td3", "Pendulum-v1", steps=30_000).notices


class Forwarding(gymnasium.Wrapper):
    def __getattr__(self, name):
        return getattr(self.env, name)


class Noise:
    def __call__(self):
        return 0


class WithNoise(DDPG):
    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self.noise = Noise()


class WithHistory(DDPG):
    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self.seen, self.by_step = [], {}

    def iterate(self):
        self.seen.append(self.pack.sampler.steps)
        self.by_step[self.pack.sampler.steps] = True
        return super().iterate()


class WithGlobalDraws(DDPG):
    def iterate(self):
        np.random.random()
        return super().iterate()


def halfway(algorithm, **on_env):
    params = {"learning_starts": 10, "hidden_sizes": [8], "batch_size": 8}
    trainer = trainer_for(algorithm, "Pendulum-v1", [1], steps=40, params=params, on_env=on_env)
    while trainer.steps < 20:
        trainer.advance()
    return trainer


def resumed(trainer, between=lambda: None):
    state = pickle.dumps(trainer.seed_state(0))
    between()
    other = Trainer(trainer.spec, [1])
    other.restore([pickle.loads(state)])
    return other


def test_an_env_that_pickles_but_does_not_unpickle_is_replayed():
    straight = halfway("ddpg", wrappers=["test_own_code:Forwarding"])
    (metrics,) = finish(resumed(straight))
    assert outcome(metrics) == outcome(finish(straight)[0])
    assert metrics.exact


def test_a_callable_object_is_not_passed_over_as_a_function():
    with pytest.raises(NotCheckpointable, match="noise is a Noise"):
        halfway("test_own_code:WithNoise").seed_state(0)


def test_containers_that_grew_are_restored():
    algorithm = resumed(halfway("test_own_code:WithHistory")).algorithm
    assert algorithm.seen == list(algorithm.by_step) == list(range(20))


@pytest.mark.parametrize("backend", ["auto", "gymnasium"])
def test_drawing_from_numpys_global_generator_is_not_exact(backend):
    assert finish(halfway("ddpg", backend=backend))[0].exact
    assert not finish(halfway("test_own_code:WithGlobalDraws", backend=backend))[0].exact


@pytest.mark.parametrize("backend", ["auto", "gymnasium"])
def test_a_resume_on_another_cpu_is_exact_only_for_a_portable_run(backend, monkeypatch):
    def move():
        monkeypatch.setattr(provenance, "cpu_name", lambda: "another")

    metrics = finish(resumed(halfway("ddpg", backend=backend), move))[0]
    assert metrics.exact == metrics.provenance["portable"]
    assert not (metrics.exact and backend == "gymnasium")
    assert not metrics.resumes[0].same_setting


Point = namedtuple("Point", "step values")


class History(list):
    pass


class WithContainers(DDPG):
    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self.last = Point(0, np.zeros(pack.size))
        self.counts, self.lists = Counter(), defaultdict(lambda: defaultdict(list))
        self.points = self.same_points = History()

    def iterate(self):
        step = self.pack.sampler.steps
        self.last = Point(step, self.last.values + 1)
        self.counts[step % 2] += 1
        self.lists[step % 2][step % 3].append(step)
        self.points.append(Point(step, (1, 2)))
        return super().iterate()


def test_containers_keep_their_types_through_a_resume():
    straight = halfway("test_own_code:WithContainers")
    before, after = straight.algorithm, resumed(straight).algorithm
    for name in ("last", "counts", "points"):
        assert repr(getattr(after, name)) == repr(getattr(before, name))
    assert repr(dict(after.lists)) == repr(dict(before.lists))
    assert (after.lists["new"]["new"], type(after.points)) == ([], History)
    assert after.points is after.same_points


def test_an_array_that_changed_its_type_is_not_squeezed_into_the_old_one():
    trainer = halfway("test_own_code:WithContainers")
    trainer.algorithm.last = Point(0, np.zeros(1, int))
    with pytest.raises(NotCheckpointable, match=r"last\[1\] has changed its shape or dtype"):
        resumed(trainer)


class Contrary(MLP):
    """Prefers the action that a plain MLP with its weights likes least."""

    def __call__(self, x):
        return self.sign * super().__call__(x)


class WithOwnNetwork(DQN):
    def __init__(self, settings, pack):
        super().__init__(settings, pack)
        self.q = Contrary(self.q.sizes, "relu", self.q.weights)
        self.q.sign, self.q.pack = -pack.tensor(np.ones((pack.size, 1, 1), "f")), pack


class ContraryPolicy(PackPolicy):
    def actions(self, outputs):
        return outputs.argmin(2)


class WithOwnPolicy(DQN):
    def policy(self):
        return ContraryPolicy(self.q, "argmax")


@pytest.mark.parametrize("name", ["WithOwnNetwork", "WithOwnPolicy"])
def test_a_subclass_acts_and_loads_as_itself(name, tmp_path):
    trainer = trainer_for(f"test_own_code:{name}", "CartPole-v1", [1, 2], steps=20)
    (tmp_path / "metrics.json").write_text(finish(trainer)[1].model_dump_json())
    own, q = trainer.algorithm.policy(), trainer.algorithm.q
    (tmp_path / "policy.pt").write_bytes(own.serialise(1))
    observations = np.random.default_rng(0).normal(size=(2, 30, 4)).astype("f")
    expected = MLP(q.sizes, "relu", q.weights).infer(observations)[1].argmin(1).tolist()
    assert own.actions(own.outputs(observations))[1].tolist() == expected
    assert list(map(seedbed.load_policy(tmp_path), observations[1])) == expected


def test_an_unknown_head_or_activation_is_refused():
    network = halfway("ddpg").algorithm.actor.online
    with pytest.raises(ValueError, match="Did you mean 'argmax'"):
        PackPolicy(network, "Argmax")
    with pytest.raises(ValueError, match="Did you mean 'relu'"):
        MLP(network.sizes, "ReLU", network.weights)
