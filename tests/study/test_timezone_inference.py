"""A study without `timezone` takes it from the timestamps' offsets, else from the coordinates."""

import tomllib
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from hazecast import Study
from hazecast.study import table_parsing
from hazecast.study.draft import draft_study
from hazecast.study.extent import request_for
from hazecast.study.reading import read_files

BEIJING = (39.9, 116.4)
NEW_YORK = (40.7, -74.0)
TEHRAN = (35.7, 51.4)
URUMQI = (43.8, 87.6)


def build_readings(location, start, zone=None, timestamp_zone=None):
    """Return three days of hourly rows whose daily means in `zone` are 20, 30 and 40."""
    time = pd.date_range(start, periods=72, freq="h", tz=zone)
    pm25 = np.repeat([20, 30, 40], 24) + np.tile([-1, 0, 1], 24)
    if timestamp_zone:
        time = time.tz_convert(timestamp_zone)
    timestamps = [timestamp.isoformat() for timestamp in time]
    latitude, longitude = location
    return pd.DataFrame({"station": "A", "time": timestamps, "pm25": pm25}).assign(
        latitude=latitude, longitude=longitude
    )


@pytest.mark.parametrize(
    ("table", "standard", "expected"),
    [
        (build_readings(BEIJING, "2024-01-01", "Asia/Shanghai"), "who-2021", "Asia/Shanghai"),
        (build_readings(BEIJING, "2024-01-01", "Asia/Shanghai", "UTC"), "who-2021", "Asia/Shanghai"),
        (build_readings(URUMQI, "2024-01-01", "Asia/Shanghai"), "who-2021", "Asia/Shanghai"),
        (build_readings(BEIJING, "2024-01-01"), "who-2021", "Asia/Shanghai"),
        (build_readings(NEW_YORK, "2024-07-01", "America/New_York"), "who-2021", "America/New_York"),
        (build_readings(NEW_YORK, "2024-07-01"), "who-2021", "America/New_York"),
        (build_readings(NEW_YORK, "2024-07-01", "Etc/GMT+5"), "who-2021", "Etc/GMT+5"),
        # Naive timestamps get a fixed offset where daylight saving time would move them to another day.
        (build_readings(NEW_YORK, "2024-07-01"), "us-2024", "Etc/GMT+5"),
        (build_readings(NEW_YORK, "2024-03-09"), "who-2021", "Etc/GMT+5"),
        (build_readings(TEHRAN, "2016-03-20"), "who-2021", "UTC+03:30"),
    ],
)
def test_every_entry_point_infers_the_same_zone(tmp_path, caplog, table, standard, expected):
    path = tmp_path / "m.csv"
    table.to_csv(path, index=False)
    (tmp_path / "hazecast.toml").write_text(f'standard = "{standard}"\nmonitors.files = "m.csv"')
    with caplog.at_level("INFO"):
        for study in (Study(table, standard=standard), Study.open(tmp_path)):
            assert study.settings.timezone == expected
            assert study.daily["pm25"].tolist() == [20, 30, 40]
            assert request_for(study).zone == study.settings.day_zone
    assert expected in caplog.text
    assert read_files([path], standard=standard)["pm25"].tolist() == [20, 30, 40]
    assert tomllib.loads(draft_study([path], tmp_path, standard=standard))["timezone"] == expected
    assert Study(table, timezone=expected, standard=standard).daily["pm25"].tolist() == [20, 30, 40]


def test_zone_is_inferred_from_stations_table():
    table = build_readings(TEHRAN, "2024-01-01", "Asia/Tehran", "UTC")
    stations = table[["station", "latitude", "longitude"]].head(1)
    assert Study(table[["station", "time", "pm25"]], stations).daily["pm25"].tolist() == [20, 30, 40]


def test_explicit_utc_overrides_inference():
    study = Study(build_readings(BEIJING, "2024-01-01", "UTC", "Asia/Shanghai"), timezone="UTC")
    assert study.daily["pm25"].tolist() == [20, 30, 40]


@pytest.mark.parametrize(("setting", "initial_parse_count"), [("", 1), ('timezone = "UTC"\n', 0)])
def test_monitor_file_is_parsed_once(tmp_path, monkeypatch, setting, initial_parse_count):
    build_readings(BEIJING, "2024-01-01", "Asia/Shanghai").to_csv(tmp_path / "m.csv", index=False)
    (tmp_path / "hazecast.toml").write_text(f'{setting}monitors.files = "m.csv"')
    parse_spy = Mock(wraps=table_parsing.read_readings)
    monkeypatch.setattr(table_parsing, "read_readings", parse_spy)
    study = Study.open(tmp_path)
    assert study.settings.zone
    assert parse_spy.call_count == initial_parse_count
    assert len(study.daily)
    assert parse_spy.call_count == 1


def test_request_without_readings_uses_zone_of_bounds(tmp_path):
    (tmp_path / "hazecast.toml").write_text('monitors.files = "*.csv"\nregion.bounds = [51, 35, 52, 36]')
    study = Study.open(tmp_path)
    assert str(request_for(study, "2024-01-01").zone) == "Asia/Tehran"
    assert str(request_for(None, "2024-01-01", bounds=[51, 35, 52, 36]).zone) == "Asia/Tehran"
    build_readings(TEHRAN, "2024-01-01", "Asia/Tehran", "UTC").to_csv(tmp_path / "m.csv", index=False)
    assert study.daily["pm25"].tolist() == [20, 30, 40]
