"""A summary table of the covariates at the monitors."""

import pandas as pd

from hazecast.covariates.locations import Locations
from hazecast.covariates.sampler import Sampler


def summarize_covariates(sampler: Sampler, stations: pd.DataFrame, days: pd.DatetimeIndex) -> pd.DataFrame:
    """Summarise each covariate that a map can use, sampled at the monitors.

    Parameters
    ----------
    sampler : Sampler
        The source of the covariates.
    stations : pandas.DataFrame
        The monitors' `longitude` and `latitude`, in degrees.
    days : pandas.DatetimeIndex
        The dates to sample. Static layers are sampled in the year of the last one.

    Returns
    -------
    pandas.DataFrame
        One row per `covariate`: the percentage `covered` by valid samples, `mean`, `min` and `max`.
    """
    locations = Locations.from_degrees(sampler.grid, stations["longitude"], stations["latitude"])
    static = sampler.sample_static_covariates(locations, days[-1].year)
    daily = sampler.sample_daily_covariates(locations, days)
    rows = []
    for name, values in (static | daily).items():
        samples = pd.Series(values.ravel(), dtype=float)
        rows.append((name, 100 * samples.notna().mean(), samples.mean(), samples.min(), samples.max()))
    return pd.DataFrame(rows, columns=["covariate", "covered", "mean", "min", "max"])
