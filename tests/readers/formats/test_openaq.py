"""OpenAQ exports."""

import pandas as pd
import pytest

from hazecast.study.reading import read_files

from support.tables import get_values_at, read_rows, write_file


@pytest.mark.parametrize(
    "template",
    [
        "location_id,location_name,parameter,value,unit,datetimeUtc,datetimeLocal\n7,A,pm25,9,µg/m³,{utc},{local}",
        "location_id,sensors_id,location,datetime,lat,lon,parameter,units,value\n7,1,A,{local},1,2,pm25,µg/m³,9",
        "location_id,sensor_id,location,datetime,lat,lon,parameter,unit,value\n7,1,A,{local},1,2,pm25,μg/m³,9",
        "location,city,utc,local,parameter,value,unit\n7,A,{utc},{local},pm25,9,µg/m³",
    ],
)
def test_openaq_timestamps_mark_period_end(tmp_path, template):
    text = template.format(utc="2024-01-01T19:00:00Z", local="2024-01-02T00:00:00+05:00") + "\n"
    rows = read_rows(write_file(tmp_path, text), "Asia/Karachi")
    assert get_values_at(rows, "2024-01-01 23:00", station_prefix="7") == [9]


def test_openaq_file_without_pm25_is_skipped_when_others_have_it(tmp_path):
    header = "location_id,sensors_id,location,datetime,parameter,units,value\n"
    times = pd.date_range("2024-01-01 01:00", periods=24, freq="h", tz="UTC")
    paths = []
    for parameter in ("pm25", "pm10"):
        lines = "".join(f"7,1,A,{time},{parameter},µg/m³,{time.hour}\n" for time in times)
        paths.append(write_file(tmp_path, header + lines, f"{parameter}.csv"))
    assert read_files(paths)["pm25"].tolist() == [11.5]
