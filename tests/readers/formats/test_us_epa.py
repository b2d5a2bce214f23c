"""The US EPA daily download and AQS files."""

import pandas as pd
import pytest

from hazecast import InputError
from hazecast.study.reading import read_files

from support.tables import approximate_values, get_values_at, read_rows, write_file

AQS_HEADER = (
    "State Code,County Code,Site Num,Parameter Code,POC,Latitude,Longitude,Units of Measure,Date Local,"
)
AQS_PM25_FIELDS = "06,037,0002,88101,3,34.1,-117.9,Micrograms/cubic meter (LC),"
AQS_TEMPERATURE_FIELDS = "06,037,0002,62101,3,34.1,-117.9,Degrees Fahrenheit,"


@pytest.mark.parametrize(
    "header",
    [
        "AQS_SITE_ID,POC,{},UNITS,DAILY_AQI_VALUE,DAILY_OBS_COUNT,SITE_LATITUDE,SITE_LONGITUDE",
        "Site ID,POC,{},UNITS,DAILY_AQI_VALUE,Site Name,SITE_LATITUDE,SITE_LONGITUDE",
        "Site ID,POC,{},Units,Daily AQI Value,Method Code,Site Latitude,Site Longitude",
    ],
)
def test_daily_download_averages_instruments_for_each_header_version(tmp_path, header):
    lines = [
        f"01/02/2024,60370002,{poc},{value},ug/m3 LC,50,1,34.1,-117.9\n" for poc, value in [(1, 8), (3, 10)]
    ]
    text = "Date," + header.format("Daily Mean PM2.5 Concentration") + "\n" + "".join(lines)
    assert read_files([write_file(tmp_path, text)]).to_numpy().tolist() == [
        ["060370002", pd.Timestamp("2024-01-02"), 9, 24, 34.1, -117.9]
    ]


def test_aqs_daily_deduplicates_days_and_includes_exceptional_events(tmp_path):
    lines = [
        "2024-01-01,24-HR BLK AVG,None,100,10.8",
        "2024-01-01,1 HOUR,None,100,10.875",
        "2024-01-02,1 HOUR,None,25,99",
        "2024-01-03,24 HOUR,Excluded,100,5",
        "2024-01-03,24 HOUR,Included,100,200",
        "2024-01-03,24 HOUR,Included,100,200",
    ]
    header = AQS_HEADER + "Sample Duration,Event Type,Observation Percent,Arithmetic Mean\n"
    rows = read_rows(write_file(tmp_path, header + "".join(f"{AQS_PM25_FIELDS}{line}\n" for line in lines)))
    assert rows["pm25"].tolist() == [10.875, 200]
    assert set(rows["station"]) == {"060370002"}


def test_aqs_daily_raises_when_deduplication_columns_are_missing(tmp_path):
    text = f"{AQS_HEADER}Sample Duration,Arithmetic Mean\n{AQS_PM25_FIELDS}2024-01-01,1 HOUR,10\n"
    with pytest.raises(InputError, match="no eventtype or observationpercent column"):
        read_rows(write_file(tmp_path, text))


def test_aqs_hourly_uses_gmt_columns(tmp_path):
    time_fields = "2024-07-01,00:00,2024-07-01,08:00"
    text = (
        f"{AQS_HEADER}Time Local,Date GMT,Time GMT,Sample Measurement\n"
        f"{AQS_PM25_FIELDS}{time_fields},7\n"
        f"{AQS_TEMPERATURE_FIELDS}{time_fields},68\n"
    )
    rows = read_rows(write_file(tmp_path, text), "America/Los_Angeles", "us-2024")
    assert get_values_at(rows, "2024-07-01 00:00") == approximate_values(7)
    assert get_values_at(rows, "2024-07-01 00:00", "temperature") == approximate_values(20)
