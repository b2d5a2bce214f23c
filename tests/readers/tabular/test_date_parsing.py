"""Date and time formats, and the errors for invalid ones."""

import pandas as pd
import pytest

from hazecast import InputError
from hazecast.readers.tabular.timestamps import parse_dates

from support.tables import format_start_times, read_rows, write_file


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-21", "2021/3/21", "20210321", "21.03.2021", "3/21/2021", "21/03/21", "21 Mar 2021",
        "March 21, 2021", "21-Mar-21", "2021年3月21日", "2021-03-21T13:00:00Z", "1400/01/01", "۱۴۰۰/۰۱/۰۱",
        "14000101", "1616328000", "44276", "２０２１-０３-２１",
    ],
)  # fmt: skip
def test_parse_dates_accepts_common_formats(text):
    assert parse_dates(pd.Series([text])).item() == pd.Timestamp("2021-03-21")


def test_parse_dates_accepts_solar_hijri_days_invalid_in_gregorian_calendar():
    dates = parse_dates(pd.Series(["1403/12/30", "1400/02/31"]), "%Y/%m/%d")
    assert dates.astype("str").tolist() == ["2025-03-20", "2021-05-21"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", "2024-01-31 13:00"),
        ("time", "2024-01-31T13:00:00.000"),
        ("time", "31/01/2024 1:00 PM"),
        ("time", "2024013113"),
        ("time", "2024-01-31T05:00Z"),
        ("time", "2024-01-31 10:30:00+05:30"),
        ("Time (UTC)", "2024-01-31 05:00"),
        ("datetime_utc", "2024-01-31 05:00"),
        ("time", "45322.54166667"),
        ("Start Date,Start Time", "2024-01-31,13:00"),
        ("date,hour", "2024-01-31,13"),
        ("date,time", "2024-01-31 00:00:00,13:00:00"),
        ("date,time", "2024-01-31,1300"),
        ("time,hour", "2024-01-31 13:00,13"),
        ("year,month,day,hour", "2024,1,31,13"),
        ("from,to", "2024-01-31 13:00,2024-01-31 14:00"),
    ],
)
def test_reader_accepts_common_hourly_timestamp_formats(tmp_path, header, cells):
    rows = read_rows(write_file(tmp_path, f"{header},pm25\n{cells},5\n"), "Asia/Shanghai")
    assert format_start_times(rows) == ["2024-01-31 13:00"]
    assert rows["span"].item() == 1


def test_reader_requires_date_format_when_day_order_is_ambiguous(tmp_path):
    path = write_file(tmp_path, "date,pm25\n01/01/2024,5\n01/02/2024,6\n")
    with pytest.raises(InputError, match=r"line 3: '01/02/2024' could be day first.*date_format"):
        read_rows(path)
    assert format_start_times(read_rows(path, date_format="%d/%m/%Y"))[1] == "2024-02-01 00:00"
    assert format_start_times(read_rows(path, date_format="%m/%d/%Y"))[1] == "2024-01-02 00:00"


def test_reader_parses_time_of_day_from_date_format(tmp_path):
    path = write_file(tmp_path, "time,pm25\n01.02.2024 13h30,5\n")
    assert format_start_times(read_rows(path, date_format="%d.%m.%Y %Hh%M")) == ["2024-02-01 13:30"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("2024-02-30", "is not a date"),
        ("soon", "is not a date"),
        ("2024-01-02 25:00", "is not a time of day"),
        ("2924-01-01", "is outside the years"),
        ("", "has no date"),
    ],
)
def test_reader_reports_line_number_of_invalid_date(tmp_path, cell, message):
    with pytest.raises(InputError, match=f"site.csv.*line 3.*{message}"):
        read_rows(write_file(tmp_path, f"date,pm25\n2024-01-01,5\n{cell},6\n"))
