"""Detection of stations that read a steady multiple of neighbours that agree with each other."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from hazecast.stats.medians import compute_row_medians

MIN_CONCENTRATION = 0.5
"""In µg/m³. Lower readings are raised to this before a ratio is taken."""
_NEIGHBOR_COUNT = 5
_MIN_LOG_RATIO = np.log(1.7)
"""Of a period's median."""
_MIN_DAILY_LOG_RATIO = np.log(1.35)
"""A day with a larger ratio extends a period, and a neighbour within this ratio corroborates the station."""
_MIN_PERIOD_READING_COUNT = 21
"""A shorter excess may be a real plume, unless it lasts for the station's entire record."""
_MIN_RECORD_READING_COUNT = 7
_MIN_Z_SCORE = 4
"""Of the log ratio, against the robust standard deviation of the neighbours' log ratios."""
_MAX_SCATTER_GROWTH = 2
"""A gain error leaves the scatter of the daily log ratio unchanged; a plume multiplies it."""
_MIN_SCATTER = 0.1
_REMOTE_DISTANCE_FACTOR = 2
_MIN_REMOTE_KM = 15
_MAX_ELEVATION_DIFFERENCE_METRES = 200


@dataclass(frozen=True)
class BiasedPeriod:
    """A range of days on which one station reads a multiple of its neighbours' median.

    Attributes
    ----------
    station_index : int
        Column of the readings.
    rows : slice
        Rows of the readings.
    ratios : numpy.ndarray
        The running median of the ratio, for each day in `rows`. It follows a drifting gain.
    """

    station_index: int
    rows: slice
    ratios: np.ndarray


def find_biased_periods(
    readings: np.ndarray,
    positions: np.ndarray,
    elevations: np.ndarray | None = None,
    temporary_mask: np.ndarray | None = None,
) -> list[BiasedPeriod]:
    """Return the periods in which a station's level is an outlier that no neighbour corroborates.

    A station is not compared with neighbours that are remote from it or at another elevation, since
    its contrast with them is then plausible.

    Parameters
    ----------
    readings : numpy.ndarray
        Daily concentrations in µg/m³, shape (days, stations), with NaN for no reading.
    positions : numpy.ndarray
        Cartesian coordinates in km, shape (stations, 3).
    elevations : numpy.ndarray, optional
        In metres, shape (stations,).
    temporary_mask : numpy.ndarray, optional
        Stations with a short record, shape (stations,). They are no reference for the other stations,
        and their ratio must be steady for at least 21 readings, since it may be a plume's.

    Returns
    -------
    list of BiasedPeriod
        Ordered by station. One station's periods do not overlap.

    Examples
    --------
    >>> readings = np.full((30, 4), 20.0) * [3, 1, 1, 1]
    >>> (period,) = find_biased_periods(readings, 5 * np.eye(4, 3))
    >>> period.station_index, round(float(period.ratios[0]), 1)
    (0, 3.0)
    """
    if temporary_mask is None:
        temporary_mask = np.zeros(len(positions), bool)
    logs = np.log(np.maximum(readings, MIN_CONCENTRATION))
    periods = []
    for station, is_temporary in enumerate(temporary_mask.tolist()):
        candidates = np.flatnonzero((~temporary_mask | is_temporary) & (np.arange(len(positions)) != station))
        if len(candidates) < 2:
            continue
        distances = np.linalg.norm(positions[candidates] - positions[station], axis=1)
        neighbors = candidates[distances.argsort()[:_NEIGHBOR_COUNT]]
        neighbor_logs = logs[:, neighbors]
        log_ratios = logs[:, station] - compute_row_medians(neighbor_logs)
        rows = np.flatnonzero(~np.isnan(log_ratios))
        log_ratios = log_ratios[rows]
        for run in _find_outlying_runs(log_ratios):
            run_rows = rows[run]
            if (
                _has_stable_ratio(log_ratios, run, is_temporary)
                and _is_uncorroborated(logs[run_rows, station], neighbor_logs[run_rows])
                and _is_comparable(station, neighbors, positions, elevations)
            ):
                window = pd.Series(log_ratios[run]).rolling(
                    _MIN_PERIOD_READING_COUNT, center=True, min_periods=1
                )
                first = int(run_rows[0])
                stop = int(run_rows[-1]) + 1
                ratios = np.exp(np.interp(np.arange(first, stop), run_rows, window.median()))
                periods.append(BiasedPeriod(station, slice(first, stop), ratios))
    return periods


def _compute_robust_deviation(values: np.ndarray) -> float:
    """Return the median absolute deviation, scaled to estimate a normal standard deviation."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))


def _find_outlying_runs(log_ratios: np.ndarray) -> Iterator[slice]:
    """Yield disjoint runs whose median exceeds `_MIN_LOG_RATIO`, by repeated maximum-subarray search."""
    min_length = max(_MIN_RECORD_READING_COUNT, min(_MIN_PERIOD_READING_COUNT, 0.8 * len(log_ratios)))
    pending = [(0, len(log_ratios))]
    while pending:
        start, stop = pending.pop()
        if stop - start < min_length:
            continue
        # Scores are clipped to [-1, 1], so that one extreme day neither starts nor ends a run.
        signed = np.outer([1, -1], log_ratios[start:stop])
        totals = np.zeros((2, stop - start + 1))
        totals[:, 1:] = (signed / _MIN_DAILY_LOG_RATIO - 1).clip(-1, 1).cumsum(1)
        gains = totals - np.minimum.accumulate(totals, axis=1)
        sign_index, end = divmod(int(gains.argmax()), gains.shape[1])
        if gains[sign_index, end] < min_length / 3:
            continue
        run = slice(start + int(totals[sign_index, :end].argmin()), start + end)
        pending += [(start, run.start), (run.stop, stop)]
        if run.stop - run.start >= min_length and abs(np.median(log_ratios[run])) >= _MIN_LOG_RATIO:
            yield run


def _has_stable_ratio(log_ratios: np.ndarray, run: slice, is_temporary: bool) -> bool:
    """Return whether the daily ratio varies in `run` about as little as on the station's other days."""
    other_days = np.delete(log_ratios, run)
    if len(other_days) >= _MIN_PERIOD_READING_COUNT:
        baseline_scatter = max(_compute_robust_deviation(other_days), _MIN_SCATTER)
    elif is_temporary:
        baseline_scatter = _MIN_SCATTER
    else:
        return True
    if is_temporary and run.stop - run.start < _MIN_PERIOD_READING_COUNT:
        return False
    return _compute_robust_deviation(log_ratios[run]) <= _MAX_SCATTER_GROWTH * baseline_scatter


def _is_uncorroborated(station_logs: np.ndarray, neighbor_logs: np.ndarray) -> bool:
    """Return whether the neighbours (columns, nearest first) agree with each other and not the station."""
    differences = station_logs[:, None] - neighbor_logs
    has_overlap = (~np.isnan(differences)).mean(0) >= 0.25
    if has_overlap.sum() < 2:
        return False
    contrasts = compute_row_medians(differences[:, has_overlap].T)
    median_contrast = np.median(contrasts)
    return bool(
        (np.sign(median_contrast) * contrasts[:2] > _MIN_DAILY_LOG_RATIO).all()
        and abs(median_contrast) > _MIN_Z_SCORE * _compute_robust_deviation(contrasts)
    )


def _is_comparable(
    station: int, neighbors: np.ndarray, positions: np.ndarray, elevations: np.ndarray | None
) -> bool:
    """Return whether `station` is among its neighbours, horizontally and vertically."""
    nearest_km = np.linalg.norm(positions[neighbors[0]] - positions[station])
    if nearest_km > max(_MIN_REMOTE_KM, _REMOTE_DISTANCE_FACTOR * np.median(pdist(positions[neighbors]))):
        return False
    if elevations is None:
        return True
    return abs(elevations[station] - np.median(elevations[neighbors])) <= _MAX_ELEVATION_DIFFERENCE_METRES
