"""The five training algorithms that the paper compares.

Each is a `Trainer`: it takes the network, the initial weights, inputs `x` with shape (rows, inputs) and
targets `y` with shape (rows,), and yields the weights after each epoch.
"""

import numpy as np
from scipy.linalg import eigvalsh

from hazecast.stats.mlp import NeuralNetwork
from hazecast.stats.optimizers import MAX_DAMPING, TOLERANCE, Epochs, Trainer, train_levenberg_marquardt


def train_bayesian_regularization(
    network: NeuralNetwork, weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> Epochs:
    """Train by Levenberg-Marquardt with an L2 penalty that MacKay's evidence rule updates each epoch.

    Parameters
    ----------
    network : NeuralNetwork
        The network architecture.
    weights : numpy.ndarray
        The initial weight vector, shape (weights,).
    x : numpy.ndarray
        The inputs, shape (rows, inputs).
    y : numpy.ndarray
        The targets, shape (rows,).

    Returns
    -------
    Epochs
        An iterator over the training epochs.
    """
    return train_levenberg_marquardt(network, weights, x, y, penalty=1.0, update_penalty=_estimate_penalty)


def _estimate_penalty(
    penalty: float, hessian: np.ndarray, residuals: np.ndarray, weights: np.ndarray
) -> float:
    """Return the ratio of the noise variance to the variance of the effective parameters."""
    eigenvalues = eigvalsh(hessian).clip(0)
    effective_parameter_count = (eigenvalues / (eigenvalues + penalty)).sum()
    noise_variance = residuals @ residuals / max(len(residuals) - effective_parameter_count, 1)
    return max(noise_variance * effective_parameter_count / max(weights @ weights, TOLERANCE), TOLERANCE)


def train_scaled_conjugate_gradient(
    network: NeuralNetwork, weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> Epochs:
    """Train by Møller's method, in which a damped curvature estimate replaces the line search.

    Parameters
    ----------
    network : NeuralNetwork
        The network architecture.
    weights : numpy.ndarray
        The initial weight vector, shape (weights,).
    x : numpy.ndarray
        The inputs, shape (rows, inputs).
    y : numpy.ndarray
        The targets, shape (rows,).

    Returns
    -------
    Epochs
        An iterator over the training epochs.
    """
    negative_gradient = -network.compute_gradient(weights, x, y)
    direction = negative_gradient
    loss = network.compute_loss(weights, x, y)
    damping = 5e-7
    step_count = 0
    yield weights
    while damping < MAX_DAMPING and direction @ direction > TOLERANCE**2:
        squared_norm = direction @ direction
        slope = direction @ negative_gradient
        increment = 5e-5 / squared_norm**0.5
        gradient_change = network.compute_gradient(weights + increment * direction, x, y) + negative_gradient
        curvature = direction @ gradient_change / increment
        if curvature + damping * squared_norm <= 0:
            damping = -2 * curvature / squared_norm
        curvature += damping * squared_norm

        candidate = weights + slope / curvature * direction
        candidate_loss = network.compute_loss(candidate, x, y)
        # The actual reduction in loss, divided by the reduction that the quadratic model predicts.
        gain_ratio = 2 * curvature * (loss - candidate_loss) / max(slope**2, TOLERANCE**4)
        if gain_ratio > 0:
            weights = candidate
            loss = candidate_loss
            step_count += 1
            previous = negative_gradient
            negative_gradient = -network.compute_gradient(weights, x, y)
            is_restart = step_count % len(weights) == 0
            beta = 0 if is_restart else negative_gradient @ (negative_gradient - previous) / slope
            direction = negative_gradient + beta * direction
            yield weights
        if gain_ratio >= 0.75:
            damping /= 4
        elif gain_ratio < 0.25:
            damping += curvature * (1 - gain_ratio) / squared_norm


def train_rprop(network: NeuralNetwork, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> Epochs:
    """Train by resilient backpropagation, which adapts one step size per weight to its gradient's sign.

    Parameters
    ----------
    network : NeuralNetwork
        The network architecture.
    weights : numpy.ndarray
        The initial weight vector, shape (weights,).
    x : numpy.ndarray
        The inputs, shape (rows, inputs).
    y : numpy.ndarray
        The targets, shape (rows,).

    Returns
    -------
    Epochs
        An iterator over the training epochs.
    """
    step_sizes = np.full_like(weights, 0.07)
    step_signs = np.zeros_like(weights)
    while True:
        gradient_signs = np.sign(network.compute_gradient(weights, x, y))
        agreement = gradient_signs * step_signs
        factors = np.select([agreement > 0, agreement < 0], [1.2, 0.5], 1)
        step_sizes = (step_sizes * factors).clip(TOLERANCE, 50)
        step_signs = np.where(agreement < 0, 0, gradient_signs)
        weights = weights - step_signs * step_sizes
        yield weights


def train_gradient_descent(
    network: NeuralNetwork, weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> Epochs:
    """Train by full-batch gradient descent with learning rate 0.01.

    Parameters
    ----------
    network : NeuralNetwork
        The network architecture.
    weights : numpy.ndarray
        The initial weight vector, shape (weights,).
    x : numpy.ndarray
        The inputs, shape (rows, inputs).
    y : numpy.ndarray
        The targets, shape (rows,).

    Returns
    -------
    Epochs
        An iterator over the training epochs.
    """
    while True:
        weights = weights - 0.01 * network.compute_gradient(weights, x, y)
        yield weights


TRAINERS: dict[str, Trainer] = {
    "Levenberg-Marquardt": train_levenberg_marquardt,
    "Bayesian regularisation": train_bayesian_regularization,
    "scaled conjugate gradient": train_scaled_conjugate_gradient,
    "Rprop": train_rprop,
    "gradient descent": train_gradient_descent,
}
