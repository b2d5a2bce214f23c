"""The random forest that fills the gaps in AOD (sections 2.3.2 and 3.1)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from hazecast.mapping.methods.guanzhong import (
    FOREST_PARAMETERS,
    MIN_RETRIEVAL_COUNT,
    SPACE_TIME_COLUMNS,
    build_forest,
    screen_features,
)
from hazecast.output import charts
from hazecast.output.findings import Findings
from hazecast.papers.guanzhong.cost import FitCost, measure_fit_cost
from hazecast.papers.guanzhong.samples import GuanzhongSamples
from hazecast.papers.search import run_grid_search
from hazecast.stats.metrics import REGRESSION_METRICS, compute_scores

PARAMETER_GRID: dict[str, list[Any]] = {
    "n_estimators": [100, 300],
    "max_depth": [12, None],
    "max_features": [0.33, 1.0],
}


@dataclass(frozen=True)
class AodFillingResult:
    """The output of the first stage.

    Attributes
    ----------
    samples : GuanzhongSamples
        With the gaps filled as in the paper, using any other pollutants measured at the stations.
    findings : Findings
        The scores of the forest.
    samples_without_pollutants : GuanzhongSamples or None
        With the gaps filled without those pollutants; None if the forest used none.
    forest_parameters : dict
        The hyperparameters of the forest.
    cost : FitCost
        The cost of the forest that filled `samples`.
    """

    samples: GuanzhongSamples
    findings: Findings
    samples_without_pollutants: GuanzhongSamples | None = None
    forest_parameters: dict[str, Any] = field(default_factory=FOREST_PARAMETERS.copy)
    cost: FitCost = field(default_factory=FitCost)


def fill_aod_gaps(samples: GuanzhongSamples, *, tune: bool) -> AodFillingResult:
    """Score a forest under each split (Figure 4), and fill the gaps with that of the sample split.

    Parameters
    ----------
    samples : GuanzhongSamples
        The data set, with NaN where AOD was not retrieved.
    tune : bool
        Whether to search `PARAMETER_GRID` instead of using the published hyperparameters.

    Returns
    -------
    AodFillingResult
        The filled samples and the scores of the forest.
    """
    aod_column = samples.aod_column
    if aod_column is None:
        note = "The study has no AOD, so no forest is fitted and XGBoost uses only the other inputs."
        return AodFillingResult(samples, Findings(notes=[note]))
    aod = samples.inputs[aod_column]
    clear_mask = samples.labels["is_clear"]
    gridded_inputs = samples.inputs.drop(columns=[aod_column, *SPACE_TIME_COLUMNS])
    all_inputs = gridded_inputs.join(samples.pollutants)
    # With no covariate the mapping method fits no forest, and keeps the spatially interpolated AOD.
    interpolated_aod = screen_features(samples.raw_inputs)[aod_column]

    def fill_samples(estimates: pd.Series) -> GuanzhongSamples:
        return replace(samples, inputs=samples.inputs.assign(**{aod_column: aod.fillna(estimates)}))

    if all_inputs.columns.empty:
        note = "The AOD forest needs weather, a layer or another pollutant; gaps are interpolated spatially."
        return AodFillingResult(fill_samples(interpolated_aod), Findings(notes=[note]))

    train_masks = {split: clear_mask & ~test_mask for split, test_mask in samples.test_masks.items()}
    parameters = FOREST_PARAMETERS
    findings = Findings()
    if tune:
        train_mask = train_masks["sample"]
        parameters, table = run_grid_search(
            build_forest(n_jobs=1), PARAMETER_GRID, all_inputs[train_mask], aod[train_mask]
        )
        findings = Findings({"forest_search": table})

    estimates = {}
    costs = {}
    for split, train_mask in train_masks.items():
        estimates[split], costs[split] = _estimate_aod(all_inputs, aod, train_mask, parameters)
    findings |= _score_estimates(samples, aod, estimates)

    if samples.pollutants.columns.empty:
        without_pollutants = None
    elif gridded_inputs.columns.empty:
        without_pollutants = fill_samples(interpolated_aod)
    else:
        gridded_estimates, _ = _estimate_aod(gridded_inputs, aod, train_masks["sample"], parameters)
        without_pollutants = fill_samples(gridded_estimates)
    return AodFillingResult(
        fill_samples(estimates["sample"]), findings, without_pollutants, parameters, costs["sample"]
    )


def _estimate_aod(
    inputs: pd.DataFrame, aod: pd.Series, train_mask: pd.Series, parameters: Mapping[str, Any]
) -> tuple[pd.Series, FitCost]:
    """Fit a forest to the rows in `train_mask` and predict all rows; NaN if there are too few to fit."""
    if train_mask.sum() < MIN_RETRIEVAL_COUNT / 2:
        return pd.Series(np.nan, aod.index), FitCost()
    forest = build_forest(**parameters)
    cost = measure_fit_cost(forest, inputs[train_mask], aod[train_mask])
    return pd.Series(forest.predict(inputs.to_numpy()), aod.index, "f4"), cost


def _score_estimates(
    samples: GuanzhongSamples, aod: pd.Series, estimates: Mapping[str, pd.Series]
) -> Findings:
    """Score the estimates of each split against the retrievals, on its training and test rows."""
    rows = []
    panels = {}
    for part in ("training", "test"):
        for split, predicted in estimates.items():
            test_mask = samples.test_masks[split]
            mask = samples.labels["is_clear"] & (test_mask if part == "test" else ~test_mask)
            scores = compute_scores(observed=aod[mask], predicted=predicted[mask], scores=REGRESSION_METRICS)
            rows.append({"split": split, "part": part, **scores})
            panels[f"{split} split, {part}"] = (aod[mask], predicted[mask])
    figure = charts.draw_density_scatter(panels, "AOD from the random forest", "AOD", columns=3)
    return Findings({"aod_scores": pd.DataFrame(rows)}, {"aod_scatter": figure})
