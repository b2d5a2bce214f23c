"""The paper's data set: one row per station-day, with the weather and AOD of that same day."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazecast.core.errors import InsufficientDataError
from hazecast.forecasting.as_of_data import AsOfData
from hazecast.forecasting.features import Cells
from hazecast.forecasting.methods.tehran import (
    LAG_DAYS,
    SITE_ATTRIBUTES,
    WEATHER_VARIABLES,
    TehranMethod,
    build_lag_name,
    build_target_day_name,
    select_aod_products,
)
from hazecast.forecasting.time_windows import FULL_DAY
from hazecast.forecasting.training import build_features
from hazecast.output import charts
from hazecast.output.findings import Findings

_MIN_ROW_COUNT = 200
_MIN_DAY_COUNT = 60
_MAX_ROW_COUNT = 20_000
"""A larger set of complete rows is sampled, because ranking the inputs takes about 300 fits."""
_MIN_VALID_FRACTION = 0.5
_REQUIRED_INPUTS = [build_lag_name("pm25", lag) for lag in LAG_DAYS]


@dataclass(frozen=True)
class TehranSamples:
    """Tables indexed by station and date, with one row per station-day with PM2.5.

    Attributes
    ----------
    inputs : pandas.DataFrame
        The paper's inputs.
    observed : pandas.Series
        PM2.5 in µg/m³.
    aod_products : list of str
        The coarse and then the fine AOD product, if they leave enough complete rows.
    forecast_inputs : pandas.DataFrame
        The inputs that are available at the end of the previous day.
    """

    inputs: pd.DataFrame
    observed: pd.Series
    aod_products: list[str]
    forecast_inputs: pd.DataFrame

    @classmethod
    def from_data(cls, data: AsOfData) -> Self:
        """Build the samples.

        Parameters
        ----------
        data : AsOfData
            The record as of the end of each day.

        Returns
        -------
        TehranSamples
            Inputs that are missing in at least half of the rows are omitted, except for the PM2.5 lags.

        Raises
        ------
        InsufficientDataError
            If there are fewer than 200 complete rows, or they cover fewer than 60 days.
        """
        hindsight = data.with_weather([1], hindsight=True)
        outcomes = data.get_outcome(1)
        cells = np.nonzero(~np.isnan(outcomes))
        inputs = _build_same_day_inputs(hindsight, cells)
        is_mostly_valid = inputs.notna().mean() > _MIN_VALID_FRACTION
        inputs = inputs.loc[:, is_mostly_valid | inputs.columns.isin(_REQUIRED_INPUTS)]
        complete_rows = inputs.dropna()
        if not _has_sufficient_rows(complete_rows):
            raise InsufficientDataError(
                f"the Tehran experiment requires at least {_MIN_ROW_COUNT} complete station-days (with PM2.5 "
                f"on the two previous days) on at least {_MIN_DAY_COUNT} days; got {len(complete_rows):,} on "
                f"{len(complete_rows.index.unique('date')):,} days"
            )
        aod_products = []
        for product in select_aod_products(hindsight.variables):
            with_product = inputs.assign(**{product: hindsight.get_future_aod(1)[product][cells]})
            if _has_sufficient_rows(with_product.dropna()):
                inputs = with_product
                aod_products.append(product)
        observed = pd.Series(outcomes[cells], inputs.index, float, "pm25")
        return cls(inputs, observed, aod_products, build_features(TehranMethod("xgboost"), data, 1, cells))

    @property
    def aod_variants(self) -> dict[str, int]:
        """The number of AOD products in each labelled variant, from all to none."""
        counts = range(len(self.aod_products), -1, -1)
        return {" and ".join(self.aod_products[:count]) or "no AOD": count for count in counts}

    @property
    def main_inputs(self) -> pd.DataFrame:
        """The complete rows of the paper's main variant, which uses only the coarse AOD."""
        return self.select_inputs(1, 1)

    def select_inputs(self, product_count: int, required_count: int) -> pd.DataFrame:
        """Select the complete rows of one AOD variant.

        Parameters
        ----------
        product_count : int
            The number of leading `aod_products` to include as inputs.
        required_count : int
            The number of leading `aod_products` that a row must have; at least `product_count`.

        Returns
        -------
        pandas.DataFrame
            At most 20,000 rows of `inputs`.
        """
        inputs = self.inputs.drop(columns=self.aod_products[required_count:]).dropna()
        if len(inputs) > _MAX_ROW_COUNT:
            inputs = inputs.sample(_MAX_ROW_COUNT, random_state=0)
        return inputs.drop(columns=self.aod_products[product_count:required_count])


def _build_same_day_inputs(hindsight: AsOfData, cells: Cells) -> pd.DataFrame:
    """Return the inputs other than AOD, with gaps in the weather interpolated in time as in the paper."""
    inputs = build_features(TehranMethod("xgboost"), hindsight, 1, cells)
    inputs = inputs.rename(columns={build_target_day_name(name): name for name in hindsight.variables})
    for variable, windows in hindsight.ahead(1).items():
        if variable not in WEATHER_VARIABLES:
            continue
        interpolated = pd.DataFrame(windows[FULL_DAY]).interpolate(limit_area="inside")
        inputs[variable] = interpolated.to_numpy()[cells]
        if variable == "precipitation":
            for lag in LAG_DAYS:
                inputs[build_lag_name(variable, lag)] = interpolated.shift(lag).to_numpy()[cells]
    return inputs.drop(columns=select_aod_products(hindsight.variables)[:1])


def _has_sufficient_rows(inputs: pd.DataFrame) -> bool:
    return len(inputs) >= _MIN_ROW_COUNT and len(inputs.index.unique("date")) >= _MIN_DAY_COUNT


def describe_samples(samples: TehranSamples) -> Findings:
    """Return Tables S1 and S2 and Figures S1 and 9 for `samples`, with a note of the missing inputs."""
    table = pd.concat([samples.observed, samples.inputs], axis=1).astype(float)
    spearman = table.corr("spearman")
    tables = {
        "statistics": table.describe().T.assign(missing=table.isna().mean()).reset_index(names="variable"),
        "stations": samples.observed.groupby("station").describe().reset_index(),
        "spearman": spearman.reset_index(names="variable"),
    }
    figures = {
        "histograms": charts.draw_histograms(table, "Distributions of the variables"),
        "spearman": charts.draw_correlation_matrix(spearman, "Spearman correlation"),
    }

    missing_inputs = [name for name in (*WEATHER_VARIABLES, *SITE_ATTRIBUTES) if name not in table]
    if not samples.aod_products:
        missing_inputs.append("both AOD products")
    elif len(samples.aod_products) == 1:
        missing_inputs.append("a second AOD product")
    row_count = len(samples.main_inputs)
    sampling_remark = " (a random sample)" if row_count == _MAX_ROW_COUNT else ""
    notes = [
        "Inputs of the paper that are missing from this study, or too sparse: "
        f"{', '.join(missing_inputs) or 'none'}.",
        f"Of {len(table):,} station-days with PM2.5, the main run uses {row_count:,} complete "
        f"rows{sampling_remark}. As in the paper, each row has the weather of the same day, so the scores do "
        "not measure forecast skill.",
    ]
    return Findings(tables, figures, notes)
