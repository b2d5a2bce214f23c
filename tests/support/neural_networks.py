"""Helpers for the tests of neural networks and their trainers."""

from itertools import islice

import numpy as np


def draw_weights_and_data(network, row_count=20):
    """Return random weights with non-zero biases, and standard normal `x` and `y`."""
    rng = np.random.default_rng(0)
    weights = network.initialize_weights(rng)
    weights += rng.uniform(0, 0.3, len(weights))
    return weights, rng.standard_normal((row_count, network.layer_sizes[0])), rng.standard_normal(row_count)


def run_epochs(epochs, epoch_count):
    """Return the weights after `epoch_count` epochs, or at convergence if that is earlier."""
    return list(islice(epochs, epoch_count))[-1]
