"""Regression metrics.

Each metric takes the NaN-free arrays `observed` (o) and `predicted` (p) by keyword, so that they cannot be
swapped, and returns NaN where it is undefined.

They do not call `sklearn.metrics`, whose import takes over a second and whose input validation makes a
call 15 times slower on a year of days. Its `r2_score` also returns 0 for constant observations. The tests
check the metrics against scikit-learn and SciPy.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

COVERAGE = 0.9
"""The nominal coverage of every prediction interval."""


class Metric(Protocol):
    """A function that reduces observations and predictions to one score, reported under its `__name__`."""

    __name__: str

    def __call__(self, *, observed: np.ndarray, predicted: np.ndarray) -> float: ...


def r2(*, observed: np.ndarray, predicted: np.ndarray) -> float:
    """Compute the coefficient of determination, 1 − Σ(p − o)² / Σ(o − ō)².

    Parameters
    ----------
    observed, predicted : ndarray
        Shape (samples,).

    Returns
    -------
    float
        At most 1. Unlike a squared correlation, it penalises bias and can be negative.
    """
    return 1 - _divide_or_nan(np.mean((predicted - observed) ** 2), _compute_variance(observed))


def rmse(*, observed: np.ndarray, predicted: np.ndarray) -> float:
    """Compute the root mean squared error, √mean((p − o)²).

    Parameters
    ----------
    observed, predicted : ndarray
        Shape (samples,).

    Returns
    -------
    float
        In the unit of `observed`.
    """
    return float(np.sqrt(np.mean((predicted - observed) ** 2)))


def mae(*, observed: np.ndarray, predicted: np.ndarray) -> float:
    """Compute the mean absolute error, mean(|p − o|).

    Parameters
    ----------
    observed, predicted : ndarray
        Shape (samples,).

    Returns
    -------
    float
        In the unit of `observed`.
    """
    return float(np.mean(np.abs(predicted - observed)))


def mape(*, observed: np.ndarray, predicted: np.ndarray) -> float:
    """Compute the mean absolute percentage error, 100 · mean(|p − o| / o), over the samples with o > 0.

    Parameters
    ----------
    observed, predicted : ndarray
        Shape (samples,).

    Returns
    -------
    float
        In percent.
    """
    positive_mask = observed > 0
    relative_errors = np.abs(predicted - observed)[positive_mask] / observed[positive_mask]
    return 100 * _divide_or_nan(relative_errors.sum(), len(relative_errors))


def bias(*, observed: np.ndarray, predicted: np.ndarray) -> float:
    """Compute the mean error, mean(p − o).

    Parameters
    ----------
    observed, predicted : ndarray
        Shape (samples,).

    Returns
    -------
    float
        In the unit of `observed`; positive for overprediction.
    """
    return float(np.mean(predicted - observed))


def slope(*, observed: np.ndarray, predicted: np.ndarray) -> float:
    """Compute the slope of the least-squares line of p on o, cov(o, p) / var(o).

    Parameters
    ----------
    observed, predicted : ndarray
        Shape (samples,).

    Returns
    -------
    float
        Below 1 if the predictions are shrunk towards their mean.
    """
    covariance = np.mean((observed - observed.mean()) * (predicted - predicted.mean()))
    return _divide_or_nan(covariance, _compute_variance(observed))


def intercept(*, observed: np.ndarray, predicted: np.ndarray) -> float:
    """Compute the intercept of the least-squares line of p on o, p̄ − slope · ō.

    Parameters
    ----------
    observed, predicted : ndarray
        Shape (samples,).

    Returns
    -------
    float
        In the unit of `observed`.
    """
    return float(predicted.mean() - slope(observed=observed, predicted=predicted) * observed.mean())


DEFAULT_METRICS: tuple[Metric, ...] = (r2, rmse, mae, bias)
REGRESSION_METRICS: tuple[Metric, ...] = (r2, rmse, mae, slope, intercept)


def compute_scores(
    *, observed: ArrayLike, predicted: ArrayLike, scores: Sequence[Metric] = DEFAULT_METRICS
) -> dict[str, float]:
    """Evaluate metrics on the samples in which neither value is missing.

    Parameters
    ----------
    observed, predicted : array_like
        Of equal shape.
    scores : sequence of Metric
        The metrics to evaluate.

    Returns
    -------
    dict
        The sample count `n`, then each score by the name of its metric. Scores are NaN if `n` is 0.

    Examples
    --------
    >>> compute_scores(observed=[1, 3, None], predicted=[2, 4, 9])
    {'n': 2, 'r2': 0.0, 'rmse': 1.0, 'mae': 1.0, 'bias': 1.0}
    """
    observed = np.asarray(observed, float)
    predicted = np.asarray(predicted, float)
    valid_mask = ~np.isnan(observed + predicted)
    observed = observed[valid_mask]
    predicted = predicted[valid_mask]
    row: dict[str, float] = {"n": len(observed)}
    for metric in scores:
        row[metric.__name__] = metric(observed=observed, predicted=predicted) if len(observed) else np.nan
    return row


def compute_grouped_scores(
    table: pd.DataFrame, keys: Sequence[str], scores: Sequence[Metric] = DEFAULT_METRICS
) -> pd.DataFrame:
    """Evaluate metrics on each group of a table.

    Parameters
    ----------
    table : pandas.DataFrame
        With the columns `observed` and `predicted`, and optionally the interval bounds `lower` and `upper`.
    keys : sequence of str
        The columns to group by.
    scores : sequence of Metric
        The metrics to evaluate.

    Returns
    -------
    pandas.DataFrame
        One row per group, sorted by `keys`; a categorical key sorts in the order of its categories. If
        `table` has intervals, `coverage` is the fraction of observations inside them.
    """
    rows = []
    for key_values, group in table.groupby(list(keys), observed=True):
        row = dict(zip(keys, key_values, strict=True))
        row |= compute_scores(observed=group["observed"], predicted=group["predicted"], scores=scores)
        if "lower" in group:
            valid_rows = group.dropna(subset=["observed", "predicted"])
            row["coverage"] = valid_rows["observed"].between(valid_rows["lower"], valid_rows["upper"]).mean()
        rows.append(row)
    return pd.DataFrame(rows)


def _compute_variance(values: np.ndarray) -> float:
    """Return exactly 0 for constant `values`, for which `var` can return a rounding error."""
    return float(values.var()) if np.ptp(values) else 0


def _divide_or_nan(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.nan
