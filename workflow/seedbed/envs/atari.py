"""The standard preprocessing of Atari games (Mnih et al., 2015; Machado et al., 2018)."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Frames = NDArray[np.uint8]


class Atari(gymnasium.Wrapper[Frames, Any, Frames, Any]):
    """Shows the last frames of a game, grey and small.

    Rewards pass unchanged: `clip_rewards` only asks training to learn from their signs. With
    `terminal_on_life_loss` a lost life ends the learner's episode, and `reset` then plays on.
    """

    def __init__(
        self,
        env: gymnasium.Env[Frames, Any],
        frame_skip: int = 4,
        screen_size: int = 84,
        stack_size: int = 4,
        noop_max: int = 30,
        clip_rewards: bool = True,
        terminal_on_life_loss: bool = False,
    ) -> None:
        super().__init__(env)
        made_with = env.unwrapped.spec.kwargs if env.unwrapped.spec else {}
        if (made_with.get("frameskip"), made_with.get("obs_type")) != (1, "grayscale"):
            raise ValueError(
                "the Atari wrapper needs a game's single grey frames. Leave `frameskip` and "
                "`obs_type` out of the env's kwargs; the wrapper has a `frame_skip` of its own"
            )
        if min(frame_skip, screen_size, stack_size, noop_max + 1) < 1:
            raise ValueError("frame_skip, screen_size and stack_size start at 1, noop_max at 0")
        self.frame_skip = frame_skip
        self.stack_size = stack_size
        self.noop_max = noop_max
        self.learns_from_reward_signs = clip_rewards
        self.terminal_on_life_loss = terminal_on_life_loss
        self._lives = 0
        self._at_lost_life: dict[str, Any] | None = None
        """The info, while the game waits to go on."""
        shape = (stack_size, screen_size, screen_size)
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        height, width = env.observation_space.shape or ()
        self._rows = _area_weights(screen_size, height)
        self._columns = _area_weights(screen_size, width).T
        self._stack = np.zeros(shape, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frames, dict[str, Any]]:
        waiting, self._at_lost_life = self._at_lost_life, None
        if waiting is not None and seed is None:
            return self._stack, waiting
        # Seeding the emulator for every game lets a resumed run play that game again exactly.
        seed = int(self.np_random.integers(2**63)) if seed is None else seed
        screen, info = self.env.reset(seed=seed, options=options)
        for _ in range(self.np_random.integers(self.noop_max) + 1 if self.noop_max else 0):
            screen, _, _, _, info = self.env.step(self._noop())
        self._stack = np.stack([self._shrunk(screen)] * self.stack_size)
        self._lives = info["lives"]
        return self._stack, info

    def step(self, action: Any) -> tuple[Frames, float, bool, bool, dict[str, Any]]:
        total, screens = 0.0, []
        for _ in range(self.frame_skip):
            screen, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            screens.append(screen)
            if terminated or truncated:
                break
        # Many games draw a sprite only in every other frame.
        newest = self._shrunk(np.maximum(screens[-2:][0], screen))
        self._stack = np.concatenate([self._stack[1:], newest[None]])
        has_lost, self._lives = 0 < info["lives"] < self._lives, info["lives"]
        if self.terminal_on_life_loss and has_lost and not (terminated or truncated):
            terminated, self._at_lost_life = True, info
        return self._stack, total, terminated, truncated, info

    def _noop(self) -> Any:
        space = self.action_space
        return 0 if isinstance(space, spaces.Discrete) else np.zeros(3, np.float32)

    def _shrunk(self, screen: Frames) -> Frames:
        small: Frames = (self._rows @ screen @ self._columns).round().astype(np.uint8)
        return small


def _area_weights(new: int, old: int) -> NDArray[np.float32]:
    """`[new, old]`: the share of each new pixel that each old one covers."""
    edges, pixels = np.linspace(0, old, new + 1)[:, None], np.arange(old)
    overlap = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return np.asarray(overlap.clip(0) * new / old, np.float32)
