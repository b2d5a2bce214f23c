"""The cross-validated grid search with which the papers select hyperparameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from joblib import parallel_config
from numpy.typing import ArrayLike
from sklearn.model_selection import GridSearchCV, KFold

_FOLD_COUNT = 10


def run_grid_search(
    regressor: Any, grid: Mapping[str, Sequence[Any]], features: ArrayLike, target: ArrayLike
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Find the hyperparameters with the highest mean R² over ten shuffled folds.

    Parameters
    ----------
    regressor : object
        An unfitted scikit-learn regressor.
    grid : mapping
        The candidate values of each hyperparameter.
    features, target : array-like
        Training data, with shapes (rows, features) and (rows,).

    Returns
    -------
    parameters : dict
        The best combination.
    table : pandas.DataFrame
        Every combination with its `r2` and `r2_sd`, in descending order of `r2`.
    """
    folds = KFold(_FOLD_COUNT, shuffle=True, random_state=0)
    search = GridSearchCV(
        regressor, grid, scoring="r2", cv=folds, refit=False, n_jobs=-1, error_score="raise"
    )
    with parallel_config("threading"):
        results = search.fit(features, target).cv_results_
    table = pd.DataFrame(results["params"]).assign(
        r2=results["mean_test_score"], r2_sd=results["std_test_score"]
    )
    return search.best_params_, table.sort_values("r2", ascending=False, kind="stable", ignore_index=True)
