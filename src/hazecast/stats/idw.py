"""Inverse-distance weights over the nearest neighbours."""

from collections import defaultdict

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

SAME_SITE_KM = 0.05
"""Points closer than this are collocated."""
_NEIGHBOR_COUNT = 8


def compute_weights(sources: KDTree, targets: np.ndarray, *, exclude_collocated: bool = False) -> csr_array:
    """Compute the weights of each target's 8 nearest sources.

    The weight at distance `d` is proportional to `(1/d - 1/R)²`, where `R` is the distance to the next
    nearest source (Franke and Little's form). It reaches zero at `R`, so the interpolated surface is
    continuous where the set of neighbours changes.

    Parameters
    ----------
    sources : scipy.spatial.KDTree
        Cartesian coordinates in km.
    targets : numpy.ndarray
        Cartesian coordinates in km, shape (targets, 3).
    exclude_collocated : bool
        Whether to exclude sources within `SAME_SITE_KM` of the target, unless there is no other.

    Returns
    -------
    scipy.sparse.csr_array
        float32, shape (targets, sources). Each row sums to 1.

    Examples
    --------
    >>> compute_weights(KDTree([[0, 0, 0], [30, 0, 0]]), np.array([[10.0, 0, 0]])).toarray().round(2)
    array([[0.8, 0.2]], dtype=float32)
    """
    neighbor_count = min(_NEIGHBOR_COUNT, sources.n)
    distance, neighbors = sources.query(targets, neighbor_count + 1)
    distance = np.hypot(distance, 1e-3)
    weights = (1 / distance[:, :-1] - 0.999 / distance[:, -1:]) ** 2
    if exclude_collocated:
        weights[distance[:, :-1] < SAME_SITE_KM] *= 1e-30
    weights /= weights.sum(1, keepdims=True)
    row_offsets = np.arange(len(targets) + 1, dtype="i4") * neighbor_count
    columns = neighbors[:, :-1].astype("i4").ravel()
    return csr_array((weights.astype("f4").ravel(), columns, row_offsets), shape=(len(targets), sources.n))


def fill_missing_values(table: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate each missing value from the stations that have a value on the same day.

    Parameters
    ----------
    table : numpy.ndarray
        Shape (days, stations), with NaN for a missing value.
    positions : numpy.ndarray
        Cartesian coordinates in km, shape (stations, 3).

    Returns
    -------
    numpy.ndarray
        A copy of `table`, in which only the days without any value are NaN.
    """
    filled = table.copy()
    missing_mask = np.isnan(table)
    days_by_pattern = defaultdict(list)
    for day in np.flatnonzero(missing_mask.any(1) & ~missing_mask.all(1)).tolist():
        days_by_pattern[missing_mask[day].tobytes()].append(day)
    for days in days_by_pattern.values():
        gap_mask = missing_mask[days[0]]
        weights = compute_weights(KDTree(positions[~gap_mask]), positions[gap_mask])
        filled[np.ix_(days, gap_mask)] = (weights @ filled[np.ix_(days, ~gap_mask)].T).T
    return filled
