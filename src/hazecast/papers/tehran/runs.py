"""The three models with two, one and no AOD products (Table 5), and their hyperparameter search."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from time import thread_time
from typing import Any, Self

import numpy as np
import pandas as pd

from hazecast.core.parallel import map_parallel
from hazecast.forecasting.methods.tehran import Learner, TehranMethod, TehranModel, build_tree_regressor
from hazecast.output import charts
from hazecast.output.findings import Findings
from hazecast.papers.search import run_grid_search
from hazecast.papers.tehran.samples import TehranSamples
from hazecast.stats.metrics import compute_scores, mae, r2, rmse

PARAMETER_GRIDS: dict[Learner, dict[str, list[Any]]] = {
    "forest": {
        "n_estimators": [70, 130, 150],
        "max_features": [1.0, "sqrt", "log2"],
        "min_samples_split": [2, 4, 8],
        "bootstrap": [True, False],
    },
    "xgboost": {
        "n_estimators": [70, 200, 1000],
        "max_depth": [1, 4, 8, 10],
        "gamma": [0.1, 0.7, 1],
        "min_child_weight": [3, 8, 10],
    },
}
"""The paper gives ranges without step sizes. Each list has the range's bounds and the published optimum."""
_TEST_FRACTION = 0.3

type MethodsByLearner = Mapping[Learner, TehranMethod]


@dataclass(frozen=True)
class ModelRun:
    """A fitted model and its test set.

    Attributes
    ----------
    model : TehranModel
        Fitted to the training rows.
    test_inputs : pandas.DataFrame
        The inputs of the test rows.
    test_observed : numpy.ndarray
        PM2.5 of the test rows, in µg/m³.
    fit_seconds : float
        The CPU time of the fit.
    """

    model: TehranModel
    test_inputs: pd.DataFrame
    test_observed: np.ndarray
    fit_seconds: float

    @classmethod
    def fit(
        cls,
        method: TehranMethod,
        inputs: pd.DataFrame,
        observed: pd.Series,
        test_mask: np.ndarray | None = None,
    ) -> Self:
        """Split the rows, and fit `method` to the training set.

        Parameters
        ----------
        method : TehranMethod
            The learner and its hyperparameters.
        inputs : pandas.DataFrame
            Indexed by station and date.
        observed : pandas.Series
            PM2.5 in µg/m³, for at least the rows of `inputs`.
        test_mask : numpy.ndarray, optional
            The rows of a holdout period. By default the test set is the paper's shuffled 30%.

        Returns
        -------
        ModelRun
            The model and the test rows.
        """
        start_time = thread_time()
        outcome = observed[inputs.index].to_numpy()
        if test_mask is None:
            test_mask = _build_shuffled_test_mask(len(inputs))
            row_indices = np.flatnonzero(~test_mask)
            model = method.fit_with_groups(inputs[~test_mask], outcome[~test_mask], groups=row_indices)
        else:
            model = method.fit(inputs[~test_mask], outcome[~test_mask])
        return cls(model, inputs[test_mask], outcome[test_mask], thread_time() - start_time)

    @cached_property
    def predicted(self) -> np.ndarray:
        """The predictions for the test rows, in µg/m³."""
        return self.model.predict(self.test_inputs)

    @property
    def scores(self) -> dict[str, float]:
        """The scores of the model on the test rows."""
        return self.score_predictions(self.predicted)

    def score_predictions(self, predicted: np.ndarray | pd.Series) -> dict[str, float]:
        """Return the row count, R², MAE and RMSE of `predicted` against `test_observed`."""
        return compute_scores(observed=self.test_observed, predicted=predicted, scores=(r2, mae, rmse))


def _build_shuffled_test_mask(row_count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(row_count) < _TEST_FRACTION * row_count


def tune_methods(samples: TehranSamples) -> tuple[MethodsByLearner, Findings]:
    """Search `PARAMETER_GRIDS` (Tables 2 and 3).

    Parameters
    ----------
    samples : TehranSamples
        Only the training rows of the main variant are used.

    Returns
    -------
    methods : mapping
        The forest and XGBoost with their best hyperparameters.
    findings : Findings
        The tables `search_forest` and `search_xgboost`.
    """
    inputs = samples.main_inputs
    inputs = inputs[~_build_shuffled_test_mask(len(inputs))]
    methods: dict[Learner, TehranMethod] = {}
    findings = Findings()
    for learner, grid in PARAMETER_GRIDS.items():
        parameters, table = run_grid_search(
            build_tree_regressor(learner), grid, inputs, samples.observed[inputs.index]
        )
        methods[learner] = TehranMethod(learner, parameters)
        parameter_list = ", ".join(f"{name}={value}" for name, value in parameters.items())
        note = f"Selected hyperparameters for {learner}: {parameter_list}."
        findings |= Findings({f"search_{learner}": table}, notes=[note])
    return methods, findings


def compare_aod_variants(
    samples: TehranSamples, methods: MethodsByLearner
) -> tuple[dict[Learner, ModelRun], Findings]:
    """Fit each method to each AOD variant on the shuffled split (Table 5, Figures 3 to 5).

    Parameters
    ----------
    samples : TehranSamples
        As in the paper, the variant without AOD has the rows of the main variant.
    methods : mapping
        The method of each learner.

    Returns
    -------
    main_runs : dict
        The run of each learner on the main variant.
    findings : Findings
        The table `scores` and the figure `scatter`.
    """
    inputs = {
        variant: samples.select_inputs(count, required_count=max(count, 1))
        for variant, count in samples.aod_variants.items()
    }

    def fit_variant(key: tuple[Learner, str]) -> ModelRun:
        learner, variant = key
        return ModelRun.fit(methods[learner], inputs[variant], samples.observed)

    keys = list(product(methods, inputs))
    runs = dict(zip(keys, map_parallel(fit_variant, keys), strict=True))
    table = pd.DataFrame(
        {
            "method": learner,
            "include": variant,
            "records": len(inputs[variant]),
            **run.scores,
            "seconds": run.fit_seconds,
        }
        for (learner, variant), run in runs.items()
    )
    panels = {
        f"{learner}, {variant}": (run.test_observed, run.predicted)
        for (learner, variant), run in runs.items()
    }
    figure = charts.draw_density_scatter(
        panels,
        "Predictions for the shuffled 30% test set",
        columns=len(inputs) if samples.aod_products else 3,
    )
    main_variant = next(variant for variant, count in samples.aod_variants.items() if count <= 1)
    main_runs = {learner: runs[learner, main_variant] for learner in methods}
    return main_runs, Findings({"scores": table}, {"scatter": figure})
