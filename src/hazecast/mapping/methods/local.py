"""Fitting of any method patch by patch, so that its cost is linear in the number of stations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hazecast.core.parallel import map_parallel
from hazecast.covariates.sampler import Covariates
from hazecast.mapping.methods.base import MapModel, MapPredictor, SpatialPrediction, TrainingData
from hazecast.stats.partition import Patch, partition_stations


def fit_patches(fit: Callable[[TrainingData], MapModel], training: TrainingData) -> MapModel:
    """Fit one model to each patch of the network, in parallel.

    Parameters
    ----------
    fit : callable
        Fits a model to the stations of one patch.
    training : TrainingData
        All stations.

    Returns
    -------
    MapModel
        A `BlendedModel`, or the result of `fit` if the network is a single patch.
    """
    patches = partition_stations(training.positions)
    if len(patches) == 1:
        return fit(training)
    models = map_parallel(lambda patch: fit(training.select_stations(patch.stations)), patches)
    return BlendedModel(patches, models, training.positions)


@dataclass(frozen=True)
class _PatchPredictor:
    """One patch's predictor, built for only the locations at which `weights` is positive."""

    predict: MapPredictor
    weights: np.ndarray
    indices: np.ndarray
    """The locations with a positive weight."""
    inverse_indices: np.ndarray
    """Each location's position in `indices`; an arbitrary valid position where the weight is 0."""


@dataclass(frozen=True)
class BlendedModel:
    """The weighted mean of the models of overlapping patches.

    Attributes
    ----------
    patches : list of Patch
    models : list of MapModel
        One for each patch.
    station_positions : numpy.ndarray
        Cartesian coordinates in km, shape (stations, 3).
    """

    patches: list[Patch]
    models: list[MapModel]
    station_positions: np.ndarray

    def build_predictor(self, positions: np.ndarray, static: Covariates) -> MapPredictor:
        """Return a predictor that evaluates only the patches that overlap `positions`."""
        center = positions.mean(0)
        radius_km = np.linalg.norm(positions - center, axis=1).max()
        predictors = []
        for patch, model in zip(self.patches, self.models, strict=True):
            if not patch.may_intersect_sphere(center, radius_km):
                continue
            weights = patch.compute_weights(positions).astype("f4")
            if (weights == 1).all():
                return model.build_predictor(positions, static)
            indices = np.flatnonzero(weights)
            if len(indices):
                patch_static = {name: values[indices] for name, values in static.items()}
                predict = model.build_predictor(positions[indices], patch_static)
                inverse_indices = (np.cumsum(weights > 0) - 1).clip(0)
                predictors.append(_PatchPredictor(predict, weights, indices, inverse_indices))
        return partial(_blend_predictions, predictors, len(positions))

    def predict_leave_one_out(self) -> SpatialPrediction:
        """Blend the leave-one-out predictions of the patches that contain each station."""
        predictions = [np.array(model.predict_leave_one_out()) for model in self.models]
        station_count = len(self.station_positions)
        weighted_sum = np.zeros((*predictions[0].shape[:2], station_count))
        total_weight = np.zeros(station_count)
        for patch, prediction in zip(self.patches, predictions, strict=True):
            weights = patch.compute_weights(self.station_positions[patch.stations])
            weighted_sum[..., patch.stations] += weights * prediction
            total_weight[patch.stations] += weights
        value, spread = weighted_sum / total_weight
        return SpatialPrediction(value, spread)


def _blend_predictions(
    predictors: list[_PatchPredictor], location_count: int, days: slice, daily: Covariates
) -> SpatialPrediction:
    value, spread = np.zeros((2, days.stop - days.start, location_count), "f4")
    for patch in predictors:
        prediction = patch.predict(
            days, {name: array.take(patch.indices, 1) for name, array in daily.items()}
        )
        value += patch.weights * prediction.value.take(patch.inverse_indices, 1)
        spread += patch.weights * prediction.spread.take(patch.inverse_indices, 1)
    return SpatialPrediction(value, spread)
