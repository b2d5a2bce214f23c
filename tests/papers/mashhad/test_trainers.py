import numpy as np
import pytest

from hazecast.papers.mashhad.trainers import TRAINERS
from hazecast.stats.mlp import NeuralNetwork

from support.neural_networks import draw_weights_and_data, run_epochs


@pytest.mark.parametrize("name", TRAINERS)
def test_trainer_converges_to_least_squares_solution_for_linear_network(name):
    network = NeuralNetwork((3, 1))
    weights, x, noise = draw_weights_and_data(network, 200)
    y = x @ [1, -2, 0.5] + 3 + 0.05 * noise
    expected = np.linalg.lstsq(np.c_[x, np.ones(200)], y)[0]
    np.testing.assert_allclose(run_epochs(TRAINERS[name](network, weights, x, y), 1000), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "epoch_count", "max_loss"),
    [
        ("Levenberg-Marquardt", 200, 1e-8),
        ("Bayesian regularisation", 200, 1e-6),
        ("scaled conjugate gradient", 3000, 1e-4),
        ("Rprop", 3000, 1e-3),
        ("gradient descent", 3000, 0.02),
    ],
)
def test_trainer_fits_output_of_smaller_network(name, epoch_count, max_loss):
    target_network = NeuralNetwork((2, 2, 1))
    target_weights, x, _ = draw_weights_and_data(target_network, 100)
    y = target_network.predict(2 * target_weights, x)
    y /= y.std()
    network = NeuralNetwork((2, 5, 1))
    epochs = TRAINERS[name](network, network.initialize_weights(np.random.default_rng(1)), x, y)
    assert network.compute_loss(run_epochs(epochs, epoch_count), x, y) < max_loss


def test_bayesian_regularization_prevents_overfitting():
    rng = np.random.default_rng(0)
    network = NeuralNetwork((1, 15, 1))
    x = np.linspace(-2, 2, 40)[:, None]
    y = np.sin(2 * x[:, 0]) + rng.normal(0, 0.2, 40)
    initial_weights = network.initialize_weights(rng)
    test_x = np.linspace(-2, 2, 400)[:, None]

    def compute_test_loss(name):
        weights = run_epochs(TRAINERS[name](network, initial_weights, x, y), 600)
        return network.compute_loss(weights, test_x, np.sin(2 * test_x[:, 0]))

    # The noise variance is 0.04.
    assert compute_test_loss("Bayesian regularisation") < 0.012 < compute_test_loss("Levenberg-Marquardt")
