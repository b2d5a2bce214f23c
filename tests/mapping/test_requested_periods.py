"""Open-ended periods, periods named by one argument, and the distance limit of estimates."""

import numpy as np
import pandas as pd
import pytest

from hazecast import InputError, Mapper, Study

from support.synthetic_network import KM_PER_DEGREE, build_readings

HOME = {"latitude": 40.0, "longitude": 100.0}


@pytest.fixture(scope="module")
def mapper():
    return Mapper("idw").fit(Study(build_readings("2020-12-01", "2022-01-31"), timezone="UTC"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("2021",), ("2021-01-01", "2021-12-31")),
        ((2021,), ("2021-01-01", "2021-12-31")),
        (("2021-02",), ("2021-02-01", "2021-02-28")),
        (("2021-02-03",), ("2021-02-03", "2021-02-03")),
        (("2021", None), ("2021-01-01", "2022-01-31")),
        ((None, "2021"), ("2020-12-01", "2021-12-31")),
        ((), ("2020-12-01", "2022-01-31")),
    ],
)
def test_map_without_last_ends_with_period_of_first(mapper, arguments, expected):
    assert tuple(mapper.map(*arguments).indexes["time"][[0, -1]].strftime("%F")) == expected


@pytest.mark.parametrize("has_closed_row", [True, False])
@pytest.mark.parametrize(
    "end", ["", " ", "NA", "present", "Current", "ongoing", "9999-12-31", "12/31/9999", "99991231"]
)
def test_open_end_runs_to_end_of_record(mapper, tmp_path, caplog, end, has_closed_row):
    closed_row = "40,100,2021-12-01,2022-01-31\n" if has_closed_row else ""
    path = tmp_path / "history.csv"
    path.write_text(f"lat,lon,move_in,move_out\n{closed_row}40,100,2021-12-01,{end}\n")
    estimates = mapper.estimate(path)
    expected = mapper.estimate(pd.DataFrame([HOME | {"from": "2021-12-01", "to": "2022-01-31"}]))
    assert (estimates["days"] == 62).all()
    np.testing.assert_allclose(estimates["pm25"], expected["pm25"].item(), rtol=1e-6)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(
    "end", [pd.NaT, None, np.nan, pd.NA, np.datetime64("9999-12-31", "s"), pd.Timestamp("9999-12-31").date()]
)
def test_open_end_in_dataframe_expands_to_daily_rows(mapper, end):
    points = pd.DataFrame(HOME | {"from": pd.to_datetime(["2022-01-29", "2022-01-31"]), "to": [end, end]})
    estimates = mapper.estimate(points, daily=True)
    assert estimates["date"].dt.day.tolist() == [29, 30, 31, 31]
    assert estimates["pm25"].notna().all()


def test_missing_start_and_start_after_record_are_empty_and_counted(mapper, caplog):
    periods = {"from": [None, "NA", "2023-01-01"], "to": ["2021-05-01", "present", None]}
    assert mapper.estimate(pd.DataFrame(HOME | periods))["days"].tolist() == [0, 0, 0]
    assert "2 rows lack a date, a start date" in caplog.text
    assert "1 rows are left empty" in caplog.text


def test_estimate_raises_when_start_is_open_end_marker(mapper):
    with pytest.raises(InputError, match="'present' is not a date"):
        mapper.estimate(pd.DataFrame([HOME | {"from": "present", "to": "2021-05-01"}]))


def build_points_north(*distances_km):
    latitude = 40.05 + np.array(distances_km) / KM_PER_DEGREE
    return pd.DataFrame({"latitude": latitude, "longitude": 100.02, "date": "2021-05-01"})


def test_distant_address_outside_region_is_empty_and_counted(mapper, caplog):
    estimates = mapper.estimate(build_points_north(0, 90, 150, 300, 900))
    assert estimates["days"].tolist() == [1, 1, 0, 0, 0]
    assert estimates[["pm25", "lower", "upper"]].notna().any(axis=1).tolist() == [True] * 2 + [False] * 3
    assert "3 rows are outside the region and over 100 km" in caplog.text
    assert mapper.estimate(build_points_north(900))["pm25"].isna().all()


def test_distant_address_inside_region_is_estimated():
    region = {"bounds": [99, 41, 101, 43], "resolution_km": 10}
    mapper = Mapper("idw").fit(Study(build_readings(last="2021-05-31"), timezone="UTC", region=region))
    estimates = mapper.estimate(build_points_north(300, 400))
    assert estimates["pm25"].notna().tolist() == [True, False]
    assert estimates["extrapolated"].all()


def test_sparse_network_has_larger_distance_limit():
    readings = build_readings(last="2021-05-31")
    readings["latitude"] = 40.05 + 30 * (readings["latitude"] - 40.05)
    readings["longitude"] = 100.02 + 30 * (readings["longitude"] - 100.02)
    mapper = Mapper("idw").fit(Study(readings, timezone="UTC", region={"resolution_km": 10}))
    assert mapper.estimate(build_points_north(150, 250))["pm25"].notna().tolist() == [True, False]
