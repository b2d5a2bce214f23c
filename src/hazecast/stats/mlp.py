"""A multilayer perceptron with one output, whose weights are stored in one flat vector."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class NeuralNetwork:
    """The architecture of a fully connected network. Its methods take the weight vector as an argument.

    In every method, `weights` has shape (weights,), `x` (rows, inputs) and `y` (rows,).

    Attributes
    ----------
    layer_sizes : tuple of int
        The input count, then the neuron count of each layer, ending in 1.
    has_relu : bool
        Whether every layer uses ReLU. Otherwise hidden layers use tanh and the output is linear.
    """

    layer_sizes: tuple[int, ...]
    has_relu: bool = False

    def split_layers(self, weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the (inputs, neurons) matrix and the biases of each layer, as views of `weights`."""
        layers = []
        start = 0
        for input_count, neuron_count in pairwise(self.layer_sizes):
            stop = start + (input_count + 1) * neuron_count
            block = weights[start:stop].reshape(input_count + 1, neuron_count)
            layers.append((block[:-1], block[-1]))
            start = stop
        return layers

    def initialize_weights(self, rng: np.random.Generator, gain: float = 1) -> np.ndarray:
        """Draw weights from Glorot and Bengio's uniform distribution, with zero biases.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of the draws.
        gain : float
            A factor on the width of the distribution.

        Returns
        -------
        numpy.ndarray
            Shape (weights,).
        """
        weights = np.zeros(sum((inputs + 1) * neurons for inputs, neurons in pairwise(self.layer_sizes)))
        for matrix, _ in self.split_layers(weights):
            matrix[:] = gain * (6 / sum(matrix.shape)) ** 0.5 * rng.uniform(-1, 1, matrix.shape)
        return weights

    def predict(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the output for each row of `x`, with shape (rows,).

        Parameters
        ----------
        weights : numpy.ndarray
            The weight vector, shape (weights,).
        x : numpy.ndarray
            The inputs, shape (rows, inputs).

        Returns
        -------
        numpy.ndarray
            In the unit of the training targets.
        """
        return self._propagate_forward(weights, x)[-1][:, 0]

    def compute_loss(self, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
        """Return the mean squared error of the predictions for `x` against `y`.

        Parameters
        ----------
        weights : numpy.ndarray
            The weight vector, shape (weights,).
        x : numpy.ndarray
            The inputs, shape (rows, inputs).
        y : numpy.ndarray
            The targets, shape (rows,).

        Returns
        -------
        float
            In squared units of `y`.
        """
        return float(np.mean((self.predict(weights, x) - y) ** 2))

    def compute_gradient(self, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the gradient of `compute_loss` with respect to `weights`, with shape (weights,).

        Parameters
        ----------
        weights : numpy.ndarray
            The weight vector, shape (weights,).
        x : numpy.ndarray
            The inputs, shape (rows, inputs).
        y : numpy.ndarray
            The targets, shape (rows,).

        Returns
        -------
        numpy.ndarray
            One partial derivative per weight.
        """
        activations = self._propagate_forward(weights, x)
        output_delta = 2 * (activations[-1] - y[:, None]) / len(y)
        deltas = self._propagate_backward(weights, activations, output_delta)
        gradient = np.empty_like(weights)
        layer_gradients = reversed(self.split_layers(gradient))
        for (matrix, biases), (layer_input, delta) in zip(layer_gradients, deltas, strict=True):
            np.matmul(layer_input.T, delta, out=matrix)
            delta.sum(0, out=biases)
        return gradient

    def compute_jacobian(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the derivatives of the predictions with respect to `weights`, with shape (rows, weights).

        Parameters
        ----------
        weights : numpy.ndarray
            The weight vector, shape (weights,).
        x : numpy.ndarray
            The inputs, shape (rows, inputs).

        Returns
        -------
        numpy.ndarray
            The Jacobian matrix.
        """
        activations = self._propagate_forward(weights, x)
        blocks: list[np.ndarray] = []
        for layer_input, delta in self._propagate_backward(
            weights, activations, np.ones_like(activations[-1])
        ):
            matrix_block = (layer_input[:, :, None] * delta[:, None]).reshape(len(x), -1)
            blocks = [matrix_block, delta, *blocks]
        return np.hstack(blocks)

    def _propagate_forward(self, weights: np.ndarray, x: np.ndarray) -> list[np.ndarray]:
        """Return `x`, followed by the activations of each layer."""
        layers = self.split_layers(weights)
        activations = [x]
        for depth, (matrix, biases) in enumerate(layers, 1):
            preactivation = activations[-1] @ matrix + biases
            if self.has_relu:
                activations.append(np.maximum(preactivation, 0))
            elif depth < len(layers):
                activations.append(np.tanh(preactivation))
            else:
                activations.append(preactivation)
        return activations

    def _propagate_backward(
        self, weights: np.ndarray, activations: list[np.ndarray], delta: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each layer's input and the derivative at its preactivation, from the output `delta` back."""
        layers = self.split_layers(weights)
        for depth in range(len(layers), 0, -1):
            if self.has_relu:
                delta = delta * (activations[depth] > 0)
            elif depth < len(layers):
                delta = delta * (1 - activations[depth] ** 2)
            yield activations[depth - 1], delta
            if depth > 1:
                matrix, _ = layers[depth - 1]
                delta = delta @ matrix.T
