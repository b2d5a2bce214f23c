"""Parsing of date arguments. Only ISO 8601 is accepted, because a date such as 01/02/2024 is ambiguous."""

from datetime import date
from logging import getLogger

import pandas as pd

from hazecast.core.errors import InputError

log = getLogger(__name__)
DateLike = str | date
HOUR = pd.Timedelta(hours=1)
DAY = pd.Timedelta(days=1)


def parse_timestamp(value: DateLike) -> pd.Timestamp:
    """Parse a date or time.

    Parameters
    ----------
    value : str or date
        An ISO 8601 string or a date object. An integer is read as its digits, such as a year.

    Returns
    -------
    pandas.Timestamp
        With a time zone only if `value` has one.

    Raises
    ------
    InputError
        If `value` is not a valid date.
    """
    timestamp = pd.to_datetime(
        str(value) if isinstance(value, int) else value, format="ISO8601", errors="coerce"
    )
    if pd.isna(timestamp):
        raise InputError(
            f"{value!r} is not a date; expected ISO 8601, such as 2024-01-31 or 2024-01-31T16:00"
        )
    return timestamp


def parse_first_day(value: DateLike) -> pd.Timestamp:
    """Parse the start of a period.

    Parameters
    ----------
    value : str or date
        A day, month or year.

    Returns
    -------
    pandas.Timestamp
        Midnight at the start of its first day, without a time zone.
    """
    return parse_timestamp(value).tz_localize(None).normalize().as_unit("s")


def parse_last_day(value: DateLike) -> pd.Timestamp:
    """Parse the inclusive end of a period.

    Parameters
    ----------
    value : str or date
        A day, month or year.

    Returns
    -------
    pandas.Timestamp
        Midnight at the start of its last day, without a time zone.

    Examples
    --------
    >>> f"{parse_last_day('2024-02'):%F}", f"{parse_last_day('2024'):%F}"
    ('2024-02-29', '2024-12-31')
    """
    first_day = parse_first_day(value)
    text = str(value).strip()
    has_day = len(text) >= len("YYYYMMDD")
    return first_day if has_day else parse_first_day(pd.Period(text).end_time)


def select_days(days: pd.DatetimeIndex, first: DateLike | None, last: DateLike | None) -> slice:
    """Select a period from the days of a record, logging a warning if it extends beyond them.

    Parameters
    ----------
    days : pandas.DatetimeIndex
        The days of the record, in increasing order.
    first, last : str, date or None
        The inclusive ends of the period. They default to those of `days`.

    Returns
    -------
    slice
        Positions in `days`.

    Raises
    ------
    InputError
        If the period is reversed or does not overlap `days`.
    """
    first_day = parse_first_day(first or days[0])
    last_day = parse_last_day(last or days[-1])
    if first and last and first_day > last_day:
        raise InputError(f"the period from {first_day:%F} to {last_day:%F} ends before it begins")
    selection = slice(int(days.searchsorted(first_day)), int(days.searchsorted(last_day, "right")))
    record_range = f"{days[0]:%F} to {days[-1]:%F}"
    if selection.start >= selection.stop:
        raise InputError(
            f"the period with first day {first_day:%F} and last day {last_day:%F} lies outside the record, "
            f"{record_range}"
        )
    if first_day < days[0] or last_day > days[-1]:
        log.warning(f"The requested period is clipped to the days within the record, {record_range}.")
    return selection
