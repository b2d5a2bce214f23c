"""The comparison of RF-XGBoost with other tree ensembles (section 4.2, Table 4)."""

from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor

from hazecast.mapping.methods.guanzhong import build_forest, build_xgboost
from hazecast.output.findings import Findings
from hazecast.papers.guanzhong.cost import FitCost, measure_fit_cost
from hazecast.papers.guanzhong.validation import MIN_TRAINING_ROWS, XgboostStage
from hazecast.stats.metrics import compute_scores, mae, r2, rmse

TREE_COUNT = 300


def compare_ensembles(stage: XgboostStage, forest_cost: FitCost) -> Findings:
    """Score five ensembles with default hyperparameters on the clear-sky rows, and RF-XGBoost on all rows.

    Parameters
    ----------
    stage : XgboostStage
        The samples, the selected inputs and the hyperparameters of the paper's XGBoost.
    forest_cost : FitCost
        The cost of the AOD forest, which is added to that of RF-XGBoost.

    Returns
    -------
    Findings
        The table `ensembles`, with a note if LightGBM is not installed.
    """
    samples = stage.samples
    observed = samples.labels["observed"]
    inputs = samples.inputs[stage.columns]
    # GBDT rejects NaN, which the screening may have introduced.
    inputs = inputs.fillna(inputs.median())

    def score_regressor(regressor: Any, subset_mask: pd.Series, prior_cost: FitCost) -> dict[str, Any]:
        modeling_mask = samples.modeling_mask & subset_mask
        train_mask = modeling_mask & ~samples.test_masks["sample"]
        if train_mask.sum() < MIN_TRAINING_ROWS:
            return {"samples": modeling_mask.sum()}
        cost = measure_fit_cost(regressor, inputs[train_mask], observed[train_mask]) + prior_cost
        predicted = pd.Series(regressor.predict(inputs.to_numpy()))

        def score_rows(mask: pd.Series) -> dict[str, float]:
            return compute_scores(observed=observed[mask], predicted=predicted[mask], scores=[r2, rmse, mae])

        holdout_scores = score_rows(samples.labels["is_holdout"] & subset_mask)
        return {
            "samples": modeling_mask.sum(),
            **score_rows(modeling_mask & samples.test_masks["sample"]),
            **asdict(cost),
            **{f"following_{metric}": value for metric, value in holdout_scores.items()},
        }

    baselines = _build_baselines()
    scores = {
        name: score_regressor(regressor, samples.labels["is_clear"], FitCost())
        for name, regressor in baselines.items()
    }
    paper_model = "RF-XGBoost" if samples.aod_column else "the paper's XGBoost"
    all_rows = pd.Series(True, inputs.index)
    scores[paper_model] = score_regressor(build_xgboost(**stage.parameters), all_rows, forest_cost)
    table = pd.DataFrame({"model": name, **row} for name, row in scores.items())
    notes = []
    if "LightGBM" not in baselines:
        notes.append("LightGBM is not installed, and is omitted. To include it, run pip install lightgbm.")
    return Findings({"ensembles": table}, notes=notes)


def _build_baselines() -> dict[str, Any]:
    regressors = {
        "random forest": build_forest(n_estimators=TREE_COUNT),
        "extra trees": ExtraTreesRegressor(TREE_COUNT, n_jobs=-1, random_state=0),
        "GBDT": GradientBoostingRegressor(n_estimators=TREE_COUNT, random_state=0),
        "XGBoost": build_xgboost(n_estimators=TREE_COUNT),
    }
    if find_spec("lightgbm"):
        from lightgbm import LGBMRegressor

        regressors["LightGBM"] = LGBMRegressor(n_estimators=TREE_COUNT, n_jobs=1, verbose=-1)
    return regressors
