"""An env's legal actions reach `info` in one form, however the env gives them."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from harder_tasks import ACTIONS, Menu
from seedbed.envs.masks import MASK, ActionMask, random_action
from seedbed.errors import SeedbedError

PAIR = spaces.MultiDiscrete([2, 3])


class Giving(gymnasium.Env):
    """Gives the masks one after another, as `info["legal"]` and from a method."""

    observation_space = spaces.Discrete(1)

    def __init__(self, space, *masks, ends=(False, False)):
        self.action_space, self.masks, self.ends = space, list(masks), ends

    def action_masks(self):
        return self.masks[0]

    def reset(self, *, seed=None, options=None):
        return 0, {"legal": self.masks[0]}

    def step(self, action):
        del self.masks[0]
        return 0, 0, *self.ends, {"legal": self.masks[0]}


@pytest.mark.parametrize("source", ["legal", "action_masks"])
@pytest.mark.parametrize(
    ("space", "given"),
    [
        (spaces.Discrete(5, start=3), np.int8([0, 1, 1, 0, 1])),
        (spaces.Discrete(5), [False, True, True, False, True]),
        (spaces.Discrete(5), torch.tensor([[0.0, 1, 1, 0, 1]])),
        (PAIR, [0, 1, 1, 0, 1]),
        (PAIR, (np.int8([0, 1]), np.int8([1, 0, 1]))),
        (spaces.MultiDiscrete([[2, 3]]), ((np.int8([0, 1]), np.int8([1, 0, 1])),)),
    ],
)
def test_every_form_gives_the_same_flags(source, space, given):
    env = ActionMask(gymnasium.Wrapper(Giving(space, given, given)), source)
    for info in (env.reset()[-1], env.step(0)[-1]):
        assert info[MASK].dtype == bool
        assert info[MASK].tolist() == [False, True, True, False, True]


def test_a_binary_part_has_a_flag_for_0_and_one_for_1():
    space = spaces.MultiBinary(2)
    mask = ActionMask(Giving(space, [[0, 1], [1, 0]]), "legal").reset()[1][MASK]
    assert random_action(space, mask).tolist() == [1, 0]


def test_a_mask_is_safe_from_an_env_that_refills_its_array():
    given = np.array([True, False])
    mask = ActionMask(Giving(spaces.Discrete(2), given), "legal").reset()[1][MASK]
    given[:] = False, True
    assert mask.tolist() == [True, False]


@pytest.mark.parametrize(
    ("space", "given", "message"),
    [
        (PAIR, [1, 1], "expected 5 flags"),
        (PAIR, [], "expected 5 flags"),
        (PAIR, "11111", "expected 5 flags"),
        (PAIR, {0, 1}, "expected 5 flags"),
        (spaces.MultiBinary(3), [1, 1, 1], "expected 6 flags"),
        (spaces.Discrete(3), [0, 1, 2], r"but 'legal' is \[0, 1, 2\]"),
        (spaces.Discrete(2), [0, -np.inf], "flags of 0 or 1"),
        (spaces.Discrete(2), [1, np.nan], "flags of 0 or 1"),
        (spaces.Discrete(2), [0, 0], "no legal action"),
        (PAIR, [1, 1, 0, 0, 0], "no legal action"),
        (spaces.Box(0, 1), [1], "needs discrete actions"),
    ],
)
def test_a_bad_mask_is_refused(space, given, message):
    with pytest.raises(SeedbedError, match=message):
        ActionMask(Giving(space, given), "legal").reset()


def test_a_misspelt_source_lists_the_keys():
    with pytest.raises(SeedbedError, match=r"'leagl' gives a mask\. The info has the keys legal"):
        ActionMask(Giving(PAIR, [1] * 5), "leagl").reset()


@pytest.mark.parametrize(("last", "message"), [([0, 0], "no legal action"), (None, "gives a mask")])
def test_only_an_episode_that_is_over_needs_no_legal_action(last, message):
    for ends in ((True, False), (False, True)):
        over = Giving(spaces.Discrete(2), [1, 0], last, ends=ends)
        assert ActionMask(over, "legal").step(0)[-1][MASK].all()
    going = Giving(spaces.Discrete(2), [1, 0], last)
    with pytest.raises(SeedbedError, match=message):
        ActionMask(going, "legal").step(0)


@pytest.mark.parametrize("actions", ACTIONS)
def test_random_actions_are_legal_and_vary(actions):
    env, taken = ActionMask(Menu(actions), "legal"), set()
    env.action_space.seed(0)
    for seed in range(30):
        action = random_action(env.action_space, env.reset(seed=seed)[1][MASK])
        env.step(action)
        taken.add(str(action))
    assert len(taken) >= 4
