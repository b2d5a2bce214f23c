"""Open-Meteo responses."""

import json

import pandas as pd
import pytest

from support.tables import format_start_times, read_rows, write_file


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_open_meteo_applies_utc_offset_and_shifts_precipitation(tmp_path, suffix):
    location = {
        "latitude": 1.5,
        "longitude": 2.5,
        "elevation": 9,
        "utc_offset_seconds": 3600,
        "timezone": "Africa/Lagos",
    }
    hourly = {
        "time": ["2024-01-01T01:00", "2024-01-01T02:00"],
        "wind_speed_10m": [36, 0],
        "precipitation": [1, 2],
    }
    units = {"time": "iso8601", "wind_speed_10m": "km/h", "precipitation": "mm"}
    if suffix == "json":
        text = json.dumps([location | {"hourly": hourly, "hourly_units": units}])
    else:
        table = pd.DataFrame(hourly).set_axis(["time", "wind_speed_10m (km/h)", "precipitation (mm)"], axis=1)
        text = pd.DataFrame([location]).to_csv(index=False) + "\n" + table.to_csv(index=False)
    rows = read_rows(write_file(tmp_path, text, f"meteo.{suffix}"))
    assert format_start_times(rows)[0] == "2024-01-01 00:00"
    assert rows.loc[0, ["wind_speed", "precipitation", "latitude"]].tolist() == [10, 2, 1.5]
