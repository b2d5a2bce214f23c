"""Meteorological seasons in either hemisphere."""

import pandas as pd
from numpy.typing import ArrayLike

SEASONS = ("spring", "summer", "autumn", "winter")


def assign_seasons(dates: ArrayLike, latitude: float) -> pd.Categorical:
    """Assign each date to a season of three calendar months.

    Parameters
    ----------
    dates : array_like
    latitude : float
        Degrees. Spring starts in March if it is non-negative, else in September.

    Returns
    -------
    pandas.Categorical
        With the categories `SEASONS`.

    Examples
    --------
    >>> list(assign_seasons(["2024-12-01", "2024-03-01"], 40)), list(assign_seasons(["2024-12-01"], -33))
    (['winter', 'spring'], ['summer'])
    """
    first_spring_month = 3 if latitude >= 0 else 9
    return pd.Categorical.from_codes((pd.DatetimeIndex(dates).month - first_spring_month) % 12 // 3, SEASONS)
