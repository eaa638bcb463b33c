"""Tasks that need masks, actions of several parts, memory or an encoder, and some encoders."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from seedbed.envs.masks import choices_of

ACTIONS = {
    "discrete": spaces.Discrete(4, start=-1),
    "multi": spaces.MultiDiscrete([[3, 2], [2, 4]], np.int8, start=[[-1, 0], [5, 2]]),
    "binary": spaces.MultiBinary([3, 1]),
}


class Menu(gymnasium.Env):
    """Three steps. Each pays the mean over the action's parts of its choice, scaled to 0 to 1.

    With a cue of -1 the lowest choice pays most instead. If `strict`, some choices are illegal at
    random, the observation does not show which, and taking one raises.
    """

    def __init__(self, actions="discrete", strict=True, image=False):
        self.action_space, self.strict, self.image = ACTIONS[actions], strict, image
        self.choices = np.array(choices_of(self.action_space))
        self.observation_space = (
            spaces.Box(0, 255, (36, 36), np.uint8) if image else spaces.Box(-1, 1, (1,))
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.deal()

    def deal(self):
        random = self.np_random
        self.cue = 2 * int(random.integers(2)) - 1
        self.legal = [(random.random(n) < 0.5) | (not self.strict) for n in self.choices]
        for part in self.legal:
            part[random.integers(len(part))] = True
        space = self.observation_space
        seen = np.where(self.cue > 0, space.high, space.low)
        return seen, {"legal": np.concatenate(self.legal)}

    def step(self, action):
        assert self.action_space.contains(action), action
        picks = np.ravel(action - getattr(self.action_space, "start", 0))
        assert all(part[pick] for part, pick in zip(self.legal, picks, strict=True)), "illegal"
        shares = picks / (self.choices - 1)
        reward = float(np.mean(shares if self.cue > 0 else 1 - shares))
        self.age += 1
        seen, info = self.deal()
        return seen, reward, False, self.age == 3, info


class Recall(gymnasium.Env):
    """Pays 1 for repeating at the third step a cue that only the first showed. A guess gets 0.5."""

    observation_space = spaces.Box(-1, 1, (2,))

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.age = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.age += 1
        is_right = self.age == 3 and (np.sum(action) > 0) == self.cue
        return np.float32([0, self.age / 3]), float(is_right), self.age == 3, False, {}


class Room(gymnasium.Env):
    """Five steps that each pay for acting on the sign of `door`, among other observations."""

    observation_space = spaces.Dict(
        door=spaces.Discrete(3, start=-1),
        view=spaces.Box(0, 9, (2, 3), np.int64),
        speed=spaces.Box(100, 101, (2,)),
    )

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.observe(), {}

    def observe(self):
        random = self.np_random
        self.door = int(random.choice([-1, 1]))
        speed = 100 + random.random(2, np.float32)
        return {"door": self.door, "view": random.integers(10, size=(2, 3)), "speed": speed}

    def step(self, action):
        push = float(action[0]) if np.ndim(action) else 2 * action - 1
        reward, self.age = push * self.door / 5, self.age + 1
        return self.observe(), reward, self.age == 5, False, {}


for task in (Menu, Recall, Room):
    gymnasium.register(f"{task.__name__}-v0", task)


class RoomEncoder(nn.Module):
    """With a lazy layer, a frozen one, and a buffer and a plain tensor that are drawn at random."""

    def __init__(self, space):
        super().__init__()
        self.door, self.view = nn.Embedding(space["door"].n, 5), nn.Embedding(10, 1)
        self.view.requires_grad_(False)
        self.register_buffer("mix", torch.tensor(np.random.normal(size=(2, 3))).float())
        self.shift = torch.randn(3)
        self.out = nn.Sequential(nn.LazyLinear(11), nn.LayerNorm(11))

    def forward(self, seen):
        assert (seen["view"] == seen["view"].round()).all()
        view = self.view(seen["view"].long()).flatten(1) / 10
        speed = (seen["speed"] @ self.mix + self.shift).sin() / 10
        return self.out(torch.cat([self.door(seen["door"] + 1), view, speed], 1))


class PixelEncoder(nn.Sequential):
    def __init__(self, space):
        super().__init__(nn.Conv2d(1, 3, 9, 9), nn.Tanh(), nn.Flatten())

    def forward(self, pixels):
        return super().forward(pixels.reshape(len(pixels), 1, 36, -1) / 255)


def as_pixels(env):
    space = spaces.Box(0, 255, (36, 36), np.uint8)
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: np.resize(120 + 15 * seen, space.shape).astype(np.uint8), space
    )
