"""Filming one episode of a stored policy, without a display."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import imageio_ffmpeg
import numpy as np
import torch

from seedbed.envs.families import frames_per_second
from seedbed.envs.lives import Game
from seedbed.envs.making import GymEnv, make_env, register
from seedbed.errors import SeedbedError
from seedbed.kernels.streams import evaluation_env_seed
from seedbed.training.loading import Policy

MAX_SECONDS = 60
USUAL_FPS = 30
MODE = "rgb_array"
# H.264 needs even sides. Whole multiples keep the pixels of a small picture sharp.
_SCALE = "scale=iw*{0}:ih*{0}:flags=neighbor,pad=ceil(iw/2)*2:ceil(ih/2)*2"
SMALLEST_SIDE = 200


class Episode(NamedTuple):
    total: float
    """The env's own rewards."""
    is_cut: bool


class _Camera(Game):
    """Beneath the study's wrappers, it sees every frame."""

    def __init__(self, env: GymEnv, path: Path) -> None:
        super().__init__(env)
        self.path, self.frames = path, 0
        self.fps = frames_per_second(env.unwrapped) or USUAL_FPS
        self._shape: tuple[int, ...] = ()
        self._writer: Any = None

    def reset(self, **options: Any) -> Any:
        self.total = self.total if self.is_protected else 0.0
        result = super().reset(**options)
        self._film()
        return result

    def step(self, action: Any) -> Any:
        result = super().step(action)
        self._film()
        return result

    def _film(self) -> None:
        frame = np.asarray(self.env.render())
        if frame.ndim != 3 or frame.shape[2] != 3 or frame.shape != (self._shape or frame.shape):
            raise SeedbedError("its render() does not return RGB pictures of one size")
        if frame.dtype.kind == "f" and frame.max() <= 1:
            frame = frame * 255
        if not self._writer:
            height, width, _ = self._shape = frame.shape
            zoom = -(-SMALLEST_SIDE // max(height, width))
            self._writer = imageio_ffmpeg.write_frames(
                str(self.path.absolute()),
                (width, height),
                fps=self.fps,
                codec="libx264",
                macro_block_size=1,
                output_params=["-vf", _SCALE.format(zoom), "-preset", "veryfast", "-threads", "1"],
            )
            self._writer.send(None)
        self._writer.send(np.ascontiguousarray(frame, np.uint8))
        self.frames += 1

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        super().close()


def film(run: Path, seed: int, step: int | None, path: Path) -> Episode:
    """The first episode of its evaluation at `step`, or of its last. It needs its own process."""
    os.environ.update(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")
    torch.set_num_threads(1)
    policy = Policy.load(run, step)
    spec, cameras = policy.spec, []
    with closing(policy.make_env()) as plain:
        if MODE not in plain.unwrapped.metadata.get("render_modes", ()):
            raise SeedbedError(f"{register(spec.env)} has no render mode {MODE}")

    def mount(env: GymEnv) -> GymEnv:
        cameras.append(_Camera(env, path))
        return cameras[0]

    kwargs = spec.kwargs | {"render_mode": MODE}
    with closing(make_env(spec.env, kwargs, spec.wrappers, mount, spec.action_mask)) as env:
        (camera,), episode_seed = cameras, evaluation_env_seed(seed, step or spec.steps, 0)
        np.random.seed(episode_seed % 2**32)
        (observation, info), ended = env.reset(seed=episode_seed), False
        while not ended and camera.frames <= MAX_SECONDS * camera.fps:
            observation, _, terminated, truncated, info = env.step(policy(observation, info))
            ended = terminated or truncated
            if "lives" in spec.mended and not (truncated or camera.is_over) and ended:
                camera.is_protected, ended = True, False
                observation, info = env.reset()
    if not (path.exists() and path.stat().st_size):
        raise SeedbedError("ffmpeg wrote no video")
    return Episode(camera.total, not ended)
