"""The scores of XGBoost by split, season and station (sections 3.3 and 3.4)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hazecast.mapping.methods.guanzhong import build_xgboost
from hazecast.output import charts
from hazecast.output.findings import Findings
from hazecast.papers.guanzhong.samples import GuanzhongSamples
from hazecast.stats.metrics import REGRESSION_METRICS, compute_grouped_scores

MIN_TRAINING_ROWS = 10
_HOLDOUT_SPLIT = "following period"
_STATION_SCORE_LABELS = {"n": "samples", "r2": "R²", "mae": "MAE (µg/m³)", "rmse": "RMSE (µg/m³)"}


@dataclass(frozen=True)
class XgboostStage:
    """The second stage of RF-XGBoost, which is refitted for each split.

    Attributes
    ----------
    samples : GuanzhongSamples
        The data set, with the gaps in AOD filled.
    columns : list of str
        The selected inputs.
    parameters : mapping
        The hyperparameters of XGBoost.
    """

    samples: GuanzhongSamples
    columns: list[str]
    parameters: Mapping[str, Any]

    def fit_predict(self, train_mask: pd.Series, test_mask: pd.Series) -> pd.DataFrame:
        """Fit to some rows of `samples` and predict others.

        Parameters
        ----------
        train_mask, test_mask : pandas.Series
            The rows to fit to, and the rows to predict.

        Returns
        -------
        pandas.DataFrame
            The labels of the test rows, with `predicted` in µg/m³; NaN with fewer than 10 training rows.
        """
        labels = self.samples.labels
        if train_mask.sum() < MIN_TRAINING_ROWS or not test_mask.any():
            return labels[test_mask].assign(predicted=np.nan)
        x = self.samples.inputs[self.columns].to_numpy()
        model = build_xgboost(**self.parameters).fit(x[train_mask], labels["observed"][train_mask])
        return labels[test_mask].assign(predicted=model.predict(x[test_mask]))

    def predict_all_splits(self) -> pd.DataFrame:
        """Fit and predict under each split and in each season.

        Returns
        -------
        pandas.DataFrame
            The results of `fit_predict`, with the `split` or season, and in `rows` the subset that was
            used: "filled" and "clear" if there is AOD, and otherwise "all".
        """
        labels = self.samples.labels
        all_rows = pd.Series(True, labels.index)
        if self.samples.aod_column:
            subset_masks = {"filled": all_rows, "clear": labels["is_clear"]}
        else:
            subset_masks = {"all": all_rows}
        tables = [
            table.assign(rows=subset, split=split)
            for subset, subset_mask in subset_masks.items()
            for split, table in self._predict_subset(subset_mask).items()
        ]
        predictions = pd.concat(tables, ignore_index=True)
        # Categories in order of appearance set the order of the output tables.
        return predictions.astype(
            {column: pd.CategoricalDtype(predictions[column].unique()) for column in ("rows", "split")}
        )

    def _predict_subset(self, subset_mask: pd.Series) -> dict[str, pd.DataFrame]:
        labels = self.samples.labels
        modeling_mask = self.samples.modeling_mask & subset_mask
        sample_test_mask = self.samples.test_masks["sample"]

        sample_split = self.fit_predict(modeling_mask & ~sample_test_mask, modeling_mask)
        is_test_row = sample_test_mask[modeling_mask]
        predictions = {"training": sample_split[~is_test_row], "sample": sample_split[is_test_row]}
        for split in ("station", "day"):
            test_mask = self.samples.test_masks[split]
            predictions[split] = self.fit_predict(modeling_mask & ~test_mask, modeling_mask & test_mask)
        predictions[_HOLDOUT_SPLIT] = self.fit_predict(modeling_mask, labels["is_holdout"] & subset_mask)
        for season in labels["season"][modeling_mask].unique().sort_values():
            season_mask = modeling_mask & (labels["season"] == season)
            predictions[season] = self.fit_predict(
                season_mask & ~sample_test_mask, season_mask & sample_test_mask
            )
        return predictions


def score_predictions(predictions: pd.DataFrame, stations: pd.DataFrame) -> Findings:
    """Score the predictions by split, season and station (Figures 6 to 8).

    Parameters
    ----------
    predictions : pandas.DataFrame
        From `XgboostStage.predict_all_splits`.
    stations : pandas.DataFrame
        `latitude` and `longitude` in degrees, indexed by station.

    Returns
    -------
    Findings
        `pm25_scores`, `season_scores`, `station_scores` and `station_scores_following`, with their figures.
    """
    is_seasonal = predictions["split"].isin(predictions["season"].cat.categories)
    without_clear_subset = predictions[predictions["rows"] != "clear"]
    test_samples = without_clear_subset[without_clear_subset["split"] == "sample"]
    holdout_period = without_clear_subset[without_clear_subset["split"] == _HOLDOUT_SPLIT]
    return (
        _score_by_split(predictions[~is_seasonal], "pm25", "PM2.5 by split")
        | _score_by_split(predictions[is_seasonal], "season", "PM2.5 from seasonal models, on test samples")
        | _score_by_station(test_samples, stations, "station_scores", "test samples")
        | _score_by_station(holdout_period, stations, "station_scores_following", _HOLDOUT_SPLIT)
    )


def _score_by_split(predictions: pd.DataFrame, prefix: str, title: str) -> Findings:
    table = compute_grouped_scores(predictions, ["rows", "split"], REGRESSION_METRICS)
    panels = {
        f"{split}, {subset} rows": (group["observed"], group["predicted"])
        for (subset, split), group in predictions.groupby(["rows", "split"])
    }
    figure = charts.draw_density_scatter(panels, title, columns=predictions["split"].nunique())
    return Findings({f"{prefix}_scores": table}, {f"{prefix}_scatter": figure})


def _score_by_station(
    predictions: pd.DataFrame, stations: pd.DataFrame, name: str, subtitle: str
) -> Findings:
    scores = compute_grouped_scores(predictions, ["station"])
    table = scores.join(stations[["latitude", "longitude"]], on="station")
    return Findings({name: table}, {name: _draw_station_scores(table, f"Scores by station: {subtitle}")})


def _draw_station_scores(table: pd.DataFrame, title: str) -> Figure:
    figure, panels = charts.create_panels(len(_STATION_SCORE_LABELS), title, 2, (4.4, 3.3))
    for axes, (column, label) in zip(panels, _STATION_SCORE_LABELS.items(), strict=True):
        markers = axes.scatter(table["longitude"], table["latitude"], 45, table[column], edgecolors="grey")
        axes.set_aspect(1 / np.cos(np.radians(table["latitude"].mean())), adjustable="datalim")
        axes.set(xlabel="longitude", ylabel="latitude")
        figure.colorbar(markers, label=label)
    return figure
