"""Metrics for binary and probabilistic forecasts of an exceedance."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_RELIABILITY_BIN_COUNT = 10


def compute_contingency_scores(*, observed_event: ArrayLike, predicted_event: ArrayLike) -> dict[str, float]:
    """Score binary forecasts.

    Parameters
    ----------
    observed_event, predicted_event : array_like of bool
        Whether the limit was exceeded, and whether a warning was issued. Shape (samples,).

    Returns
    -------
    dict
        The counts `n`, `exceedances` (E), `warnings` (W) and `hits` (H), then `hit_rate` = H / E,
        `false_alarm_ratio` = (W − H) / W and `f1` = 2H / (W + E). A ratio is NaN if its denominator is 0.

    Examples
    --------
    >>> scores = compute_contingency_scores(observed_event=[1, 1, 1, 1, 0], predicted_event=[1, 0, 0, 0, 1])
    >>> scores["hit_rate"], scores["false_alarm_ratio"], round(scores["f1"], 2)
    (0.25, 0.5, 0.33)
    """
    observed_event = np.asarray(observed_event, bool)
    predicted_event = np.asarray(predicted_event, bool)
    exceedance_count = int(observed_event.sum())
    warning_count = int(predicted_event.sum())
    hit_count = int((observed_event & predicted_event).sum())
    return {
        "n": len(observed_event),
        "exceedances": exceedance_count,
        "warnings": warning_count,
        "hits": hit_count,
        "hit_rate": hit_count / (exceedance_count or np.nan),
        "false_alarm_ratio": (warning_count - hit_count) / (warning_count or np.nan),
        "f1": 2 * hit_count / ((warning_count + exceedance_count) or np.nan),
    }


def compute_brier_scores(*, observed_event: ArrayLike, probability: ArrayLike) -> dict[str, float]:
    """Score probability forecasts with the Brier score, mean((probability − observed_event)²).

    Parameters
    ----------
    observed_event : array_like of bool
        Shape (samples,).
    probability : array_like
        In [0, 1], shape (samples,).

    Returns
    -------
    dict
        `brier`, and `brier_skill` relative to a constant forecast of the sample's event frequency. The
        skill is NaN if `observed_event` is constant.

    Examples
    --------
    >>> compute_brier_scores(observed_event=[1, 0], probability=[0.75, 0.25])
    {'brier': 0.0625, 'brier_skill': 0.75}
    """
    outcomes = np.asarray(observed_event, float)
    brier = float(np.mean((np.asarray(probability) - outcomes) ** 2))
    return {"brier": brier, "brier_skill": 1 - brier / (float(outcomes.var()) or np.nan)}


def compute_reliability(*, observed_event: ArrayLike, probability: ArrayLike) -> pd.DataFrame:
    """Compute the points of a reliability diagram with ten bins of equal width.

    Parameters
    ----------
    observed_event : array_like of bool
        Shape (samples,).
    probability : array_like
        In [0, 1], shape (samples,).

    Returns
    -------
    pandas.DataFrame
        One row per non-empty bin: the mean `probability`, the event frequency `happened`, and the count `n`.
    """
    table = pd.DataFrame(
        {"probability": np.asarray(probability), "happened": np.asarray(observed_event, float)}
    )
    bin_indices = (_RELIABILITY_BIN_COUNT * table["probability"] // 1).clip(upper=_RELIABILITY_BIN_COUNT - 1)
    bins = table.groupby(bin_indices.to_numpy())
    return bins.mean().assign(n=bins.size()).reset_index(drop=True)
