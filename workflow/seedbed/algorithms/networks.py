"""The network that an algorithm's settings ask for."""

from collections.abc import Sequence

from seedbed.kernels.encoders import Encoded
from seedbed.kernels.networks import MLP, Activation, Initialiser, Network, uniform
from seedbed.study.settings import Settings
from seedbed.training.algorithm import Pack


def network_for(
    settings: Settings,
    pack: Pack,
    sizes: Sequence[int],
    activation: Activation,
    initialiser: Initialiser = uniform,
    action_inputs: int = 0,
) -> Network:
    """From observations, followed by any `action_inputs`, through layers of the given `sizes`."""
    layers = [pack.spaces.observation_size + action_inputs, *sizes]
    dense = (layers, activation, initialiser, pack.random, pack.device)
    if encoder := settings.added("encoder"):
        return Encoded.create(encoder, pack.spaces.observation, *dense)
    if action_inputs:
        return MLP.create(*dense)
    return pack.network(sizes[:-1], sizes[-1], activation, initialiser)
