"""Earth-centred Cartesian coordinates, in which distances are valid over large regions and across 180°."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_KM = 6371.0088


def to_cartesian(longitude: ArrayLike, latitude: ArrayLike) -> np.ndarray:
    """Convert geographic coordinates to Cartesian positions on a sphere.

    The Euclidean distance between two positions is within 0.1% of the great-circle distance up to 1,000 km.

    Parameters
    ----------
    longitude, latitude : array_like
        Degrees, shape (...).

    Returns
    -------
    ndarray
        Kilometres from the Earth's centre, shape (..., 3).

    Examples
    --------
    >>> west, east = to_cartesian([179.5, -179.5], [0, 0])
    >>> round(float(np.linalg.norm(west - east)), 1)
    111.2
    """
    longitude_radians = np.radians(longitude)
    latitude_radians = np.radians(latitude)
    x = np.cos(latitude_radians) * np.cos(longitude_radians)
    y = np.cos(latitude_radians) * np.sin(longitude_radians)
    z = np.sin(latitude_radians)
    return EARTH_RADIUS_KM * np.stack([x, y, z], -1)


def compute_centroid(positions: np.ndarray) -> tuple[float, float]:
    """Compute the geographic coordinates of the mean of Cartesian positions.

    Parameters
    ----------
    positions : ndarray
        Shape (points, 3), from `to_cartesian`.

    Returns
    -------
    longitude, latitude : float
        Degrees.
    """
    x, y, z = positions.mean(0)
    return float(np.degrees(np.arctan2(y, x))), float(np.degrees(np.arctan2(z, np.hypot(x, y))))


def compute_local_axes(longitude: float, latitude: float) -> np.ndarray:
    """Compute the east-north-up basis at a location.

    Parameters
    ----------
    longitude, latitude : float
        Degrees.

    Returns
    -------
    ndarray
        Shape (3, 3). The rows are the unit vectors east, north and up.
    """
    axes = to_cartesian([longitude + 90, longitude, longitude], [0, latitude + 90, latitude])
    return axes / EARTH_RADIUS_KM
