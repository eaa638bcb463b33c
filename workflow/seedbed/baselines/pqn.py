"""Parallelised Q-network (Gallici et al., 2025): Q(lambda) with no buffer and no target network."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import seedbed


class Options(seedbed.BaselineSettings):
    action_spaces = ("discrete",)

    learning_rate: seedbed.NonNegative = 2.5e-4
    anneal_lr: bool = True  # lower it linearly to zero
    num_envs: seedbed.Count = 4
    num_steps: seedbed.Count = 128  # per env in one rollout
    num_minibatches: seedbed.Count = 4
    update_epochs: seedbed.Count = 4
    gamma: seedbed.Fraction = 0.99
    q_lambda: seedbed.Fraction = 0.65
    start_e: seedbed.Fraction = 1.0
    end_e: seedbed.Fraction = 0.05
    exploration_fraction: seedbed.Fraction = 0.5  # of the steps, over which epsilon falls
    max_grad_norm: seedbed.Positive = 10.0
    hidden_sizes: seedbed.LayerSizes = [120, 84]
    filters: seedbed.Whole = 0  # of a 3 x 3 convolution, for grids such as MinAtar's
    compile: bool = False

    def model_post_init(self, _: Any) -> None:
        if self.num_envs * self.num_steps < self.num_minibatches:
            raise ValueError("num_minibatches is too large for a rollout of num_envs x num_steps")


def linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, 2**0.5)
    nn.init.zeros_(layer.bias)
    return layer


class Convolution(nn.Module):
    """From rows that hold a grid of [height, width, channels] to rows of features."""

    def __init__(self, shape: tuple[int, ...] | None, filters: int) -> None:
        super().__init__()
        if shape is None or len(shape) != 3 or min(shape[:2]) < 3:
            raise ValueError(
                f"filters needs observations of [height, width, channels], not {shape}"
            )
        self.shape, self.features = shape, (shape[0] - 2) * (shape[1] - 2) * filters
        self.convolution, self.norm = nn.Conv2d(shape[2], filters, 3), nn.LayerNorm(filters)

    def forward(self, rows: Tensor) -> Tensor:
        maps = self.convolution(rows.unflatten(1, self.shape).permute(0, 3, 1, 2))
        return torch.relu(self.norm(maps.permute(0, 2, 3, 1))).flatten(1)


class Method(seedbed.Agent):
    settings_class = Options

    def __init__(self, settings: Options, envs: Any) -> None:
        super().__init__(settings, envs)
        self.spaces = seedbed.FlatSpaces(envs)
        inputs = self.spaces.observation_size
        layers: list[nn.Module] = []
        if settings.filters:
            convolution = Convolution(envs.single_observation_space.shape, settings.filters)
            layers, inputs = [convolution], convolution.features
        for size in settings.hidden_sizes:
            layers += [linear(inputs, size), nn.LayerNorm(size), nn.ReLU()]
            inputs = size
        self.q = nn.Sequential(*layers, linear(inputs, self.spaces.action_size)).to(self.device)
        self.optimiser = seedbed.Adam(self.q.parameters(), rectified=True)
        self.update = seedbed.compile(self.learn) if settings.compile else self.learn
        self.observations = self.spaces.observations(envs.reset()[0])

    def iterate(self) -> dict[str, Tensor]:
        settings = self.settings
        rate = settings.learning_rate * (1 - self.progress if settings.anneal_lr else 1)
        with self.timer("sample"):
            observations, actions, *outcomes = self.collect()
        with self.timer("learn"):
            columns, history = (observations, actions, self.lambda_returns(*outcomes)), []
            batch = [torch.from_numpy(x).to(self.device).flatten(0, 1) for x in columns]
            for _ in range(settings.update_epochs):
                for rows in torch.randperm(len(batch[0])).tensor_split(settings.num_minibatches):
                    minibatch = [column[rows] for column in batch]
                    history.append(self.update(settings, rate, *minibatch))
        return {name: torch.stack([x[name] for x in history]).mean() for name in history[0]}

    def act(self, observations: Any, infos: dict[str, Any], memory: Any) -> tuple[Any, None]:
        values = self.values(self.spaces.observations(observations))
        return self.spaces.actions(values.argmax(1)), None

    def values(self, observations: Any) -> Any:
        return self.q(torch.from_numpy(observations).to(self.device)).cpu().numpy()

    def epsilon(self) -> float:
        settings: Options = self.settings
        fraction = settings.exploration_fraction
        decayed = min(self.progress / fraction, 1) if fraction else 1
        return settings.start_e + decayed * (settings.end_e - settings.start_e)

    @torch.no_grad()
    def collect(self) -> list[Any]:
        """Arrays of the shape [steps, envs, ...]."""
        shape, steps = (self.settings.num_steps, self.envs.num_envs), []
        coins = np.random.random(shape) < self.epsilon()
        guesses = np.random.randint(self.spaces.action_size, size=shape)
        for explores, guessed in zip(coins, guesses, strict=True):
            actions = np.where(explores, guessed, self.values(self.observations).argmax(1))
            result = self.envs.step(self.spaces.actions(actions))
            following, rewards, terminated, truncated, infos = result
            # Where an episode has ended, `following` already belongs to the next one.
            reached, ended = self.spaces.reached(following, infos), terminated | truncated
            steps.append((self.observations, actions, rewards, reached, terminated, ended))
            self.observations = self.spaces.observations(following)
        return [np.array(column) for column in zip(*steps, strict=True)]

    @torch.no_grad()
    def lambda_returns(self, rewards: Any, reached: Any, terminated: Any, ended: Any) -> Any:
        """A time limit ends the sum, but not the task's value."""
        gamma, q_lambda = self.settings.gamma, self.settings.q_lambda
        next_values = self.values(reached.reshape(rewards.size, -1)).max(1).reshape(rewards.shape)
        returns = rewards + gamma * ~terminated * next_values
        decays = gamma * q_lambda * ~ended
        for step in reversed(range(len(rewards) - 1)):
            returns[step] += decays[step] * (returns[step + 1] - next_values[step])
        return returns.astype(np.float32)

    def learn(
        self,
        settings: Options,
        learning_rate: float,
        observations: Tensor,
        actions: Tensor,
        returns: Tensor,
    ) -> dict[str, Tensor]:
        """One step on a minibatch. It may be compiled, so let it change nothing but tensors."""
        values = self.q(observations).gather(1, actions[:, None]).squeeze(1)
        td_loss = (values - returns).square().mean()
        self.optimiser.minimise(td_loss, learning_rate, settings.max_grad_norm)
        return {"td_loss": td_loss.detach()}
