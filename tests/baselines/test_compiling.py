"""`seedbed.compile`, and a user's own `torch.compile`, inside an agent."""

import pytest
import torch
from test_new import follow_the_guide
from test_single_files import resumed, start
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

import seedbed
from seedbed.errors import SeedbedError
from seedbed.parts import compiling, tracing
from seedbed.parts.large_products import LargeProducts
from seedbed.study.compiler import cpp_compiler
from seedbed.training import pickling
from small_tasks import finish, grid_for, outcome, trainer_for

GRAPHS = []


def counting(graph, *_):
    """A backend that stands in for the slow C++ build."""
    GRAPHS.append(graph)
    return graph


@pytest.fixture
def graphs(monkeypatch):
    GRAPHS.clear()
    monkeypatch.setattr("torch._inductor.compile", counting)
    monkeypatch.setattr(compiling, "_share_cache", lambda: None)
    torch.compiler.reset()
    return GRAPHS


class Rate(seedbed.Settings):
    rate: float = 0.1


def test_other_floats_compile_nothing_anew(graphs):
    scaled = seedbed.compile(lambda settings, x, shift: x * settings.rate + shift)
    found = [scaled(Rate(rate=x), torch.ones(1), shift=x).item() for x in (1.0, 2.0, 3.0)]
    assert (found, len(graphs)) == ([2, 4, 6], 1)


def test_a_python_number_that_keeps_changing_is_an_error_and_not_other_bits(graphs):
    power = seedbed.compile(lambda x, exponent: x**exponent)
    with pytest.raises(SeedbedError, match="keeps changing"):
        for exponent in range(20):
            power(torch.ones(1), exponent)


def test_a_change_that_torch_would_lose_is_refused(graphs):
    total = torch.zeros((), dtype=torch.float64)
    assert seedbed.compile(lambda x: x + total)(torch.ones(1)) == 1
    with pytest.raises(SeedbedError, match="Make it float32"):
        seedbed.compile(lambda x: x + total.add_(1))(torch.ones(1))


def test_large_products_go_to_onednn_and_keep_their_values():
    def products(a, b, row):
        large = a @ b, b.T @ a.T, torch.addmm(row, a, b)
        other = torch.addmm(row, a, b, beta=2), torch.addmm(large[0], a, b), a.double() @ b.double()
        return *large, *other, a[:9] @ b

    inputs = torch.randn(130, 140), torch.randn(140, 150), torch.randn(150)
    traced = make_fx(products, tracing_mode="fake")(*inputs)
    LargeProducts()(traced.graph)
    traced.recompile()
    assert traced.code.count("seedbed.product") == 3
    torch.testing.assert_close(traced(*inputs), products(*inputs), rtol=1e-4, atol=1e-4)


def with_torchs_optimiser(network):
    optimiser = torch.optim.SGD(network.parameters(), 0.1)

    def update(x):
        loss = network(x).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return update


def with_a_break(network):
    optimiser = seedbed.Adam(network.parameters())

    def update(x):
        hidden = network[0](x)
        print(end="")
        optimiser.minimise(network[1](hidden).square().mean(), 0.1)

    return update


@pytest.mark.parametrize("update_for", [with_torchs_optimiser, with_a_break])
def test_a_break_in_the_graph_loses_no_gradient(graphs, update_for, capsys):
    def trained(wrap):
        torch.manual_seed(0)
        network = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1))
        update = wrap(update_for(network))
        for batch in torch.randn(3, 4, 2):
            update(batch)
        return network.state_dict()

    torch.testing.assert_close(trained(seedbed.compile), trained(lambda update: update))
    assert graphs and "compiled in pieces" in capsys.readouterr().out


def test_a_backward_pass_reaches_what_was_computed_before_the_call(graphs):
    weights = torch.ones(2, requires_grad=True)
    seedbed.compile(lambda doubled: doubled.sum().backward())(2 * weights)
    assert weights.grad.tolist() == [2, 2]


@pytest.mark.parametrize("way", ["variable", "stance"])
def test_compiling_can_be_turned_off_for_a_debugger(graphs, monkeypatch, way):
    if way == "variable":
        monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    with torch.compiler.set_stance("force_eager" if way == "stance" else "default"):
        assert not seedbed.compile(lambda x: (x + 1, torch.compiler.is_compiling()))(1.0)[1]
    assert not graphs


def test_without_a_compiler_it_runs_uncompiled_and_says_so(monkeypatch, capsys, request):
    monkeypatch.setenv("CXX", "no-such-compiler")
    cpp_compiler.cache_clear()
    request.addfinalizer(cpp_compiler.cache_clear)
    assert "no C++ compiler" in " ".join(grid_for("simba", "Pendulum-v1").notices)
    (metrics,) = finish(start("sac", "Pendulum-v1", 24, compile=True))
    assert metrics.status == "completed" and "no C++ compiler" in capsys.readouterr().out
    assert metrics.provenance["kernels"]["seedbed.compile"] == "uncompiled"


class Compiling(seedbed.Agent):
    """Has each form of compiling, around torch's own optimiser."""

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        options = {"backend": counting, "dynamic": False}
        self.wrapped, self.in_place = torch.compile(nn.Linear(4, 3), **options), nn.Linear(3, 2)
        self.in_place.compile(**options)
        self.squash = torch.compile(self.squashed, fullgraph=True, **options)
        self.optimiser = torch.optim.SGD(self.in_place.parameters(), 0.1)
        self.observations, _ = envs.reset()

    def squashed(self, x):
        return x.tanh()

    @seedbed.compile
    def update(self, x):
        self.optimiser.zero_grad()
        self.in_place.forward(x).square().mean().backward()
        self.optimiser.step()

    def iterate(self):
        self.observations, *_ = self.envs.step(self.act(self.observations, {}, None)[0])
        self.update(torch.randn(2, 3))

    def act(self, observations, infos, memory):
        outputs = self.in_place(self.squash(self.wrapped(torch.as_tensor(observations))))
        return outputs.argmax(1), None


def test_each_form_is_compiled_after_a_resume_and_never_for_an_evaluation(graphs):
    def trainer():
        return trainer_for("test_compiling:Compiling", "CartPole-v1", [1], steps=3)

    (straight,), stopped = finish(trainer()), trainer()
    compiled = len(graphs)
    stopped.iterate()
    again = resumed(stopped)
    assert compiled >= 4 and len(graphs) == 2 * compiled
    assert outcome(finish(again)[0]) == outcome(straight)
    assert len(graphs) == 3 * compiled


def test_a_pickle_keeps_the_options_of_torch_compile(graphs):
    options = {"dynamic": False, "fullgraph": True, "backend": counting}
    double = torch.compile(lambda x: 2 * x if len(x) < 9 else print(x), **options)
    again = pickling.loads(pickling.dumps(double, to_train=True))
    assert [again(torch.ones(size)).sum() for size in (2, 3, 4)] == [4, 6, 8]
    assert len(graphs) == 3, "a dynamic one would stop at 2"
    with pytest.raises(Exception, match="print"):
        again(torch.ones(9))
    assert pickling.dumps(torch.compile(nn.Linear(1, 1)).forward, to_train=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("ppo", "Pendulum-v1"),
        ("dqn", "CartPole-v1"),
        ("pqn", "CartPole-v1"),
        ("simba", "Pendulum-v1"),
    ],
)
def test_a_baselines_update_is_one_graph(graphs, name, env):
    finish(start(name, env, 40, compile=True))
    assert len(graphs) == 1


@pytest.mark.slow
def test_the_guides_method_compiled_repeats_exactly_and_follows_the_uncompiled_one(
    project, monkeypatch, tmp_path, capsys
):
    """Its critics are replaced ten times, which would be an error if each compiled anew."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv(compiling.CACHE, raising=False)
    # So that some of its products count as large, on any CPU.
    monkeypatch.setattr("seedbed.parts.large_products.LARGE", 2000)
    monkeypatch.setitem(tracing.OPTIONS, "post_grad_custom_post_pass", LargeProducts())
    follow_the_guide(project)

    def trainer(**params):
        params = {"compile": True, "reset_every": 4} | params
        return start("sac", "Pendulum-v1", 63, uses="my_sac:Method", **params)

    def built():
        return sorted(tmp_path.glob("seedbed/inductor/**/*.so"))

    cold, plain, stopped = trainer(), trainer(compile=False), trainer()
    (straight,), _ = finish(cold), finish(plain)
    for name in ("actor", "critics", "targets"):
        weights = [getattr(x.algorithm.agent, name).state_dict() for x in (cold, plain)]
        torch.testing.assert_close(*weights, rtol=1e-3, atol=1e-4)
    assert straight.provenance["kernels"]["seedbed.compile"] == cpp_compiler()

    libraries = built()
    while stopped.steps < 30:
        stopped.advance()
    (warm,) = finish(resumed(stopped))
    assert warm.exact and outcome(warm) == outcome(straight)
    (tuned,) = finish(trainer(seed=2, gamma=0.5, tau=0.3, learning_rate=1e-4))
    assert tuned.weights_digest != straight.weights_digest
    assert libraries and built() == libraries
    assert "in pieces" not in capsys.readouterr().out
