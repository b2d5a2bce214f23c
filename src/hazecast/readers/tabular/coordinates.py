"""Validate station coordinates: detect one name at several sites, and data-entry errors."""

from logging import getLogger

import numpy as np
import pandas as pd

from hazecast.core import geodesy
from hazecast.core.formatting import format_truncated_list

log = getLogger(__name__)
MAX_MONITOR_JITTER_KM = 1
"""Covers GPS jitter, and rounding to two decimals."""
MAX_WEATHER_JITTER_KM = 25
"""Weather archives revise coordinates by kilometres, and satellite tables give pixel centres."""
_MIN_OUTLIER_KM = 300
_MIN_MATCH_KM = 100
_MIN_WARNING_KM = 1000


def find_name_conflicts(locations: pd.DataFrame, max_km: float) -> dict[str, str]:
    """Find the stations that have a location more than `max_km` from their last location.

    Parameters
    ----------
    locations : DataFrame
        The columns `station`, `latitude` and `longitude` (degrees); a station may have several rows.
    max_km : float
        The largest distance in km between two locations of one site.

    Returns
    -------
    dict of str to str
        An error message for each such station.
    """
    repeated = locations[locations["station"].duplicated(keep=False)].reset_index(drop=True)
    last = repeated.groupby("station")[["latitude", "longitude"]].transform("last")
    distance_km = np.linalg.norm(_compute_positions(repeated) - _compute_positions(last), axis=1)
    conflicts = repeated.join(last.add_suffix("_last")).assign(km=distance_km)[distance_km > max_km]
    return {
        row.station: f"station {row.station!r} has two sites {row.km:,.1f} km apart, "
        f"({row.latitude:g}, {row.longitude:g}) and ({row.latitude_last:g}, {row.longitude_last:g}); "
        "give each site a distinct name, or correct the coordinates"
        for row in conflicts.drop_duplicates("station").itertuples()
    }


def find_coordinate_errors(sites: pd.DataFrame) -> dict[str, str]:
    """Find the remote stations that would be inside the network if a common entry error were corrected.

    A remote station without such an explanation may be real, so it is only logged.

    Parameters
    ----------
    sites : DataFrame
        `latitude` and `longitude` in degrees, indexed by station.

    Returns
    -------
    dict of str to str
        An error message for each such station.
    """
    if len(sites) < 2:
        return {}
    positions = _compute_positions(sites)
    is_zero = (sites[["latitude", "longitude"]] == 0).all(axis=1).to_numpy()
    if is_zero.all():
        return {}
    candidates = positions[~is_zero]
    center = candidates[np.linalg.norm(candidates - np.median(candidates, axis=0), axis=1).argmin()]
    center_distance_km = np.linalg.norm(positions - center, axis=1)
    radius_km = float(np.quantile(center_distance_km[~is_zero], 0.5, method="lower"))
    is_core = (center_distance_km <= 3 * radius_km) & ~is_zero
    core_positions = positions[is_core]
    core_names = sites.index[is_core]

    def compute_core_distances(latitude: float, longitude: float) -> np.ndarray:
        return np.linalg.norm(core_positions - geodesy.to_cartesian(longitude, latitude), axis=1)

    errors = {}
    unexplained = []
    for name, latitude, longitude in sites.loc[~is_core, ["latitude", "longitude"]].itertuples():
        distances_km = compute_core_distances(latitude, longitude)
        nearest_km = distances_km.min()
        cause = None
        if latitude == longitude == 0 and nearest_km > _MIN_OUTLIER_KM:
            cause = "(0, 0) probably stands for missing coordinates"
        elif nearest_km > max(_MIN_OUTLIER_KM, 4 * radius_km):
            corrected_km, best_cause = min(
                (compute_core_distances(*coordinates).min(), description)
                for description, coordinates in _list_corrections(latitude, longitude, center).items()
            )
            if corrected_km <= max(_MIN_MATCH_KM, radius_km):
                cause = best_cause
            elif nearest_km > _MIN_WARNING_KM:
                unexplained.append(f"{name!r} ({nearest_km:,.0f} km)")
        if cause:
            errors[name] = (
                f"station {name!r} at latitude {latitude:g}, longitude {longitude:g} is {nearest_km:,.0f} km "
                f"from {core_names[distances_km.argmin()]!r} and the rest of the network; {cause}"
            )
    if unexplained:
        log.warning(
            f"Far from the rest of the network; check the coordinates: {format_truncated_list(unexplained)}."
        )
    return errors


def _list_corrections(
    latitude: float, longitude: float, center: np.ndarray
) -> dict[str, tuple[float, float]]:
    """Map each possible entry error to the corrected (latitude, longitude); `centre` is Cartesian."""
    center_longitude, center_latitude = geodesy.compute_centroid(center[None])
    corrections = {
        "latitude and longitude are probably swapped": (longitude, latitude),
        "the sign of longitude is probably wrong": (latitude, -longitude),
        "the sign of latitude is probably wrong": (-latitude, longitude),
        "the signs of latitude and longitude are probably wrong": (-latitude, -longitude),
    }
    if latitude in (0, longitude):
        corrections["latitude is probably missing"] = (center_latitude, longitude)
    if longitude in (0, latitude):
        corrections["longitude is probably missing"] = (latitude, center_longitude)
    return {cause: coordinates for cause, coordinates in corrections.items() if abs(coordinates[0]) <= 90}


def _compute_positions(locations: pd.DataFrame) -> np.ndarray:
    return geodesy.to_cartesian(locations["longitude"].to_numpy(float), locations["latitude"].to_numpy(float))
