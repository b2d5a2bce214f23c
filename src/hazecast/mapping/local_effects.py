"""Local corrections that restore what screening removed: temporary stations' days and biased sites."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from hazecast.covariates.sampler import Covariates
from hazecast.mapping.methods.base import MapModel, MapPredictor, SpatialPrediction, TrainingData
from hazecast.stats.folds import group_collocated_stations
from hazecast.stats.idw import SAME_SITE_KM

_SITE_SCALE_KM = 0.5
"""A biased station's log ratio decays as exp(-(distance / _SITE_SCALE_KM)²)."""
_SITE_RADIUS_KM = 3 * _SITE_SCALE_KM
_RADIUS_IN_SPACINGS = 4
_MIN_RADIUS_KM = 20
_MAX_RADIUS_KM = 200


def add_local_effects(model: MapModel, training: TrainingData) -> MapModel:
    """Extend a model from the screened readings to all readings.

    Parameters
    ----------
    model : MapModel
        Fitted to `training.apply_screening()`.
    training : TrainingData
        Before screening.

    Returns
    -------
    MapModel
        `model` itself if there is no temporary or biased station.
    """
    if training.screening.temporary_mask.any():
        model = TemporaryStationModel.fit(model, training)
    if training.screening.biased_periods:
        model = BiasedSiteModel.fit(model, training)
    return model


@dataclass(frozen=True)
class TemporaryStationModel:
    """Interpolates the base model's residuals at temporary stations, on the days on which they reported.

    Weights are inverse-distance, within `radius_km`. A long-term station that reported counts with a
    residual of 0, as the base model already has its reading. Every other day is left unchanged.

    Attributes
    ----------
    base : MapModel
    training : TrainingData
        Before screening.
    residuals : numpy.ndarray
        Of square roots, shape (days, stations); 0 except for a temporary station's readings.
    radius_km : float
        Distance at which a station's weight reaches 0.
    error_per_spread : float
        The base model's RMS leave-one-out error of square roots, in units of its spread.
    base_leave_one_out : SpatialPrediction
        For every station, shape (days, stations).
    """

    base: MapModel
    training: TrainingData
    residuals: np.ndarray
    radius_km: float
    error_per_spread: float
    base_leave_one_out: SpatialPrediction

    @classmethod
    def fit(cls, base: MapModel, training: TrainingData) -> Self:
        """Compute the residuals of `base` at the temporary stations of `training`."""
        screening = training.screening
        temporary_mask = screening.temporary_mask
        temporary = training.select_stations(temporary_mask)
        predict_base = base.build_predictor(temporary.positions, temporary.static)
        at_temporary = predict_base(slice(0, len(training.days)), temporary.daily)
        residuals = np.zeros(training.observed.shape, "f4")
        residuals[:, temporary_mask] = np.nan_to_num(
            np.sqrt(screening.corrected_readings[:, temporary_mask].clip(0)) - np.sqrt(at_temporary.value)
        )
        leave_one_out = np.empty((2, *training.observed.shape))
        leave_one_out[..., temporary_mask] = at_temporary
        at_fitted = base.predict_leave_one_out()
        leave_one_out[..., screening.fit_mask] = at_fitted
        errors = (np.sqrt(screening.fit_readings.clip(0)) - np.sqrt(at_fitted.value)) / at_fitted.spread
        error_per_spread = max(float(np.sqrt(np.nanmean(errors**2))), 1e-3)

        long_term = KDTree(np.unique(training.positions[~temporary_mask], axis=0))
        spacing_km = np.median(long_term.query(temporary.positions, 2)[0][:, 1])
        radius_km = float(np.clip(_RADIUS_IN_SPACINGS * spacing_km, _MIN_RADIUS_KM, _MAX_RADIUS_KM))
        return cls(base, training, residuals, radius_km, error_per_spread, SpatialPrediction(*leave_one_out))

    def build_predictor(self, positions: np.ndarray, static: Covariates) -> MapPredictor:
        """Return the base predictor, corrected if a temporary station is within `radius_km`."""
        predict_base = self.base.build_predictor(positions, static)
        stations = _find_stations_in_range(self.training.positions, positions, self.radius_km)
        if not self.training.screening.temporary_mask[stations].any():
            return predict_base
        return lambda days, daily: self._add_residuals(predict_base(days, daily), days, stations, positions)

    def predict_leave_one_out(self) -> SpatialPrediction:
        """Correct the base model's leave-one-out predictions with the other stations' residuals."""
        positions = self.training.positions
        stations = np.arange(len(positions))
        return self._add_residuals(
            self.base_leave_one_out, slice(None), stations, positions, is_leave_one_out=True
        )

    def _add_residuals(
        self,
        prediction: SpatialPrediction,
        days: slice,
        stations: np.ndarray,
        positions: np.ndarray,
        *,
        is_leave_one_out: bool = False,
    ) -> SpatialPrediction:
        residuals = self.residuals[days][:, stations]
        rows = np.flatnonzero(residuals.any(1))
        if not len(rows):
            return prediction
        residuals = residuals[rows]
        observed_mask = ~np.isnan(self.training.observed[days][np.ix_(rows, stations)])
        distance = cdist(self.training.positions[stations], positions).astype("f4")
        weights = np.square((self.radius_km / np.maximum(distance, SAME_SITE_KM) - 1).clip(0))
        if is_leave_one_out:
            np.fill_diagonal(weights, 0)
        # The base model has a weight of 1, so the correction falls continuously to 0 at radius_km.
        total_weight = observed_mask.astype("f4") @ weights + 1
        mean = residuals @ weights / total_weight
        variance = (residuals**2 @ weights / total_weight - mean**2).clip(0)
        value = np.array(prediction.value)
        spread = np.array(prediction.spread)
        value[rows] = np.square(np.maximum(np.sqrt(value[rows]) + mean, 0))
        spread[rows] = np.sqrt(spread[rows] ** 2 + variance / self.error_per_spread**2)
        return SpatialPrediction(value, spread)


@dataclass(frozen=True)
class BiasedSiteModel:
    """Multiplies the base model by each biased station's ratio, at that station's site only.

    Attributes
    ----------
    base : MapModel
    positions : numpy.ndarray
        Cartesian coordinates in km, shape (biased stations, 3).
    log_ratios : numpy.ndarray
        Shape (days, biased stations); 0 outside a biased period.
    """

    base: MapModel
    positions: np.ndarray
    log_ratios: np.ndarray

    @classmethod
    def fit(cls, base: MapModel, training: TrainingData) -> Self:
        """Collect the ratios of the biased periods of `training`."""
        periods = training.screening.biased_periods
        site_labels = group_collocated_stations(training.positions)
        log_ratios = np.zeros(training.observed.shape, "f4")
        for period in periods:
            log_ratios[period.rows, period.station_index] = np.log(period.ratios)
        # Collocated monitors share one value: the geometric mean of their ratios.
        log_ratios /= np.bincount(site_labels)[site_labels]
        stations = np.unique([period.station_index for period in periods])
        return cls(base, training.positions[stations], log_ratios[:, stations])

    def build_predictor(self, positions: np.ndarray, static: Covariates) -> MapPredictor:
        """Return the base predictor, scaled at the `positions` near a biased station."""
        predict_base = self.base.build_predictor(positions, static)
        stations = _find_stations_in_range(self.positions, positions, _SITE_RADIUS_KM)
        distance = cdist(self.positions[stations], positions)
        columns = np.flatnonzero((distance < _SITE_RADIUS_KM).any(0))
        if not len(columns):
            return predict_base
        weights = np.exp(-np.square(distance[:, columns] / _SITE_SCALE_KM))
        weights /= np.maximum(weights.sum(0), 1)

        def predict(days: slice, daily: Covariates) -> SpatialPrediction:
            prediction = predict_base(days, daily)
            value = np.array(prediction.value)
            spread = np.array(prediction.spread)
            ratio = np.exp(self.log_ratios[days][:, stations] @ weights)
            value[:, columns] *= ratio
            spread[:, columns] *= np.sqrt(np.maximum(ratio, 1))
            return SpatialPrediction(value, spread)

        return predict

    def predict_leave_one_out(self) -> SpatialPrediction:
        """Return the base model's predictions, since a held-out station's ratio is unavailable."""
        return self.base.predict_leave_one_out()


def _find_stations_in_range(stations: np.ndarray, positions: np.ndarray, radius_km: float) -> np.ndarray:
    """Return the indices of the stations within `radius_km` of the bounding sphere of `positions`."""
    center = positions.mean(0)
    extent_km = np.linalg.norm(positions - center, axis=1).max()
    return np.flatnonzero(np.linalg.norm(stations - center, axis=1) < extent_km + radius_km)
