"""`seedbed.Agent`: ordinary PyTorch on an ordinary vector env, with all that a built-in gets."""

import pickle
import random
import threading
from collections import deque
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from torch import nn

import seedbed
from seedbed.errors import SeedbedError
from seedbed.kernels.streams import evaluation_env_seed, training_env_seed
from seedbed.training.trainer import Trainer
from small_tasks import finish, grid_for, outcome, trainer_for


class Options(seedbed.Settings):
    num_envs: int = 2
    rate: float = 1e-2


class CountingAdam(torch.optim.Adam):
    steps = 0

    def step(self):
        self.steps += 1
        super().step()


class Recurrent(seedbed.Agent):
    """Uses everything that a checkpoint could miss."""

    settings_class = Options

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        self.body = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.3))
        self.cell, self.head = nn.GRUCell(8, 8), nn.Linear(8, 2)
        weights = [x for net in (self.body, self.cell, self.head) for x in net.parameters()]
        self.optimiser = CountingAdam(weights, settings.rate)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser, lambda _: 1 - self.progress
        )
        self.replay, self.large = deque(maxlen=9), np.zeros((300_000, 2))
        self.rewards = self.large[:, 1]
        self.scale, self.generator = np.ones(200_000), np.random.default_rng(random.getrandbits(32))
        self.observations, _ = envs.reset(seed=0)

    def logits(self, observations, memory):
        memory = self.cell(self.body(torch.as_tensor(observations)), memory)
        return self.head(memory) * self.scale[0], memory

    def iterate(self):
        for _ in range(3 + self.generator.integers(2)):
            logits, _ = self.logits(self.observations, None)
            actions = torch.distributions.Categorical(logits=logits).sample()
            actions = self.envs.action_space.sample() if random.random() < 0.3 else actions
            self.replay.append(self.observations)
            self.observations, rewards, *_ = self.envs.step(actions)
            self.rewards[0] += rewards.sum()
        logits, _ = self.logits(random.choice(self.replay), None)
        loss = (logits - np.random.normal() - self.large[0, 1] / 100).square().mean()
        loss.backward()
        self.optimiser.step()
        if self.optimiser.steps % 3 == 0:
            self.optimiser.zero_grad()
        self.schedule.step()
        return {"loss": loss, "explained_variance": float("nan")}

    def act(self, observations, infos, memory):
        assert not (torch.is_grad_enabled() or self.body.training)
        logits, memory = self.logits(observations, memory)
        self.head.bias += 0 * torch.rand(1)
        self.replay.clear()
        return logits.argmax(1), memory


def start(name="Recurrent", seed=1, env="CartPole-v1", points=2, **study):
    study = {"steps": 120, "evaluation": {"points": points, "episodes": 3}} | study
    return trainer_for(f"test_agents:{name}", env, [seed], **study)


def saved(trainer, folder):
    (metrics,) = finish(trainer)
    (folder / "metrics.json").write_text(metrics.model_dump_json())
    (folder / "policy.pt").write_bytes(trainer.policy().serialise(0))
    return metrics, seedbed.load_policy(folder)


@pytest.mark.filterwarnings("ignore:Seems like")
def test_a_seed_gives_the_same_bits_resumed_and_however_often_it_is_evaluated():
    (straight,) = finish(start())
    assert straight.exact and straight.status == "completed"
    trainer = start()
    while not trainer.is_done:
        state = pickle.dumps(trainer.seed_state(0))
        torch.rand(1), np.random.random(), random.random()
        trainer = Trainer(trainer.spec, [1])
        trainer.restore([pickle.loads(state)])
        for _ in range(4 * (not trainer.is_done)):
            trainer.is_done or trainer.advance()
    assert outcome(trainer.metrics(0, {})) == outcome(straight)
    assert finish(start(points=9))[0].weights_digest == straight.weights_digest
    assert finish(start(seed=2))[0].weights_digest != straight.weights_digest


def test_it_gets_the_grid_counters_timers_and_losses():
    (metrics,) = finish(start(points=4))
    assert [point.step for point in metrics.eval] == [30, 60, 90, 120]
    assert all(abs(point.trained_steps - point.step) <= 8 for point in metrics.eval)
    assert metrics.counters["num_steps_sampled"] == metrics.steps
    assert metrics.timers["env_step"]["units"] == metrics.steps
    assert set(metrics.train.losses) == {"step", "loss"}


def test_the_loaded_policy_earns_what_was_recorded_and_has_no_replay_buffer(tmp_path):
    metrics, policy = saved(start(), tmp_path)
    assert (tmp_path / "policy.pt").stat().st_size < 2e6, "`scale` is needed, `large` is not"
    env = policy.make_env()
    for episode, recorded in enumerate(metrics.eval[-1].returns):
        policy.reset()
        observation, _ = env.reset(seed=evaluation_env_seed(1, 120, episode))
        total, ended = 0, False
        while not ended:
            observation, reward, *flags, _ = env.step(policy(observation))
            total, ended = total + reward, any(flags)
        assert total == recorded


def test_a_loaded_policy_acts_with_its_agent_which_knows_its_seed(tmp_path):
    _, policy = saved(start(seed=7), tmp_path)
    assert policy.agent.seed == 7 and not policy.agent.body.training
    observation, _ = policy.make_env().reset(seed=0)
    for action in (0, 1):
        policy.agent.head.bias.data[action] += 1e3 * (1 + action)
        policy.reset()
        assert policy(observation) == action


@pytest.mark.parametrize("rate", [1e20, 1e30])
def test_an_agent_that_blows_up_has_diverged(rate):
    with np.errstate(all="ignore"):
        (metrics,) = finish(start(params={"rate": rate}))
    assert (metrics.status, metrics.weights_digest) == ("diverged", None)


class Idle(seedbed.Agent):
    settings_class = Options

    def iterate(self):
        self.envs.step(self.envs.action_space.sample())

    def act(self, observations, infos, memory):
        return self.envs.action_space.sample(), None


@pytest.mark.parametrize("env", ["Taxi-v4", "Pendulum-v1", "Blackjack-v1"])
def test_its_envs_answer_as_gymnasiums_own_vector_env_does(env):
    ours = start("Idle", env=env).algorithm.agent.envs
    theirs = SyncVectorEnv(
        [lambda: gymnasium.make(env)] * 2, autoreset_mode=AutoresetMode.SAME_STEP
    )
    seeds = [training_env_seed(1, copy) for copy in range(2)]
    assert repr(ours.reset()) == repr(theirs.reset(seed=seeds))
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    endings = 0
    for _ in range(205):
        actions = ours.action_space.sample()
        found = ours.step(actions)
        assert repr(found) == repr(theirs.step(actions))
        endings += "final_obs" in found[4]
    assert endings


class OnBatched(Idle):
    class settings_class(Options):
        uses_batched_envs = True


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_the_batched_envs_answer_an_agent_as_gymnasiums_do(env):
    trainers = start("OnBatched", env=env), start("Idle", env=env)
    assert [trainer.spec.backend for trainer in trainers] == ["batched", "gymnasium"]
    ours, theirs = (trainer.algorithm.agent.envs for trainer in trainers)
    endings = 0
    for _ in range(205):
        actions = ours.action_space.sample()
        (*found, infos), (*expected, their_infos) = ours.step(actions), theirs.step(actions)
        assert infos.keys() == their_infos.keys()
        for copy in np.flatnonzero(infos.get("_final_obs", [])):
            found.append(infos["final_obs"][copy])
            expected.append(their_infos["final_obs"][copy])
            endings += 1
        for one, other in zip(found, expected, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-3, strict=True)
    assert endings


def test_a_batched_env_refuses_an_action_that_it_does_not_have():
    with pytest.raises(SeedbedError, match=r"\[0, 2\], which are not all in Discrete"):
        start("OnBatched").algorithm.agent.envs.step(np.array([0, 2]))


def test_random_goes_on_with_gymnasiums_env_where_such_runs_are_stored(project):
    study = "{envs: [CartPole-v1], algorithms: [random], seeds: 1, steps: 9, %s}"
    assert project.study(study % "").grid().cells[0].spec.backend == "batched"
    project.call(project.study(study % "backend: gymnasium, evaluation: {points: 1}").job())
    for protocol in ("{points: 1}", "{points: 1, episodes: 3}"):
        spec = project.study(study % f"evaluation: {protocol}").grid().cells[0].spec
        assert spec.digest == project.files()[0].parents[1].name


class Wrapped(Idle):
    not_state = ("lock",)

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        self.envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
        self.lock = threading.Lock()


def test_wrapped_envs_and_attributes_that_are_not_state_survive_a_resume():
    straight = start("Wrapped")
    while straight.steps < 50:
        straight.advance()
    resumed = Trainer(straight.spec, [1])
    resumed.restore([pickle.loads(pickle.dumps(straight.seed_state(0)))])
    assert resumed.algorithm.agent.lock.acquire()
    assert outcome(finish(resumed)[0]) == outcome(finish(straight)[0])


class WithoutAct(seedbed.Agent):
    def iterate(self):
        pass


def test_a_missing_method_is_named_before_any_job():
    with pytest.raises(SeedbedError, match="WithoutAct lacks the method act"):
        grid_for("test_agents:WithoutAct", "CartPole-v1")


class WithDataclass(Idle):
    @dataclass
    class settings_class(seedbed.Settings):
        rate: float = 1


def test_a_dataclass_is_refused_with_its_cure():
    with pytest.raises(SeedbedError, match="remove @dataclass"):
        grid_for("test_agents:WithDataclass", "CartPole-v1")


class Spaces(gymnasium.Env):
    """Only the last choice of each part is legal, if there is a mask."""

    observation_space = gymnasium.spaces.Text(3)

    def __init__(self, kind):
        spaces = gymnasium.spaces
        self.action_space = {
            "shifted": spaces.Discrete(3, start=-1),
            "multi": spaces.MultiDiscrete([[2, 3]], start=[[1, 0]]),
            "binary": spaces.MultiBinary(2),
            "nested": spaces.Dict(a=spaces.Box(-1, 1), b=spaces.Tuple([spaces.Discrete(2)])),
        }[kind]
        self.legal = {"shifted": [0, 0, 1], "multi": [0, 1, 0, 0, 1], "binary": [0, 1, 0, 1]}.get(
            kind
        )

    def reset(self, *, seed=None, options=None):
        return "a", {}

    def step(self, action):
        assert self.action_space.contains(action)
        return "b", float(np.sum(action) if self.legal else action["a"][0]), True, False, {}


gymnasium.register("Spaces-v0", Spaces)


@pytest.mark.parametrize(
    ("kind", "best"), [("shifted", 1), ("multi", 4), ("binary", 2), ("nested", 0)]
)
def test_random_acts_in_any_space_and_obeys_a_mask(kind, best, tmp_path):
    def returns(**on_env):
        on_env["kwargs"] = {"kind": kind}
        trainer = trainer_for("random", "test_agents:Spaces-v0", [1], steps=40, on_env=on_env)
        metrics, policy = saved(trainer, tmp_path)
        env = policy.make_env()
        assert env.action_space.contains(policy(*env.reset()))
        assert (metrics.steps, metrics.exact) == (40, True)
        return {*metrics.train.returns, *metrics.eval[0].returns}

    assert len(returns()) > 1
    assert not best or returns(action_mask="legal") == {best}
