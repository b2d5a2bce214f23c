"""Daily aggregation of station readings."""

import numpy as np
import pandas as pd
import pytest

from hazecast import InputError, Study

from support.tables import build_hourly_table, build_varying_values


@pytest.mark.parametrize(("standard", "min_hours"), [("who-2021", 18), ("china-2012", 20), ("india", 16)])
def test_valid_day_requires_minimum_hours_of_standard(standard, min_hours):
    table = build_hourly_table(
        A=build_varying_values(min_hours, 30), B=build_varying_values(min_hours - 1, 30)
    )
    assert Study(table, standard=standard).daily["station"].tolist() == ["A"]


def test_daily_raises_when_no_day_is_valid():
    with pytest.raises(InputError, match="no station has a day with 18 hours"):
        _ = Study(build_hourly_table(A=[1, 2, 3])).daily


def test_station_mean_averages_instrument_means():
    table = pd.concat(
        [
            build_hourly_table(A=build_varying_values(24, 10)).assign(POC=1),
            build_hourly_table(A=build_varying_values(18, 20)).assign(POC=2),
        ]
    )
    assert Study(table).daily[["pm25", "hours"]].to_numpy().tolist() == [[15, 24]]


def test_station_mean_weights_filter_sampler_and_hourly_instrument_equally(tmp_path):
    table = build_hourly_table(A=build_varying_values(24, 10))
    table.to_csv(tmp_path / "hourly.csv")
    table[:1].assign(pm25=20).to_csv(tmp_path / "filter.csv")
    (tmp_path / "hazecast.toml").write_text('monitors.files = "*.csv"')
    assert Study.open(tmp_path).daily["pm25"].tolist() == [15]


def test_hours_counts_clock_hours_when_readings_are_subhourly():
    table = build_hourly_table(A=build_varying_values(4 * 35, 30))
    table["time"] = pd.date_range("2024-01-01 06:00", periods=len(table), freq="15min")
    assert Study(table).monitors.daily["hours"].tolist() == [18, 17]


def test_wind_direction_is_averaged_as_vector():
    table = build_hourly_table(name="wind_direction", A=[350, 10] * 12)
    assert Study(table).daily["wind_direction"].item() == 0


def test_wind_direction_is_weighted_by_speed():
    table = build_hourly_table(name="wind_direction", A=[0, 90] * 12).assign(wind_speed=[1, 3] * 12)
    assert Study(table).daily["wind_direction"].item() == pytest.approx(71.57, abs=0.05)


def test_daily_has_precipitation_sum_and_temperature_extremes():
    day = Study(build_hourly_table(name="temperature", A=np.arange(24)).assign(rain=0.5)).daily.iloc[0]
    expected = {"precipitation": 12, "temperature": 11.5, "temperature_min": 0, "temperature_max": 23}
    assert day[list(expected)].to_dict() == expected


def test_day_is_retained_when_weather_is_missing():
    daily = Study(build_hourly_table(name="temperature", A=[5, 6] + [np.nan] * 22)).daily
    assert len(daily) == 1
    assert daily["temperature"].isna().all()


def test_daily_means_match_pandas_groupby():
    rng = np.random.default_rng(0)
    table = build_hourly_table(**{station: rng.uniform(5, 100, 500) for station in "ABC"})
    table = table.sample(frac=0.8, random_state=0)
    expected = (
        table.groupby(["station", table["time"].dt.date])["pm25"].agg(["mean", "size"]).query("size >= 18")
    )
    np.testing.assert_allclose(Study(table).daily[["pm25", "hours"]], expected, rtol=1e-6)
