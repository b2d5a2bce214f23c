"""Column names and units, verbatim cells and station lists."""

import logging

import pandas as pd
import pytest

from hazecast import InputError, Study
from hazecast.core.config import SourceSettings
from hazecast.readers.tabular.tables import load_cells, read_stations

from support.tables import SAMPLE_TABLE, read_rows, write_file


def test_reader_converts_units_and_compass_points_and_drops_row_counter(tmp_path):
    text = (
        "No,date,FINE,Temp [°F],wd,WS,traffic,note\n"
        "1,2024-01-01,0.02,50,NNW,36,1,ok\n"
        "2,2024-01-02,0.02,50,E,36,4,ok\n"
        "3,2024-01-03,0.02,50,calm,36,9,ok\n"
    )
    rows = read_rows(
        write_file(tmp_path, text), columns={"pm25": "FINE"}, units={"pm25": "mg/m3", "wind_speed": "km/h"}
    )
    assert rows.iloc[0, :5].to_dict() == {
        "pm25": 20,
        "temperature": 10,
        "wind_direction": 337.5,
        "wind_speed": 10,
        "traffic": 1,
    }
    assert set(rows.columns[5:]) == {"station", "time", "span"}
    assert rows["station"][0] == "site"


def test_reader_retains_nitric_oxide_column_when_not_a_row_counter(tmp_path):
    path = write_file(tmp_path, "date,NO,pm25\n2024-01-01,4,5\n2024-01-02,9,5\n2024-01-03,2,5\n")
    assert "no" in read_rows(path)


def test_reader_logs_text_cell_when_column_has_no_canonical_unit(tmp_path, caplog):
    caplog.set_level(logging.INFO, "hazecast")
    path = write_file(tmp_path, "date,traffic,pm25\n2024-01-01,4,5\n2024-01-02,shut,5\n2024-01-03,9,5\n")
    assert read_rows(path)["traffic"].isna().tolist() == [False, True, False]
    assert "column traffic is read as missing (line 3: 'shut' is not a number" in caplog.text


def test_load_cells_returns_verbatim_text(tmp_path):
    cells = load_cells(write_file(tmp_path, "zip,lat,lon,note\n01234,40.10,116,NA\n"), SourceSettings())
    assert cells.loc[2].tolist() == ["01234", "40.10", "116", "NA"]


def test_study_matches_stations_when_leading_zeros_or_case_differ():
    station_list = pd.DataFrame(
        {"id": [7, "na", "Zürich Süd"], "lat": [1, 2, 3], "lon": 4, "elevation (ft)": 1000}
    )
    stations = Study(SAMPLE_TABLE, station_list).stations
    assert stations["latitude"].to_dict() == {"007": 1, "NA": 2, "Zürich Süd": 3}
    assert stations["elevation"].iloc[0] == pytest.approx(304.8)


def test_study_raises_when_stations_lack_coordinates():
    with pytest.raises(InputError, match="no coordinates for 'NA', 'Zürich Süd'"):
        _ = Study(SAMPLE_TABLE, pd.DataFrame({"station": ["007"], "lat": 1, "lon": 2})).stations


def test_read_stations_raises_when_station_has_two_locations(tmp_path):
    with pytest.raises(InputError, match="line 3: 'A' is listed twice"):
        read_stations(write_file(tmp_path, "station,lat,lon\nA,1,2\nA,1,3\n"), SourceSettings())


def test_weather_station_retains_coordinates_when_monitor_has_same_id():
    stations = pd.DataFrame({"station": SAMPLE_TABLE["station"].unique(), "lat": 1, "lon": 2})
    weather = pd.DataFrame({"station": ["007"], "date": "2024-01-13", "temp": 3, "lat": 5, "lon": 6})
    study = Study(SAMPLE_TABLE, stations, weather=weather)
    assert study.networks["weather"].stations["latitude"].item() == 5
