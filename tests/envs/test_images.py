"""Which observations count as images, and how they are kept for replay."""

import pickle

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from seedbed.envs.making import image_of
from seedbed.errors import SeedbedError
from seedbed.kernels.streams import Streams
from seedbed.study.settings import Image
from seedbed.training.batches import ImageReplayBuffer, ReplayBuffer
from seedbed.training.sampler import Rollout
from small_tasks import grid_for, trainer_for

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("space", "image"),
    [
        (Box(0, 255, (84, 84), np.uint8), Image(1, 84, 84, 1)),
        (Box(0, 255, (4, 84, 84), np.uint8), Image(4, 84, 84, 1)),
        (Box(0, 255, (96, 64, 3), np.uint8), Image(1, 96, 64, 3)),
        (Box(0, 255, (2, 96, 64, 3), np.uint8), Image(2, 96, 64, 3)),
        (Box(0, 255, (128,), np.uint8), None),
        (Box(0, 255, (7, 7, 3), np.uint8), None),
        (Box(0, 1, (84, 84), np.uint8), None),
        (Box(0, 255, (84, 84), np.float32), None),
    ],
)
def test_images_are_told_from_other_observations(space, image):
    assert image_of(space) == image


def stacked_rollouts(count, steps, envs=2):
    """For two seeds, stacks of four frames of 50 random bytes that move on by one each step."""
    generator = np.random.default_rng(0)
    film = generator.integers(256, size=(2, count * steps + 4, envs, 50), dtype=np.uint8)
    stacks = np.concatenate([film[:, age : age + count * steps + 1] for age in range(4)], axis=3)
    for start in range(0, count * steps, steps):
        seen, following = stacks[:, start:][:, :steps], stacks[:, start + 1 :][:, :steps]
        numbers = generator.random((2, steps, envs), np.float32)
        flags = numbers < 0.5
        yield Rollout(seen, (numbers * 9).astype(int), numbers, following, flags, flags)


@pytest.mark.parametrize("capacity", [5, 31, 1000])
def test_the_image_buffer_replays_what_a_plain_one_does(capacity):
    plain, images = ReplayBuffer(capacity, 2, CPU), ImageReplayBuffer(capacity, 2, CPU, frames=4)
    for rollout in stacked_rollouts(count=9, steps=3):
        plain.add(rollout)
        images.add(rollout)
        batch = images.sample(Streams([1, 2]), 64)
        torch.testing.assert_close(batch, plain.sample(Streams([1, 2]), 64), atol=0, rtol=0)
    assert batch.observations.dtype == torch.uint8


def test_a_frame_is_kept_once_in_memory_and_in_a_checkpoint():
    buffer = ImageReplayBuffer(100, 2, CPU, frames=4)
    for rollout in stacked_rollouts(count=30, steps=3):
        buffer.add(rollout)
    _, frames = pickle.loads(pickle.dumps(buffer.seed_state(0, 2)))
    assert len(set(map(id, frames.flat))) == 100 + 2 * 4


def test_images_change_the_defaults_but_not_what_the_study_sets():
    grid = grid_for("dqn", "small_tasks:SeenDetour-v0", params={"batch_size": 8})
    params = grid.cells[0].spec.params
    assert (params["hidden_sizes"], params["train_frequency"], params["batch_size"]) == (
        [512],
        4,
        8,
    )


def test_a_frozen_copy_of_one_head_stays_as_it_was():
    a2c = trainer_for("a2c", "small_tasks:SeenDetour-v0", [1], params={"hidden_sizes": 8}).algorithm
    critic, image = a2c.model.critic, a2c.pack.sampler.observations
    frozen, before = critic.frozen_copy(), critic.infer(image)
    a2c.iterate()
    assert (frozen.infer(image) == before).all()
    assert (critic.infer(image) != before).all()


def test_running_statistics_of_images_are_refused():
    with pytest.raises(SeedbedError, match="normalize_observations: false"):
        grid_for("ppo", "small_tasks:SeenDetour-v0", params={"normalize_observations": True})
