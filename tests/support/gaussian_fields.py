"""Seeded Gaussian random fields, for tests of kriging and covariance estimation."""

import numpy as np

from hazecast.stats.covariance import Covariance

COVARIANCE = Covariance(
    local_variance=0.5,
    local_range_km=15,
    regional_variance=1.0,
    regional_range_km=60,
    nugget=0.1,
    constant_variance=4,
    stretch=1.0,
    shear=0.0,
    slope_variances=np.empty(0),
)


def draw_positions(rng, count):
    """Return uniform points on a horizontal square of 100 km, shape (count, 3)."""
    return np.c_[rng.uniform(0, 100, (count, 2)), np.zeros(count)]


def simulate_residuals(rng, positions, day_count, covariance=COVARIANCE):
    """Return independent daily draws at `positions`, shape (day_count, stations)."""
    matrix = covariance.compute_station_matrix(positions, np.ones(len(positions)))
    return rng.multivariate_normal(np.zeros(len(positions)), matrix, day_count)


def build_empty_anomalies(residuals):
    """Return an array of zero covariates that matches `residuals`."""
    return np.empty((*residuals.shape, 0))
