"""The selection of XGBoost's inputs and hyperparameters (section 2.3.3)."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import pearsonr

from hazecast.mapping.methods.guanzhong import XGBOOST_PARAMETERS, build_xgboost
from hazecast.mapping.splits import FOLD_COUNT
from hazecast.output import charts
from hazecast.output.findings import Findings
from hazecast.papers.guanzhong.samples import GuanzhongSamples
from hazecast.papers.search import run_grid_search
from hazecast.stats.metrics import compute_scores, r2, rmse

PARAMETER_GRID: dict[str, list[Any]] = {
    "max_depth": [6, 9, 12],
    "learning_rate": [0.05, 0.1],
    "reg_alpha": [0, 60],
}
_SIGNIFICANCE_LEVEL = 0.05
_RMSE_TOLERANCE = 0.01
"""The relative excess over the minimum RMSE that counts as the paper's "almost constant"."""


class XgboostSelection(NamedTuple):
    """The selected input columns and hyperparameters, with the findings that support them."""

    columns: list[str]
    parameters: dict[str, Any]
    findings: Findings


def select_xgboost_model(samples: GuanzhongSamples, *, tune: bool) -> XgboostSelection:
    """Select inputs by Pearson's test and recursive elimination, and optionally hyperparameters.

    Parameters
    ----------
    samples : GuanzhongSamples
        The data set, with the gaps in AOD filled. Only Pearson's test uses its test rows.
    tune : bool
        Whether to search `PARAMETER_GRID` instead of using the published hyperparameters.

    Returns
    -------
    XgboostSelection
        The smallest set of inputs whose RMSE is within 1% of the minimum, and the hyperparameters.
    """
    inputs = samples.inputs
    observed = samples.labels["observed"]
    train_mask = samples.modeling_mask & ~samples.test_masks["sample"]

    correlations = compute_correlations(inputs, observed)
    significant = set(correlations.loc[correlations["kept"], "input"]) or set(inputs)
    candidates = [name for name in inputs if name in significant]
    importance, steps = eliminate_inputs(inputs.loc[train_mask, candidates], observed[train_mask])
    selected_step = steps.index[steps["rmse"] <= (1 + _RMSE_TOLERANCE) * steps["rmse"].min()][-1]
    steps["kept"] = steps.index >= selected_step
    eliminated = steps.loc[~steps["kept"], "weakest"].tolist()
    columns = [name for name in candidates if name not in eliminated]

    tables = {"pearson": correlations, "importance": importance, "elimination": steps}
    tuned_parameters: dict[str, Any] = {}
    if tune:
        tuned_parameters, tables["xgboost_search"] = run_grid_search(
            build_xgboost(**XGBOOST_PARAMETERS),
            PARAMETER_GRID,
            inputs.loc[train_mask, columns].to_numpy(),
            observed[train_mask],
        )
    figures = {
        "correlations": charts.draw_correlation_matrix(
            inputs.assign(pm25=observed).corr(), "Pearson correlation"
        ),
        "importance": charts.draw_importance_bars(
            importance, "Built-in importance: XGBoost", "share of the mean gain"
        ),
        "elimination": _draw_elimination_curve(steps),
    }
    insignificant = [name for name in inputs if name not in significant]
    note = (
        f"Inputs removed by Pearson's test: {', '.join(insignificant) or 'none'}; "
        f"by recursive elimination: {', '.join(eliminated) or 'none'}."
    )
    return XgboostSelection(columns, XGBOOST_PARAMETERS | tuned_parameters, Findings(tables, figures, [note]))


def compute_correlations(inputs: pd.DataFrame, observed: pd.Series) -> pd.DataFrame:
    """Test the Pearson correlation of each input with PM2.5 (Table 2).

    Parameters
    ----------
    inputs : pandas.DataFrame
        One column per input; NaN is ignored.
    observed : pandas.Series
        PM2.5 for the same rows.

    Returns
    -------
    pandas.DataFrame
        `input`, `r`, `p_value` and `kept` (p < 0.05), in descending order of `r`.
    """
    rows = []
    for name, values in inputs.astype(float).items():
        if values.nunique() > 1:
            valid_mask = values.notna()
            r, p_value = pearsonr(values[valid_mask], observed[valid_mask].astype(float))
        else:
            r, p_value = np.nan, 1
        rows.append((name, r, p_value, p_value < _SIGNIFICANCE_LEVEL))
    table = pd.DataFrame(rows, columns=["input", "r", "p_value", "kept"])
    return table.sort_values("r", ascending=False, ignore_index=True)


def eliminate_inputs(inputs: pd.DataFrame, observed: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Repeatedly fit XGBoost and remove its least important input.

    Parameters
    ----------
    inputs : pandas.DataFrame
        One column per input. A random fifth of the rows is held out for the scores.
    observed : pandas.Series
        PM2.5 for the same rows.

    Returns
    -------
    importance : pandas.DataFrame
        The built-in `importance` of each `input` in the first fit.
    steps : pandas.DataFrame
        For each fit, the number of `inputs`, the `weakest` of them, and the validation scores.
    """
    validation_mask = np.random.default_rng(0).permutation(len(inputs)) % FOLD_COUNT == 0
    remaining = list(inputs)
    steps = []
    rankings = []
    while remaining:
        x = inputs[remaining].to_numpy()
        model = build_xgboost(**XGBOOST_PARAMETERS).fit(x[~validation_mask], observed[~validation_mask])
        ranking = pd.Series(model.feature_importances_, remaining).sort_values(ascending=False, kind="stable")
        scores = compute_scores(
            observed=observed[validation_mask], predicted=model.predict(x[validation_mask]), scores=[r2, rmse]
        )
        least_important = ranking.index[-1]
        rankings.append(ranking)
        steps.append({"inputs": len(remaining), "weakest": least_important, **scores})
        remaining.remove(least_important)
    return rankings[0].rename_axis("input").reset_index(name="importance"), pd.DataFrame(steps)


def _draw_elimination_curve(steps: pd.DataFrame) -> Figure:
    figure, [axes] = charts.create_panels(1, "Recursive elimination", size=(7, 4.2))
    axes.plot(steps["rmse"], marker="o")
    axes.axvline(steps["kept"].idxmax(), color="grey", linestyle="--", label="selected")
    input_labels = [charts.format_plot_text(name) for name in steps["weakest"]]
    axes.set_xticks(steps.index, input_labels, rotation=45, ha="right", fontsize=8)
    axes.set(xlabel="least important remaining input", ylabel="RMSE (µg/m³)")
    axes.legend(frameon=False)
    return figure
