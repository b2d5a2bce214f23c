"""The paper's validation schemes, compared with schemes that match how a map is used."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from hazecast.mapping.cross_validation import CrossValidation, Fold
from hazecast.mapping.inputs import MapInputs
from hazecast.mapping.methods import METHODS
from hazecast.mapping.methods.guanzhong import GuanzhongMethod
from hazecast.output.findings import Findings
from hazecast.papers.comparison import ScoresByScheme, build_comparison_table, summarize_comparisons
from hazecast.papers.guanzhong.pipeline import GuanzhongPipeline
from hazecast.papers.guanzhong.samples import GuanzhongSamples
from hazecast.papers.guanzhong.validation import XgboostStage
from hazecast.stats.metrics import compute_scores

type PredictionsByScheme = Mapping[str, pd.DataFrame]


def compare_validation_schemes(
    stage: XgboostStage,
    predictions: pd.DataFrame,
    samples_without_pollutants: GuanzhongSamples | None,
    idw_inputs: MapInputs,
) -> Findings:
    """Score each of the paper's validation schemes and its unbiased alternatives.

    Parameters
    ----------
    stage : XgboostStage
        The paper's second stage.
    predictions : pandas.DataFrame
        From `stage.predict_all_splits`.
    samples_without_pollutants : GuanzhongSamples or None
        The samples with AOD filled only from inputs that a grid cell has, if the paper's forest used others.
    idw_inputs : MapInputs
        The inputs of the inverse-distance baseline.

    Returns
    -------
    Findings
        The table `flattery`, with one note per comparison.
    """
    samples = stage.samples
    modeling_mask = samples.modeling_mask
    is_clear_subset = predictions["rows"] == "clear"
    sample_split = predictions[~is_clear_subset & (predictions["split"] == "sample")]
    day_split = predictions[~is_clear_subset & (predictions["split"] == "day")]

    station_mask = samples.test_masks["station"]
    station_split, from_mean_inputs = _refit_pipeline(
        samples, modeling_mask & ~station_mask, modeling_mask & station_mask
    )
    temporal_split, _ = _refit_pipeline(samples, modeling_mask, samples.labels["is_holdout"])
    seasonal_means = station_split.groupby(_build_season_keys(station_split))[
        ["observed", "predicted"]
    ].mean()
    comparisons = [
        _compare_predictions(
            "places",
            paper={"random samples": sample_split},
            unbiased={
                "stations left out": station_split,
                "IDW at those stations": _predict_idw(idw_inputs, station_split),
            },
        ),
        _compare_predictions(
            "time", paper={"shuffled days": day_split}, unbiased={"a later period": temporal_split}
        ),
        _compare_predictions(
            "seasonal means",
            paper={"the model of averaged inputs": seasonal_means.assign(predicted=from_mean_inputs)},
            unbiased={"the average of daily estimates": seasonal_means},
        ),
    ]

    notes = []
    if samples_without_pollutants is None:
        notes.append("AOD filling with other pollutants is not compared: it requires both in one study.")
    else:
        test_mask = samples.test_masks["sample"]
        gridded_stage = replace(stage, samples=samples_without_pollutants)
        from_gridded_inputs = gridded_stage.fit_predict(modeling_mask & ~test_mask, modeling_mask & test_mask)
        comparisons.append(
            _compare_predictions(
                "AOD filling",
                paper={"from pollutants on site": sample_split},
                unbiased={"from what a grid cell has": from_gridded_inputs},
            )
        )
    if samples.aod_column:
        clear_sample_split = predictions[is_clear_subset & (predictions["split"] == "sample")]
        comparisons.append(
            _compare_predictions(
                "filled against clear",
                paper={"filled model, on all test rows": sample_split},
                unbiased={
                    "filled model, on the clear test rows": sample_split[sample_split["is_clear"]],
                    "clear-sky model, on the same rows": clear_sample_split,
                },
            )
        )
    return summarize_comparisons(comparisons) | Findings(notes=notes)


def _compare_predictions(
    question: str, *, paper: PredictionsByScheme, unbiased: PredictionsByScheme
) -> pd.DataFrame:
    return build_comparison_table(question, paper=_score_schemes(paper), unbiased=_score_schemes(unbiased))


def _score_schemes(predictions: PredictionsByScheme) -> ScoresByScheme:
    return {
        label: compute_scores(observed=table["observed"], predicted=table["predicted"])
        for label, table in predictions.items()
    }


def _refit_pipeline(
    samples: GuanzhongSamples, train_mask: pd.Series, test_mask: pd.Series
) -> tuple[pd.DataFrame, np.ndarray]:
    """Fit both stages of the mapping method to the rows in `train_mask`.

    Return the labelled predictions for `test_mask`, and those from the mean inputs of each station-season.
    """
    labels = samples.labels
    if not train_mask.any() or not test_mask.any():
        return labels[:0].assign(predicted=np.nan), np.empty(0)
    pipeline = GuanzhongPipeline.fit(
        GuanzhongMethod(), samples.raw_inputs[train_mask], labels["observed"][train_mask]
    )
    inputs = pipeline.gap_filler(samples.raw_inputs[test_mask])
    mean_inputs = inputs.groupby(_build_season_keys(labels[test_mask])).mean()
    daily_predictions = labels[test_mask].assign(predicted=pipeline.predict(inputs).clip(0))
    return daily_predictions, pipeline.predict(mean_inputs).clip(0)


def _build_season_keys(labels: pd.DataFrame) -> list[pd.Series]:
    """Return keys that group `labels` by station and by season of each year."""
    return [labels["station"], labels["date"].dt.to_period("Q-NOV")]


def _predict_idw(inputs: MapInputs, station_days: pd.DataFrame) -> pd.DataFrame:
    """Predict `station_days` by inverse distance weighting, with all of their stations held out."""
    if station_days.empty:
        return station_days
    test_mask = inputs.stations.isin(station_days["station"]) & ~np.isnan(inputs.training.observed)
    validation = CrossValidation(inputs, [Fold.fit(METHODS["idw"], inputs, test_mask)])
    return station_days[["station", "date"]].merge(validation.build_prediction_table())
