"""Standardisation of named columns to zero mean and unit variance."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd


# scikit-learn's StandardScaler gives a constant column a scale of 1. A later, different value then reaches a
# network unscaled (an elevation of 1200 m after training at 1000 m becomes 200), through untrained weights.
# Here such a column is always 0.
@dataclass(frozen=True)
class Standardizer:
    """A transformation to z-scores, in which a missing value becomes 0.

    Attributes
    ----------
    columns : list of str
        The column names, in output order.
    means, scales : numpy.ndarray
        Shape (columns,). The scale is the population standard deviation, or infinity for a constant column.

    Examples
    --------
    >>> standardizer = Standardizer.fit(pd.DataFrame({"a": [1, 3], "constant": [5, 5]}))
    >>> standardizer.transform(pd.DataFrame({"a": [4, None], "constant": [5, 9]})).tolist()
    [[2.0, 0.0], [0.0, 0.0]]
    """

    columns: list[str]
    means: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(cls, table: pd.DataFrame, passthrough: Iterable[str] = ()) -> Self:
        """Estimate the mean and scale of each column.

        Parameters
        ----------
        table : pandas.DataFrame
            Numeric training data; NaN is ignored.
        passthrough : iterable of str
            Columns to leave unscaled, such as one-hot indicators.

        Returns
        -------
        Standardizer
            The fitted transformation.
        """
        table = table.astype(float)
        is_passthrough = table.columns.isin(passthrough)
        scales = table.std(ddof=0).where(table.max() > table.min(), np.inf)
        return cls(
            list(table), np.where(is_passthrough, 0, table.mean()), np.where(is_passthrough, 1, scales)
        )

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """Return the z-scores of `table`, with shape (rows, columns)."""
        return np.nan_to_num((table[self.columns].to_numpy(float) - self.means) / self.scales)
