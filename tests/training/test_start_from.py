"""Training on from a parent's state, in one process."""

import pickle
from contextlib import closing

import numpy as np
import pytest
import torch

import seedbed
from seedbed.errors import SeedbedError
from seedbed.planning.resolving import resolve
from seedbed.study.loading import load_study
from seedbed.training.carrying import carry
from seedbed.training.contents import leaves
from seedbed.training.trainer import Trainer
from small_tasks import finish

pytestmark = pytest.mark.usefixtures("project")
SAC = {"learning_starts": 20, "batch_size": 8}
SMALL = {"hidden_sizes": [8]}
ROLLOUT = {"num_envs": 2, "num_steps": 16, "num_minibatches": 2, "update_epochs": 1}
LEARNERS = {
    "sac": ("sac", SAC | SMALL),
    "ppo": ("ppo", ROLLOUT | SMALL | {"anneal_lr": False}),
    "lstm": ("ppo", ROLLOUT | SMALL | {"anneal_lr": False, "lstm_size": 4}),
    "agent": ("seedbed.baselines.sac:Method", SAC | SMALL | {"compile": False}),
    "sb3": ("stable_baselines3:SAC", SAC | {"policy_kwargs": {"net_arch": [8]}}),
}
ENVS = {"Pendulum-v1": {}, "heavy": {"id": "Pendulum-v1", "kwargs": {"g": 14}}}


def specs(uses, params, envs=ENVS, **entries):
    """By label and env."""
    entries = {"a": {}, "straight": {"steps": 150}} | entries
    algorithms = {label: {"uses": uses} | entry for label, entry in entries.items()}
    evaluation = {"points": 1, "episodes": 1}
    content = {"steps": 50, "params": params, "evaluation": evaluation, "seeds": 2}
    grid = resolve(load_study([], content | {"envs": envs, "algorithms": algorithms}))
    return {(cell.label, cell.env): cell.spec for cell in grid.cells}


def started(spec, seeds=(1,)):
    trainer = Trainer(spec, seeds)
    if spec.start_from:
        with closing(started(spec.start_from.spec, seeds)) as parent:
            while not parent.is_done:
                parent.advance()
            states = [parent.seed_state(index) for index in range(len(seeds))]
            carry(trainer, pickle.loads(pickle.dumps(states)))
    return trainer


def child(**start_from):
    return {"start_from": {"algorithm": "a"} | start_from}


@pytest.mark.parametrize("kind", LEARNERS)
def test_three_stages_have_the_weights_of_one_straight_run(kind):
    found = specs(*LEARNERS[kind], b=child(), c=child(algorithm="b"))
    seeds = [2, 1] if kind in ("sac", "ppo") else [1]
    interrupted, resumed = started(last := found["c", "Pendulum-v1"], seeds), Trainer(last, [1])
    interrupted.advance()
    resumed.restore([pickle.loads(pickle.dumps(interrupted.seed_state(len(seeds) - 1)))])
    (straight,) = finish(Trainer(found["straight", "Pendulum-v1"], [1]))
    for metrics in (finish(interrupted)[-1], finish(resumed)[0]):
        assert metrics.weights_digest == straight.weights_digest
        assert metrics.exact and metrics.steps == straight.steps - 100


@pytest.mark.parametrize("kind", ["sac", "agent", "sb3"])
def test_the_childs_own_parameters_hold(kind):
    frozen = {"learning_rate": 0} if kind != "sb3" else {"learning_rate": 1e-30}
    found = specs(*LEARNERS[kind], b=child() | {"params": frozen}, c=child())
    digests = {}
    for label in "bc":
        trainer = started(found[label, "Pendulum-v1"])
        actor = {
            "sac": lambda x: x.actor.weights,
            "agent": lambda x: next(x.agent.actor.parameters()),
            "sb3": lambda x: next(x.agent.model.actor.parameters()),
        }[kind](trainer.algorithm)
        before = actor.detach().clone()
        finish(trainer)
        digests[label] = torch.equal(before, actor)
    assert digests == {"b": True, "c": False}


@pytest.mark.parametrize("kind", ["sac", "agent"])
@pytest.mark.parametrize("what", ["all", "networks"])
def test_a_childs_own_temperature_holds(kind, what):
    def alpha_of(**params):
        found = specs(*LEARNERS[kind], b=child(carry=what) | {"params": params})
        held = leaves(started(found["b", "heavy"]).algorithm)
        (log_alpha,) = (x.value for path, x in held.items() if path[-1] == "log_alpha")
        return log_alpha.exp().item()

    learned = alpha_of()
    assert learned < 0.999 and alpha_of(tau=0.1) == learned
    assert alpha_of(alpha=0.05) == pytest.approx(0.05)
    assert alpha_of(autotune=False) == pytest.approx(1)


def test_a_childs_own_first_spread_holds_for_actions_of_any_size():
    pytest.importorskip("mujoco")
    own = {"params": {"policy_kwargs": {"log_std_init": -2}}}
    params, envs = {"n_steps": 16, "batch_size": 16}, {"Reacher-v5": {}}
    found = specs("stable_baselines3:PPO", params, envs, b=child() | own)
    policy = started(found["b", "Reacher-v5"]).algorithm.agent.model.policy
    assert policy.log_std.tolist() == [-2, -2]


def test_another_activation_is_refused_as_the_parents_would_replace_it():
    kwargs = {"policy_kwargs": {"net_arch": [8], "activation_fn": "torch.nn:Tanh"}}
    with pytest.raises(SeedbedError, match="is Tanh here and ReLU there"):
        specs(*LEARNERS["sb3"], b=child() | {"params": kwargs})


def test_a_compiled_parent_fits_a_child_with_other_settings_that_compiles_too():
    uses, params = LEARNERS["agent"][0], {"compile": True} | SMALL
    assert specs(uses, params, b=child() | {"params": {"tau": 0.1}})["b", "heavy"].start_from
    with pytest.raises(SeedbedError, match=r"update is learn here and learn \(compiled\) there"):
        specs(uses, params, b=child() | {"params": {"compile": False}})


def test_a_child_that_cannot_be_made_fails_in_its_own_job():
    found = specs("pqn", {}, {"CartPole-v1": {}}, b=child() | {"params": {"filters": 4}})
    with pytest.raises(ValueError, match="filters needs observations"):
        Trainer(found["b", "CartPole-v1"], [1])


@pytest.mark.parametrize(("size", "rows"), [(10, 10), (30, 30), (90, 30)])
def test_a_child_has_its_own_buffer_size_and_the_latest_rows(size, rows):
    sizes = {"a": {"params": {"buffer_size": 30}}, "b": child() | {"params": {"buffer_size": size}}}
    found = specs(*LEARNERS["agent"], **sizes)
    finish(parent := Trainer(found["a", "heavy"], [1]))
    ours, theirs = (x.algorithm.agent.buffer for x in (started(found["b", "heavy"]), parent))
    assert (ours.capacity, len(ours)) == (size, rows)
    assert {*ours.columns[2][:rows].flat} == {*np.roll(theirs.columns[2], -20, 0)[-rows:].flat}


def test_a_child_keeps_what_its_parents_env_set():
    envs = ENVS | {"Pendulum-v1": {"params": {"hidden_sizes": [5], "gamma": 0.5}}}
    envs["heavy"] = envs["heavy"] | {"params": {"gamma": 0.6}}
    params = specs(*LEARNERS["sac"], envs, b=child(env="Pendulum-v1"))["b", "heavy"].params
    assert (params["hidden_sizes"], params["gamma"]) == ([5], 0.6)


def test_a_baseline_is_the_same_algorithm_by_its_short_name():
    parent = {"uses": "seedbed.baselines.pqn:Method", "params": {"gamma": 0.5}}
    found = specs("pqn", {"compile": False}, {"CartPole-v1": {}}, a=parent, b=child())
    assert found["b", "CartPole-v1"].params["gamma"] == 0.5


def test_a_schedule_runs_over_the_childs_own_steps():
    found = specs(
        "ppo", ROLLOUT, b=child() | {"steps": 142}, c=child() | {"params": {"anneal_lr": False}}
    )
    trainer = started(found["b", "Pendulum-v1"])
    trainer.advance()
    # Its parent took 64 steps for a budget of 50.
    assert trainer.algorithm.optimiser.learning_rate == pytest.approx(3e-4 * (1 - 14 / 142))
    assert started(found["c", "Pendulum-v1"]).algorithm.optimiser.learning_rate == 3e-4


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize("what", ["all", "networks"])
def test_it_moves_to_another_env_with_its_parents_policy(kind, what):
    uses, params = LEARNERS[kind]
    params = params | ({"normalize_observations": True} if kind in ("sb3", "ppo") else {})
    found = specs(uses, params, b=child(env="Pendulum-v1", carry=what))
    (parent,), trainer = (
        finish(Trainer(found["a", "Pendulum-v1"], [1])),
        started(found["b", "heavy"]),
    )
    assert trainer.policy().digest(0) == parent.weights_digest
    trainer.advance()
    assert trainer.sampler.envs.call(0, "g", (), {}) == 14
    (metrics,) = finish(trainer)
    assert metrics.weights_digest != parent.weights_digest
    assert (metrics.steps, metrics.train.returns) == (parent.steps, [])


def test_no_transition_spans_the_two_envs():
    found = specs(*LEARNERS["agent"], b=child(env="Pendulum-v1"))
    trainer = started(found["b", "heavy"])
    finish(trainer)
    observations, _, _, reached, _ = trainer.algorithm.agent.buffer.columns
    jumps = (observations[1:100] != reached[:99]).any(1).nonzero()[0].tolist()
    assert jumps == [50]
    # At its top speed of 8, the pendulum turns by 0.4 in a step.
    assert abs(reached[:100, :2] - observations[:100, :2]).max() <= 0.4


def test_networks_are_the_critics_too_and_nothing_else():
    found = specs(*LEARNERS["sac"], b=child(carry="networks"))
    parent, ours = Trainer(found["a", "heavy"], [1]), started(found["b", "heavy"]).algorithm
    finish(parent)
    theirs = parent.algorithm.critics
    for new, old in zip(
        ours.critics.online + ours.critics.targets, theirs.online + theirs.targets, strict=True
    ):
        assert torch.equal(new.weights, old.weights)
    assert (len(ours.buffer), ours.optimiser.updates) == (0, 0)


class Scaled(seedbed.Agent):
    """It keeps a part of its policy outside its network."""

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        self.network, self.scale = torch.nn.Linear(3, 1), 1.0

    def iterate(self):
        self.envs.step(self.envs.action_space.sample())
        self.scale /= 2

    def act(self, observations, infos, memory):
        return self.scale * self.network(torch.tensor(observations)), None


def test_networks_that_are_not_the_whole_policy_are_refused():
    found = specs(f"{__name__}:Scaled", {}, b=child(carry="networks"))
    with pytest.raises(SeedbedError, match="does not act as its parent does"):
        started(found["b", "heavy"])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"b": child(algorithm="c"), "c": child(algorithm="b")}, "cycle: . starts from . starts"),
        ({"b": child(algorithm="b")}, "cycle: b starts from b"),
        ({"b": child(algorithm="z")}, "trains no 'z'"),
        ({"b": child(env="light")}, "'light' is not under envs"),
        ({"b": child(), "a": {"only_on": "heavy"}}, "a does not run on Pendulum-v1"),
        ({"b": child() | {"only_on": "light"}}, "only_on: 'light' is not under envs"),
        ({"b": child() | {"params": {"hidden_sizes": [9]}}}, "size of actor.weights is"),
        ({"b": child(carry="networks") | {"params": {"hidden_sizes": [8, 8]}}}, "same layers"),
        ({"b": child() | {"params": {"num_envs": 2}}}, "size of num_envs"),
        ({"b": child() | {"uses": "td3"}}, "from sac to td3. Use `carry: networks`"),
        ({"b": child() | {"wrappers": ["TimeAwareObservation"]}}, "its observation space is"),
        ({"b": child() | {"tune": "auto"}}, "Tune the parent"),
        ({"b": {"keep_policies": [0.5]}}, "no evaluation falls at 0.5"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(entries, message):
    with pytest.raises(SeedbedError, match=message):
        specs(*LEARNERS["sac"], **entries)


def test_a_child_keeps_its_parents_parameters_and_identity():
    def of_child(gamma, **more):
        parent = {"params": {"gamma": gamma}} | more
        return specs(*LEARNERS["sac"], a=parent, b=child() | {"params": {"tau": 0.1}})["b", "heavy"]

    assert (of_child(0.9).params["gamma"], of_child(0.9).params["tau"]) == (0.9, 0.1)
    assert of_child(0.9).digest == of_child(0.9, keep_policies="all").digest
    assert of_child(0.9).digest != of_child(0.9, steps=51).digest


def test_a_child_keeps_the_wrappers_and_the_layers_that_a_suite_would_set():
    pytest.importorskip("minatar")
    clip = {"uses": "ClipReward", "kwargs": {"max_reward": 0.5}}
    parent = {"uses": "dqn", "params": {"hidden_sizes": [9]}, "wrappers": [clip]}
    algorithms = {"a": parent, "dqn": child()}
    study = load_study([], {"suite": "minatar", "envs": ["Breakout"], "algorithms": algorithms})
    first, second = resolve(study).specs
    assert second.replace(start_from=None) == first


def test_a_buffer_that_has_wrapped_is_carried_in_order():
    found = specs("dqn", SAC | SMALL | {"train_frequency": 4}, {"CartPole-v1": {}}, b=child())
    finish(parent := Trainer(found["a", "CartPole-v1"], [1]))
    ours, theirs = started(found["b", "CartPole-v1"]).algorithm.buffer, parent.algorithm.buffer
    assert (theirs.added, theirs.capacity, len(ours), ours.capacity) == (52, 50, 50, 100)
    assert torch.equal(ours.columns[0][0, :50], theirs.columns[0][0].roll(-2, 0))


@pytest.mark.parametrize("what", ["all", "networks"])
def test_workers_go_on_too(what):
    params = SMALL | {"num_workers": 2, "num_steps": 5, "asynchronous": False}
    found = specs("a3c", params, {"CartPole-v1": {}}, b=child(carry=what))
    (parent,), trainer = (
        finish(Trainer(found["a", "CartPole-v1"], [1])),
        started(found["b", "CartPole-v1"]),
    )
    assert trainer.policy().digest(0) == parent.weights_digest
    (metrics,) = finish(trainer)
    assert metrics.steps == 50 and all(0 < step <= 50 for step in metrics.train.steps)
