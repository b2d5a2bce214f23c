"""The inverse-distance weighting baseline."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from hazecast.covariates.sampler import Covariates
from hazecast.mapping.methods.base import MapMethod, MapModel, MapPredictor, SpatialPrediction, TrainingData
from hazecast.mapping.methods.kriging import fit_kriging
from hazecast.mapping.methods.local import fit_patches


@dataclass(frozen=True)
class InverseDistanceModel:
    """The mean of the day's readings, weighted by 1/distance².

    Attributes
    ----------
    training : TrainingData
    kriging : MapModel
        Supplies the spread, and the value on days without any reading.
    """

    training: TrainingData
    kriging: MapModel

    @classmethod
    def fit(cls, training: TrainingData) -> Self:
        """Store `training`, and fit the kriging model to it."""
        return cls(training, fit_kriging(training))

    def build_predictor(self, positions: np.ndarray, static: Covariates) -> MapPredictor:
        """Return a predictor at `positions`."""
        predict_kriging = self.kriging.build_predictor(positions, static)

        def predict(days: slice, daily: Covariates) -> SpatialPrediction:
            weights = self._compute_weights(positions)
            return self._average_readings(weights, days, predict_kriging(days, daily))

        return predict

    def predict_leave_one_out(self) -> SpatialPrediction:
        """Predict each station from the readings of the others."""
        weights = self._compute_weights(self.training.positions)
        np.fill_diagonal(weights, 0)
        return self._average_readings(weights, slice(None), self.kriging.predict_leave_one_out())

    def _compute_weights(self, positions: np.ndarray) -> np.ndarray:
        return (1 / (cdist(self.training.positions, positions, "sqeuclidean") + 1e-6)).astype("f4")

    def _average_readings(
        self, weights: np.ndarray, days: slice, fallback: SpatialPrediction
    ) -> SpatialPrediction:
        readings = self.training.observed[days]
        weighted_sum = np.nan_to_num(readings.clip(0)) @ weights
        total_weight = ~np.isnan(readings) @ weights
        value = np.divide(weighted_sum, total_weight, out=fallback.value.copy(), where=total_weight > 0)
        return SpatialPrediction(value, fallback.spread)


METHOD = MapMethod("idw", partial(fit_patches, InverseDistanceModel.fit), takes_covariates=False)
