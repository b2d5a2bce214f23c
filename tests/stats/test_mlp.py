from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from hazecast.stats.mlp import NeuralNetwork

from support.neural_networks import draw_weights_and_data

NETWORKS = [NeuralNetwork((3, 4, 1)), NeuralNetwork((3, 4, 2, 1)), NeuralNetwork((3, 6, 5, 1), has_relu=True)]


@pytest.mark.parametrize("network", NETWORKS)
def test_compute_gradient_matches_finite_differences(network):
    weights, x, y = draw_weights_and_data(network)
    expected = approx_fprime(weights, partial(network.compute_loss, x=x, y=y))
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(network.compute_gradient(weights, x, y), expected, atol=1e-5)


@pytest.mark.parametrize("network", NETWORKS)
def test_compute_jacobian_matches_finite_differences(network):
    weights, x, _ = draw_weights_and_data(network)
    expected = approx_fprime(weights, partial(network.predict, x=x))
    np.testing.assert_allclose(network.compute_jacobian(weights, x), expected, atol=1e-5)
