"""The time and memory that fitting a regressor takes (Table 4)."""

import pickle
from dataclasses import dataclass
from time import process_time
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class FitCost:
    """The cost of one or more fits.

    Attributes
    ----------
    cpu_seconds : float
        The CPU time of all threads.
    model_mb : float
        The size of the pickled model, in megabytes.
    """

    cpu_seconds: float = 0
    model_mb: float = 0

    def __add__(self, other: FitCost) -> FitCost:
        return FitCost(self.cpu_seconds + other.cpu_seconds, self.model_mb + other.model_mb)


def measure_fit_cost(regressor: Any, inputs: pd.DataFrame, target: pd.Series) -> FitCost:
    """Fit `regressor` in place to `inputs` and `target`, and return the cost.

    Parameters
    ----------
    regressor : Any
        A scikit-learn regressor.
    inputs : pandas.DataFrame
        The features, one row per sample.
    target : pandas.Series
        The target value of each sample.

    Returns
    -------
    FitCost
        The measured cost of the fit.
    """
    start_time = process_time()
    regressor.fit(inputs.to_numpy(), target)
    return FitCost(process_time() - start_time, len(pickle.dumps(regressor)) / 1e6)
