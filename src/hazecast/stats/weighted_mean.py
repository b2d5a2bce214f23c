"""Weighted means that skip missing values."""

import numpy as np
from scipy.sparse import csr_array


def compute_weighted_mean(weights: csr_array | np.ndarray, values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Average `values` for each row of `weights`, over the sources that are not NaN.

    Parameters
    ----------
    weights : csr_array or ndarray, shape (targets, sources)
        Non-negative weights, which need not sum to 1.
    values : ndarray, shape (sources,) or (sources, columns)
        Values at the sources, NaN where missing.
    axis : {0, 1}
        The source axis of `values`. With 1, `values` and the result both have their axes reversed.

    Returns
    -------
    ndarray, shape (targets,) or (targets, columns)
        NaN where no source with a positive weight has a value.

    Examples
    --------
    >>> compute_weighted_mean(np.array([[3.0, 1.0, 5.0]]), np.array([4.0, 8.0, np.nan]))
    array([5.])
    """
    valid_mask = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        if axis == 1:
            # Transposing the operands instead would change how BLAS rounds float32 products.
            return (np.where(valid_mask, values, 0) @ weights.T) / (valid_mask.astype("f4") @ weights.T)
        return (weights @ np.where(valid_mask, values, 0)) / (weights @ valid_mask.astype("f4"))
