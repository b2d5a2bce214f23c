"""Permutation importance and local effects of a forecast model, on held-out days.

A method may derive many features from one variable. They are permuted and shifted together, so that the
results describe the variable and not one of its encodings.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline

from hazecast.core.variables import is_satellite
from hazecast.forecasting.as_of_data import AsOfData
from hazecast.forecasting.backtest import Replays
from hazecast.forecasting.features import FeatureName, FeatureSource, build_feature_frame, sample_cells
from hazecast.forecasting.methods import Method
from hazecast.forecasting.time_windows import FULL_DAY
from hazecast.forecasting.training import FoldEnsemble, sample_features
from hazecast.stats.bootstrap import bootstrap_input_gain
from hazecast.stats.importance import (
    Columns,
    compute_local_effects,
    compute_permutation_importance,
    group_correlated_inputs,
)

AHEAD_SUFFIX = " ahead"
"""Appended to a variable's name, in output tables, to denote its value on the forecast day."""
_MAX_ROW_COUNT = 6000
_PERMUTATION_COUNT = 3
_SPLINE_KNOT_COUNT = 16


@dataclass(frozen=True)
class HoldoutExplainer:
    """A forecast model, with station-days from after its training period.

    Attributes
    ----------
    model : FoldEnsemble
        The model to explain.
    model_without_aod : FoldEnsemble or None
        The same method refitted without satellite AOD; None if `model` uses none.
    features : DataFrame
        The model's inputs, indexed by station and date.
    observed : ndarray, shape (rows,)
        The outcome, in µg/m³.
    feature_groups : dict of FeatureSource to list of str
        The names of the features that are derived from each source.
    source_values : dict of FeatureSource to ndarray, shape (rows,)
        The daily values of the sources that are variables of the study, in their own units.
    """

    model: FoldEnsemble
    model_without_aod: FoldEnsemble | None
    features: pd.DataFrame
    observed: np.ndarray
    feature_groups: dict[FeatureSource, list[str]]
    source_values: dict[FeatureSource, np.ndarray]

    @classmethod
    def from_replays(cls, replays: Replays, method: str | Method, lead: int) -> Self:
        """Sample up to 6,000 scored station-days, and get the model trained before them.

        Parameters
        ----------
        replays : Replays
            Supplies the period, and stores the models.
        method : str or Method
            As in `Forecaster`.
        lead : int
            In days.

        Returns
        -------
        HoldoutExplainer
            For the model with future weather if most station-days have it, and otherwise the one without.
        """
        schedule = replays.build_schedule(replays.period, lead)
        predictor = replays.get_predictor(method)
        data = training_data = replays.data
        outcome = data.get_outcome(lead)
        scored_mask = ~np.isnan(outcome) & data.days.isin(schedule.issue_days)[:, None]
        weather_data = schedule.add_forecast_weather(data, lead)
        weather_mask = scored_mask & weather_data.compute_weather_mask(lead)
        if weather_mask.sum() > scored_mask.sum() / 2:
            training_data = schedule.add_training_weather(data, lead)
            data = weather_data
            scored_mask = weather_mask

        cells = sample_cells(scored_mask, _MAX_ROW_COUNT)
        columns = sample_features(predictor.method, data, lead, cells)
        features = build_feature_frame(columns, data, lead, cells)
        model = predictor.get_or_train_model(schedule, lead, training_data, tuple(features))
        daily_values = _get_daily_values(data, lead)
        groups = _group_features((name for name in columns if name in model.feature_names), daily_values)

        aod_names = {name for source in groups if is_satellite(source.variable) for name in groups[source]}
        model_without_aod = None
        if aod_names:
            other_names = tuple(name for name in features if name not in aod_names)
            model_without_aod = predictor.get_or_train_model(schedule, lead, training_data, other_names)
        source_values = {source: daily_values[source][cells] for source in groups if source in daily_values}
        return cls(
            model, model_without_aod, features[model.feature_names], outcome[cells], groups, source_values
        )

    def compute_tables(self) -> dict[str, pd.DataFrame]:
        """Compute the importance of each group of correlated sources, and the effect of each variable.

        Returns
        -------
        dict of str to DataFrame
            `importance` and `effects`, both in order of descending importance.
        """
        sources = {_format_source(source): source for source in self.source_values}
        values = {label: self.source_values[source] for label, source in sources.items()}
        clusters = [
            [sources[label] for label in labels] for labels in group_correlated_inputs(values).values()
        ]
        clusters += [[source] for source in self.feature_groups if source not in self.source_values]
        clusters_by_label = {_format_cluster(cluster): cluster for cluster in clusters}
        importance = compute_permutation_importance(
            self._predict_columns,
            self._columns,
            observed=self.observed,
            blocks=self._weeks,
            groups={
                label: [name for source in cluster for name in self.feature_groups[source]]
                for label, cluster in clusters_by_label.items()
            },
            repeats=_PERMUTATION_COUNT,
        )
        ranked_labels = [
            _format_source(source)
            for label in importance["input"]
            for source in clusters_by_label[label]
            if source in self.source_values
        ]
        effects = compute_local_effects(self._predict_at_values, values, ranked_labels)
        return {"importance": importance, "effects": effects}

    def compute_satellite_gain(self) -> pd.DataFrame | None:
        """Return one row with the RMSE with and without AOD and its relative reduction; None without AOD."""
        if self.model_without_aod is None:
            return None
        gain = bootstrap_input_gain(
            squared_errors=(self.model.predict(self.features) - self.observed) ** 2,
            reference=(self.model_without_aod.predict(self.features) - self.observed) ** 2,
            blocks=self._weeks,
        )
        return pd.DataFrame([gain])

    @property
    def _weeks(self) -> np.ndarray:
        return self.features.index.get_level_values("date").to_numpy("M8[W]")

    @property
    def _columns(self) -> Columns:
        return dict(zip(self.features, self.features.to_numpy().T, strict=True))

    def _predict_columns(self, columns: Columns) -> np.ndarray:
        matrix = np.array(list(columns.values()), "f4").T
        return self.model.predict(pd.DataFrame(matrix, self.features.index, list(columns), copy=False))

    def _predict_at_values(self, values_by_label: Columns) -> np.ndarray:
        """Predict at other values of the variables, shifting each feature by its conditional mean."""
        columns = dict(self._columns)
        for source, original in self.source_values.items():
            modified = values_by_label[_format_source(source)]
            if modified is not original:
                shifts = _compute_feature_shifts(
                    self.features[self.feature_groups[source]], original, modified
                )
                columns |= {name: columns[name] + shift for name, shift in shifts.items()}
        return self._predict_columns(columns)


def _get_daily_values(data: AsOfData, lead: int) -> dict[FeatureSource, np.ndarray]:
    """Return each variable on the last complete day and, where available, on the forecast day."""
    values = {FeatureSource(name): data.past(name) for name in data.variables}
    for name, periods in data.ahead(lead).items():
        values[FeatureSource(name, is_ahead=True)] = periods[FULL_DAY]
    for name, aod in data.get_future_aod(lead).items():
        values[FeatureSource(name, is_ahead=True)] = aod
    return values


def _group_features(
    names: Iterable[str], variables: Iterable[FeatureSource]
) -> dict[FeatureSource, list[str]]:
    """Group by declared source. An undeclared name is the variable with that label, or else its own group."""
    variables_by_label = {_format_source(source): source for source in variables}
    groups: dict[FeatureSource, list[str]] = {}
    for name in names:
        if isinstance(name, FeatureName):
            source = name.source
        else:
            source = variables_by_label.get(name, FeatureSource(name))
        groups.setdefault(source, []).append(str(name))
    return groups


def _compute_feature_shifts(
    features: pd.DataFrame, original: np.ndarray, modified: np.ndarray
) -> dict[str, np.ndarray]:
    """Return E[feature | variable = modified] - E[feature | variable = original], by a linear spline."""
    edges = np.unique(np.nanquantile(original, np.linspace(0, 1, _SPLINE_KNOT_COUNT + 1)[:-1]))
    bins = np.where(np.isnan(original), np.nan, np.searchsorted(edges, original))
    feature_means = features.groupby(bins).mean().ffill().bfill().fillna(0)
    spline = make_interp_spline(pd.Series(original, dtype=float).groupby(bins).mean(), feature_means, k=1)
    return dict(zip(features, np.nan_to_num(spline(modified) - spline(original)).T, strict=True))


def _format_source(source: FeatureSource) -> str:
    return source.variable + AHEAD_SUFFIX if source.is_ahead else source.variable


def _format_cluster(sources: list[FeatureSource]) -> str:
    """Join the labels of correlated sources, abbreviating if every variable is both past and ahead.

    >>> _format_cluster([FeatureSource("pressure"), FeatureSource("pressure", is_ahead=True)])
    'pressure, past and ahead'
    """
    past = [source.variable for source in sources if not source.is_ahead]
    ahead = [source.variable for source in sources if source.is_ahead]
    if set(past) == set(ahead):
        return f"{' + '.join(past)}, past and ahead"
    return " + ".join(map(_format_source, sources))
