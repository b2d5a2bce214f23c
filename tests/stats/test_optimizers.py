import numpy as np
from sklearn.neural_network import MLPRegressor

from hazecast.stats.mlp import NeuralNetwork
from hazecast.stats.optimizers import run_with_early_stopping, train_adam

from support.neural_networks import draw_weights_and_data, run_epochs


def test_train_adam_matches_scikit_learn():
    network = NeuralNetwork((3, 4, 1))
    weights, x, y = draw_weights_and_data(network)
    reference = MLPRegressor(
        hidden_layer_sizes=(4,), activation="tanh", alpha=0.01 * len(y), epsilon=1e-7 / 2
    )
    reference.partial_fit(x, y)
    # Restart the reference from `weights`, with zero moment estimates.
    layers = network.split_layers(weights.copy())
    reference.coefs_ = [matrix for matrix, _ in layers]
    reference.intercepts_ = [biases for _, biases in layers]
    del reference._optimizer
    for _ in range(30):
        reference.partial_fit(x, y)
    trained_weights = run_epochs(train_adam(network, weights, x, y, [(0, 0.01)] * 2), 30)
    np.testing.assert_allclose(network.predict(trained_weights, x), reference.predict(x), atol=1e-6)


def test_train_adam_converges_to_lasso_solution_with_l1_penalty():
    x = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    epochs = train_adam(NeuralNetwork((2, 1)), np.zeros(3), x, x @ [0.5, 0.05], [(0.2, 0)])
    np.testing.assert_allclose(run_epochs(epochs, 1500), [0.4, 0, 0], atol=0.005)


def test_early_stopping_stops_six_epochs_after_lowest_loss():
    epochs = (np.array([loss]) for loss in [5, 3, 4, 4, 4, 4, 4, 2, 3, 3, 3, 3, 3, 3, 1])
    assert run_with_early_stopping(epochs, lambda weights: weights[0]).loss == 2
    assert next(epochs) == 1
