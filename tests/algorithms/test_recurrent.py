"""PPO with an LSTM."""

import numpy as np
import pytest
import torch
from torch import nn

from harder_runs import CONTINUOUS, LSTM, PARAMS, SHORT, score, start
from seedbed.errors import SeedbedError
from seedbed.kernels import objectives
from seedbed.kernels.lstm import lstm
from seedbed.kernels.streams import Streams
from seedbed.training.batches import gather
from small_tasks import trainer_for


@pytest.mark.parametrize("on_env", [{}, pytest.param(CONTINUOUS, marks=pytest.mark.slow)])
def test_only_an_lstm_recalls_a_cue(on_env):
    assert score("ppo", "Recall", 4000, SHORT | {"lstm_size": 8}, on_env) == 1
    assert score("ppo", "Recall", 4000, SHORT, on_env) < 0.7


@pytest.mark.parametrize("fused", [True, False])
def test_the_lstm_is_torchs_and_forgets_where_an_episode_starts(fused, monkeypatch):
    monkeypatch.setattr(objectives, "fusable", lambda tensor: fused)
    random, cell = Streams([1, 2]), nn.LSTMCell(20, 5, bias=False)
    gates, matrix, memory, pull = (
        torch.tensor(random.normal(*shape)) for shape in [(6, 3, 20), (5, 20), (3, 10), (6, 3, 5)]
    )
    inputs, starts = (gates.requires_grad_(), matrix.requires_grad_()), pull[..., 0] > 0.5
    weights, state, states = {"weight_ih": torch.eye(20), "weight_hh": matrix[1].T}, memory[1], []
    for step in range(6):
        before = (state * ~starts[1, step, :, None]).chunk(2, 1)
        state = torch.cat(torch.func.functional_call(cell, weights, (gates[1, step], before)), 1)
        states.append(state)
    expected = torch.stack(states)

    hidden, memories = lstm(gates, matrix, memory, starts)

    torch.testing.assert_close(memories[1], expected)
    slopes = [
        torch.autograd.grad((x * pull[1]).sum(), inputs) for x in (hidden[1], expected[..., :5])
    ]
    torch.testing.assert_close(*slopes)


def test_recurrent_ppo_learns_from_what_each_episode_played_alone_gives():
    params = PARAMS["ppo"] | LSTM | {"gamma": 0.9, "gae_lambda": 0}
    on_env = {"kwargs": {"length": 7, "truncates": True}}
    ppo = trainer_for("ppo", "toy_envs:Guessing-v0", [1], params=params, on_env=on_env).algorithm
    model, memories = ppo.model, {}
    model.actor.weights.detach().mul_(3)
    for _ in range(2):
        rollout = model.collect(ppo.pack)
        batch = ppo._batch(rollout)
        for step, env in np.ndindex(10, 3):
            seen, action, reward, following, _, ended = (x[:, step, env, None] for x in rollout)
            of_actor, of_critic = memories.pop(env, (None, None))
            logits, of_actor = model.actor.step(seen, of_actor)
            value, of_critic = model.critic.step(seen, of_critic)
            error = reward + 0.9 * model.critic.step(following, of_critic)[0] - value
            log_prob = torch.tensor(logits).log_softmax(2)[0, 0, action.item()]
            found = [x[0, 3 * step + env].item() for x in batch[2:5]]
            assert found == pytest.approx([log_prob.item(), error.item(), value.item()], abs=1e-5)
            if not ended:
                memories[env] = of_actor, of_critic
        np.testing.assert_allclose(model.acting_memory, model.memory[:, :, 0], atol=1e-5)

        drawn = list(model.draw_minibatches(4, epochs=1))
        assert sorted(np.hstack(drawn)[0]) == list(range(30))
        for positions in drawn:
            seen, actions, log_probs, _, values, *context = gather(batch, positions)
            again = model.evaluate_actions(seen, actions, *context)
            torch.testing.assert_close((again[0], again[2]), (log_probs, values))


def test_steps_that_do_not_divide_into_sequences_are_refused():
    with pytest.raises(SeedbedError, match="num_steps must be a multiple of 2"):
        start("lstm-multi", [1], num_steps=11)
