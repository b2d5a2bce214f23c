import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hazecast import Forecaster, Study
from hazecast.demo.synthetic_region import SyntheticRegion
from hazecast.forecasting.replay import replay_forecasts
from hazecast.publish.fan import fan_chart

from support.synthetic_town import (
    DAY,
    HOUR,
    START,
    aggregate_daily,
    compute_forecast_rmse,
    compute_relative_width,
    join_observations,
    simulate_readings,
)

REPLAY_START = START + 250 * DAY


@pytest.fixture(scope="module")
def study():
    return Study(simulate_readings(400), threshold=40)


@pytest.fixture(scope="module")
def replay(study):
    return replay_forecasts(study, REPLAY_START, days=1)


def test_replay_has_lower_rmse_than_persistence_with_calibrated_intervals_and_probabilities(study, replay):
    baseline = replay_forecasts(study, REPLAY_START, method="persistence", days=1)
    assert compute_forecast_rmse(study, replay) < 0.85 * compute_forecast_rmse(study, baseline)
    rows = join_observations(study, replay)
    observed_event = rows["measured"] > 40
    assert 0.84 < rows["measured"].between(rows["lower"], rows["upper"]).mean() < 0.96
    assert ((rows["p_exceed"] - observed_event) ** 2).mean() < 0.7 * observed_event.var()
    assert rows.loc[rows["alert"], "p_exceed"].min() > rows.loc[~rows["alert"], "p_exceed"].max()


def test_known_weather_lowers_rmse_and_is_marked_as_upper_bound(study, replay):
    upper_bound = replay_forecasts(study, REPLAY_START, days=1, known_weather=True)
    assert compute_forecast_rmse(study, upper_bound) < 0.8 * compute_forecast_rmse(study, replay)
    assert upper_bound["note"].str.contains("Upper bound").all()
    assert set(upper_bound["weather"]) == {"observed"}
    assert set(replay["note"]) == {""}
    assert set(replay["weather"]) == {"none"}
    assert "Upper bound" in fan_chart(study, upper_bound).get_suptitle()


@pytest.mark.parametrize("issue_hour", [9, 24])
def test_replay_ignores_data_after_issue_time(issue_hour):
    readings = simulate_readings(100)
    change_time = START + 78 * DAY + issue_hour * HOUR
    modified_readings = readings.copy()
    modified_readings.loc[readings["time"] >= change_time, ["pm25", "wind_speed", "temperature"]] *= 0.6
    original = replay_forecasts(Study(readings, issue_hour=issue_hour), START + 80 * DAY, days=2)
    modified = replay_forecasts(Study(modified_readings, issue_hour=issue_hour), START + 80 * DAY, days=2)
    earlier_mask = original["issued"] <= change_time
    assert earlier_mask.sum() == 3
    assert len(original) == 3 * 20 * (3 if issue_hour == 9 else 2)
    pd.testing.assert_frame_equal(original[earlier_mask], modified[earlier_mask])
    assert not np.allclose(original.loc[~earlier_mask, "pm25"], modified.loc[~earlier_mask, "pm25"])


def test_interval_narrows_only_when_archived_weather_forecasts_are_accurate(replay, tmp_path):
    readings = simulate_readings(400)
    widths = {}
    for quality, weather in {"exact": readings, "independent": simulate_readings(400, seed=9)}.items():
        path = tmp_path / f"{quality}.csv"
        weather.drop(columns="pm25").to_csv(path, index=False)
        study = Study(readings, threshold=40, weather_forecasts={"files": str(path)})
        table = join_observations(study, replay_forecasts(study, REPLAY_START, days=1))
        assert set(table["weather"]) == {"forecast"}
        assert set(table["note"]) == {""}
        assert table["measured"].between(table["lower"], table["upper"]).mean() > 0.8
        widths[quality] = compute_relative_width(table)
    assert widths["exact"] < 0.8 * compute_relative_width(replay) < widths["independent"]


@pytest.mark.parametrize("weather_format", ["stations", "raster"])
def test_replay_of_daily_readings_uses_external_weather(weather_format):
    daily = aggregate_daily(simulate_readings(200))
    wind = daily.query("station == 'S0'")[["time", "wind_speed"]]
    weather = wind.assign(station="airport", latitude=35.6, longitude=51.3)
    if weather_format == "raster":
        grid = {"latitude": [35.0, 36.0, 37.0], "longitude": [50.0, 51.0, 52.0]}
        weather = xr.Dataset.from_dataframe(wind.set_index("time")).expand_dims(grid, [1, 2])
    study = Study(daily.drop(columns=["wind_speed", "temperature"]), weather=weather)
    without_weather = replay_forecasts(study, START + 150 * DAY, days=1)
    with_weather = replay_forecasts(study, START + 150 * DAY, days=1, known_weather=True)
    assert compute_forecast_rmse(study, with_weather) < 0.8 * compute_forecast_rmse(study, without_weather)


def test_replay_covers_new_stations_and_widens_intervals_in_outages():
    readings = simulate_readings(400, 4)
    outage_mask = readings["time"].between(REPLAY_START + 20 * DAY, REPLAY_START + 30 * DAY)
    unopened_mask = (readings["station"] == "S3") & (readings["time"] < REPLAY_START + 50 * DAY)
    study = Study(readings[~outage_mask & ~unopened_mask], threshold=40)
    table = replay_forecasts(study, REPLAY_START, days=1)
    assert len(table) == 4 * 150
    assert table[["pm25", "lower", "upper", "p_exceed"]].notna().all(axis=None)
    outage_width = compute_relative_width(table[table["silent_days"] > 2])
    assert outage_width > 1.2 * compute_relative_width(table[table["silent_days"] == 0])
    new_station = table.query("station == 'S3' and silent_days == 0")
    observed_std = join_observations(study, new_station)["measured"].std()
    assert compute_forecast_rmse(study, new_station) < 0.75 * observed_std


def test_replay_has_lower_rmse_than_persistence_in_delhi_smog_season(shared_data):
    study = Study.open(shared_data / "delhi")
    table = replay_forecasts(study, "2025-10-01", days=1)
    baseline = replay_forecasts(study, "2025-10-01", method="persistence", days=1)
    assert compute_forecast_rmse(study, table) < compute_forecast_rmse(study, baseline)
    assert table["pm25"].between(5, 700).all()


def test_replay_accepts_month_as_period():
    forecaster = Forecaster("Persistence").fit(SyntheticRegion(side=30, days=130, monitors=3).build_study())
    dates = forecaster.replay("2024-04", "2024-04", days=1)["date"]
    assert (f"{dates.min():%F}", f"{dates.max():%F}") == ("2024-04-01", "2024-04-30")
