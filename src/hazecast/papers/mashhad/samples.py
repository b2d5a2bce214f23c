"""The paper's data set: each station's complete days, with the inputs that pass the correlation screening."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazecast.core.errors import InsufficientDataError
from hazecast.forecasting.as_of_data import AsOfData
from hazecast.forecasting.methods.mashhad import (
    MEASURED_INPUTS,
    MIN_STATION_DAYS,
    MashhadMethod,
    build_screening_table,
    screen_inputs,
)
from hazecast.forecasting.training import build_features
from hazecast.output import charts
from hazecast.output.findings import Findings

MAX_STATION_COUNT = 12
"""Each station needs about 50 fits, so only the stations with the most complete days are modelled."""


@dataclass(frozen=True)
class MashhadSamples:
    """Tables indexed by station and target date.

    Attributes
    ----------
    candidates : pandas.DataFrame
        All inputs, for each station-day with PM2.5.
    observed : pandas.Series
        PM2.5 in µg/m³, for the rows of `candidates`.
    inputs : pandas.DataFrame
        The inputs that pass the screening, on the complete days of the modelled stations.
    """

    candidates: pd.DataFrame
    observed: pd.Series
    inputs: pd.DataFrame

    @classmethod
    def from_data(cls, data: AsOfData) -> Self:
        """Build the samples for a lead time of one day.

        Parameters
        ----------
        data : AsOfData
            The record as of the end of each day.

        Returns
        -------
        MashhadSamples
            The samples of at most `MAX_STATION_COUNT` stations.

        Raises
        ------
        InsufficientDataError
            If no station has `MIN_STATION_DAYS` complete days.
        """
        outcomes = data.get_outcome(1)
        cells = np.nonzero(~np.isnan(outcomes))
        candidates = build_features(MashhadMethod(), data, 1, cells)
        inputs = screen_inputs(candidates, outcomes[cells]).dropna()
        day_counts = inputs.groupby("station").size()
        stations = day_counts[day_counts >= MIN_STATION_DAYS].nlargest(MAX_STATION_COUNT).index
        if stations.empty:
            raise InsufficientDataError(
                f"the Mashhad experiment requires a station with at least {MIN_STATION_DAYS} complete days "
                f"(PM2.5, and the previous day's PM2.5 and weather); got at most {max(day_counts, default=0)}"
            )
        observed = pd.Series(outcomes[cells], candidates.index, float)
        return cls(candidates, observed, inputs[inputs.index.isin(stations, "station")])

    @property
    def stations(self) -> pd.Index:
        """The modelled stations."""
        return self.inputs.index.unique("station")


def describe_samples(samples: MashhadSamples) -> Findings:
    """Return Table 1, the screening and Figure 2 for `samples`, with a note of the missing inputs."""
    measured = samples.candidates.filter(MEASURED_INPUTS).astype(float)
    screening = build_screening_table(samples.candidates, samples.observed.to_numpy())
    spearman = _compute_mean_spearman(samples, measured)
    tables = {
        "statistics": _compute_statistics(samples, measured),
        "screen": screening,
        "spearman": spearman.reset_index(names="variable"),
    }
    figure = charts.draw_correlation_matrix(spearman, "Spearman correlation, averaged over stations")

    missing_inputs = [name for name in MEASURED_INPUTS if name not in measured]
    retained_inputs = screening.loc[screening["kept"], "input"]
    station_count = len(measured.index.unique("station"))
    station_note = f"Networks were fitted at {len(samples.stations)} of {station_count:,} stations"
    if len(samples.stations) < station_count:
        station_note += f": those with the most complete days, and at least {MIN_STATION_DAYS}"
    notes = [
        f"Inputs of the paper that are missing from this study: {', '.join(missing_inputs) or 'none'}.",
        f"The screening retains {', '.join(retained_inputs)}, in addition to the weekday and month.",
        f"{station_note}.",
    ]
    return Findings(tables, {"correlation": figure}, notes)


def _compute_statistics(samples: MashhadSamples, measured: pd.DataFrame) -> pd.DataFrame:
    station_pm25 = samples.observed.unstack("station")[sorted(samples.stations)].add_prefix("pm25 at ")
    return pd.DataFrame(
        {"variable": name, "range": values.max() - values.min(), "mean": values.mean(), "std": values.std()}
        for name, values in [*station_pm25.items(), *measured.drop(columns="pm25").items()]
    )


def _compute_mean_spearman(samples: MashhadSamples, measured: pd.DataFrame) -> pd.DataFrame:
    """Return the mean of the modelled stations' Spearman correlation matrices."""
    dates = measured.index.get_level_values("date")
    table = measured.assign(weekday=dates.day_of_week, month=dates.month)
    table.insert(0, "next day's pm25", samples.observed)
    matrices = table[table.index.isin(samples.stations, "station")].groupby("station").corr("spearman")
    return matrices.groupby(level=1, sort=False).mean()
