"""The paper's data set: one row per station-day, and its splits."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazecast.core.errors import InputError
from hazecast.core.seasons import assign_seasons
from hazecast.core.variables import FILLED_SUFFIX
from hazecast.mapping.inputs import MIN_SITE_COUNT, MapInputs
from hazecast.mapping.methods.guanzhong import (
    MIN_RETRIEVAL_COUNT,
    compute_gap_mask,
    find_aod_columns,
    find_upper_limits,
    screen_features,
)
from hazecast.mapping.methods.regression import build_feature_table
from hazecast.mapping.splits import FOLD_COUNT, SPLITS
from hazecast.output import charts
from hazecast.output.findings import Findings
from hazecast.stats.folds import assign_folds, group_collocated_stations

_PAPER_POLLUTANTS = ("pm10", "so2", "no2", "co")
_PAPER_WEATHER = (
    "temperature",
    "temperature_min",
    "temperature_max",
    "humidity",
    "precipitation_20_20",
    "precipitation_08_08",
    "wind_speed",
    "evaporation",
    "sunshine",
)
_PAPER_LAYERS = ("elevation", "land_cover", "land_use", "population")
_MIN_ROW_COUNT = 200
_MIN_DAY_COUNT = 30


@dataclass(frozen=True)
class GuanzhongSamples:
    """Tables with one row per station-day with PM2.5.

    Attributes
    ----------
    raw_inputs : pandas.DataFrame
        The inputs as a mapping method receives them.
    inputs : pandas.DataFrame
        The paper's inputs: screened, with at most one AOD product, which is NaN where it was not retrieved.
    pollutants : pandas.DataFrame
        The other pollutants measured at the station.
    labels : pandas.DataFrame
        `station`, `date`, `season`, `observed` (µg/m³), `is_clear` (AOD was retrieved) and `is_holdout`.
    test_masks : pandas.DataFrame
        The fifth of the rows that each of the splits `sample`, `station` and `day` holds out.
    aod_column : str or None
        The AOD product in `inputs`.
    """

    raw_inputs: pd.DataFrame
    inputs: pd.DataFrame
    pollutants: pd.DataFrame
    labels: pd.DataFrame
    test_masks: pd.DataFrame
    aod_column: str | None

    @classmethod
    def from_inputs(cls, map_inputs: MapInputs, daily: pd.DataFrame) -> Self:
        """Build the samples.

        Parameters
        ----------
        map_inputs : MapInputs
            The inputs of the mapping method `guanzhong`.
        daily : pandas.DataFrame
            The study's daily means by station and date, from which the other pollutants are taken.

        Returns
        -------
        GuanzhongSamples
            The holdout period is the last year, or the last third of a record shorter than two years.

        Raises
        ------
        InputError
            If there are too few station-days, days or sites for the splits.
        """
        _check_sample_size(map_inputs)
        training = map_inputs.training
        observed_mask = ~np.isnan(training.observed)
        day_indices, station_indices = np.nonzero(observed_mask)
        features = build_feature_table(training.days, training.positions, training.static, training.daily)
        raw_inputs = features[observed_mask.ravel()].reset_index(drop=True)
        inputs, aod_column = _select_aod_product(screen_features(raw_inputs))

        dates = training.days[day_indices]
        labels = pd.DataFrame({"station": map_inputs.stations[station_indices], "date": dates}).assign(
            season=assign_seasons(dates, raw_inputs["latitude"].mean()),
            observed=training.observed[observed_mask],
            is_clear=inputs[aod_column].notna() if aod_column else True,
            is_holdout=dates > _find_last_modeling_day(dates.unique()),
        )
        test_masks = pd.DataFrame(
            {
                "sample": assign_folds(np.arange(len(labels)), FOLD_COUNT) == 0,
                "station": SPLITS["stations"].build_test_masks(training)[0][observed_mask],
                "day": assign_folds(raw_inputs["day_of_year"].to_numpy(), FOLD_COUNT) == 0,
            }
        )
        pollutants = labels[["station", "date"]].merge(daily, how="left").reindex(columns=_PAPER_POLLUTANTS)
        return cls(raw_inputs, inputs, pollutants.dropna(axis=1, how="all"), labels, test_masks, aod_column)

    @property
    def modeling_mask(self) -> pd.Series:
        """The rows before the holdout period."""
        return ~self.labels["is_holdout"]


def _check_sample_size(map_inputs: MapInputs) -> None:
    observed_mask = ~np.isnan(map_inputs.training.observed)
    row_count = observed_mask.sum()
    day_count = observed_mask.any(1).sum()
    site_count = group_collocated_stations(map_inputs.training.positions).max() + 1
    min_site_count = MIN_SITE_COUNT + 1  # the station split holds out at least one
    if row_count < _MIN_ROW_COUNT or day_count < _MIN_DAY_COUNT or site_count < min_site_count:
        raise InputError(
            f"the Guanzhong experiment requires at least {_MIN_ROW_COUNT} valid station-days, on "
            f"{_MIN_DAY_COUNT} days and at {min_site_count} sites; got {row_count:,} station-days, on "
            f"{day_count:,} days and at {site_count:,} sites"
        )


def _select_aod_product(features: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
    """Retain only the AOD product with the most retrievals, with NaN in its gaps, and return its name."""
    retrieval_masks = {name: ~compute_gap_mask(features, name) for name in find_aod_columns(features)}
    candidates = [name for name, mask in retrieval_masks.items() if mask.sum() >= 2 * MIN_RETRIEVAL_COUNT]
    selected = max(candidates, key=lambda name: retrieval_masks[name].sum(), default=None)
    other_products = [name for name in retrieval_masks if name != selected]
    flag_columns = [name + FILLED_SUFFIX for name in retrieval_masks]
    inputs = features.drop(columns=[*other_products, *flag_columns])
    if selected:
        inputs[selected] = inputs[selected].where(retrieval_masks[selected])
    return inputs, selected


def _find_last_modeling_day(days: pd.DatetimeIndex) -> pd.Timestamp:
    if (days[-1] - days[0]).days >= 720:
        return days[-1] - pd.Timedelta(days=365)
    return days[len(days) * 2 // 3 - 1]


def describe_samples(samples: GuanzhongSamples, layer_names: Collection[str]) -> Findings:
    """Compute descriptive statistics (Figure 5), and count the values that the screening removed.

    Parameters
    ----------
    samples : GuanzhongSamples
        The data set.
    layer_names : collection of str
        The study's static layers.

    Returns
    -------
    Findings
        The tables `statistics`, `seasonal_statistics` and `screening`, and a note of the missing inputs.
    """
    labels = samples.labels
    table = samples.inputs.assign(pm25=labels["observed"])
    seasonal_columns = ["pm25", samples.aod_column] if samples.aod_column else ["pm25"]
    seasonal_statistics = table[seasonal_columns].groupby(labels["season"]).agg(["mean", "std"])
    seasonal_statistics.columns = [f"{name}_{statistic}" for name, statistic in seasonal_statistics.columns]
    screening = [
        (name, limit, int((samples.raw_inputs[name] > limit).sum()))
        for name, limit in find_upper_limits(samples.raw_inputs).items()
    ]
    tables = {
        "statistics": table.agg(["count", "min", "max", "mean", "std"]).T.reset_index(names="variable"),
        "seasonal_statistics": seasonal_statistics.reset_index(),
        "screening": pd.DataFrame(screening, columns=["variable", "above", "screened"]),
    }

    missing_inputs = [] if samples.aod_column else ["aod at the monitors"]
    missing_inputs += [name for name in _PAPER_WEATHER if name not in table]
    missing_inputs += [name for name in _PAPER_LAYERS if name not in layer_names]
    missing_inputs += [name for name in _PAPER_POLLUTANTS if name not in samples.pollutants]
    size_note = f"There are {len(table):,} samples at {labels['station'].nunique():,} stations"
    if samples.aod_column:
        size_note += f", {1 - labels['is_clear'].mean():.0%} of them without {samples.aod_column}"
    holdout_dates = labels.loc[labels["is_holdout"], "date"]
    notes = [
        f"Inputs of the paper that are missing from this study: {', '.join(missing_inputs) or 'none'}.",
        f"{size_note}. The holdout period is {holdout_dates.min():%F} to {holdout_dates.max():%F}.",
    ]
    figure = charts.draw_histograms(table, "Distributions of the variables")
    return Findings(tables, {"histograms": figure}, notes)
