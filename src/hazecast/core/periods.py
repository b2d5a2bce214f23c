"""The years, seasons and months that a range of days overlaps."""

import pandas as pd

from hazecast.core.seasons import assign_seasons

ALL_DAYS = "all"
"""The label and kind of the period that spans every day."""
FREQUENCIES = {"year": "Y", "season": "Q-NOV", "month": "M"}
"""The pandas frequency of each kind of calendar period."""
_PERIODS_PER_YEAR = {"year": 1, "season": 4, "month": 12}


def list_periods(days: pd.DatetimeIndex, latitude: float) -> pd.DataFrame:
    """List the period `ALL_DAYS`, then each year, season and month that contains one of `days`.

    Parameters
    ----------
    days : pandas.DatetimeIndex
        Distinct days in increasing order.
    latitude : float
        Degrees. Its sign determines the season names. December is in the season of the next January.

    Returns
    -------
    pandas.DataFrame
        Indexed by period label, with the columns `kind`, `first`, `last`, `days` and `complete`. The
        columns `previous` and `year_before` hold the label of a period to compare with, and are missing
        unless both periods are complete.

    Examples
    --------
    >>> periods = list_periods(pd.date_range("2023-12-01", "2024-03-10"), 40)
    >>> periods.query("kind == 'season'")[["days", "complete"]].T.to_dict()
    {'2023-24 winter': {'days': 91, 'complete': True}, '2024 spring': {'days': 10, 'complete': False}}
    """
    rows = {
        ALL_DAYS: {"kind": ALL_DAYS, "first": days[0], "last": days[-1], "days": len(days), "complete": True}
    }
    for kind, frequency in FREQUENCIES.items():
        spans = days.to_series().groupby(days.to_period(frequency)).agg(["min", "max", "size"])
        complete_periods = {period for period, size in spans["size"].items() if size == _count_days(period)}
        for period, first_day, last_day, day_count in spans.itertuples():
            is_complete = period in complete_periods
            row = {
                "kind": kind,
                "first": first_day,
                "last": last_day,
                "days": day_count,
                "complete": is_complete,
            }
            for column, lag in (("previous", 1), ("year_before", _PERIODS_PER_YEAR[kind])):
                if is_complete and period - lag in complete_periods:
                    row[column] = _format_label(kind, period - lag, latitude)
            rows[_format_label(kind, period, latitude)] = row
    columns = [*rows[ALL_DAYS], "previous", "year_before"]
    return pd.DataFrame(rows.values(), pd.Index(rows, name="period"), columns)


def _count_days(period: pd.Period) -> int:
    return (period.end_time - period.start_time).days + 1


def _format_label(kind: str, period: pd.Period, latitude: float) -> str:
    if kind != "season":
        return str(period)
    start = period.start_time
    end = period.end_time
    years = f"{start:%Y}-{end:%y}" if end.year > start.year else f"{start:%Y}"
    return f"{years} {assign_seasons([start], latitude)[0]}"
