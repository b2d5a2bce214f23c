"""The forecast methods of the Tehran and Mashhad papers."""

import pickle

import numpy as np
import pandas as pd
import pytest

from hazecast import Forecaster, Study
from hazecast.forecasting.methods.mashhad import build_screening_table

from support.synthetic_town import (
    aggregate_daily,
    build_study_with_driver,
    compute_forecast_rmse,
    simulate_readings,
)


@pytest.mark.parametrize("method", ["tehran-forest", "tehran-xgboost", "tehran-network", "mashhad"])
def test_method_learns_causal_input_and_is_picklable(method):
    study = build_study_with_driver("wind_speed", days=150)
    forecaster = Forecaster(method, days=1).fit(study, include_alerts=False)
    forecasts = forecaster.replay("2023-05-01", days=1)
    assert compute_forecast_rmse(study, forecasts) < 6  # the standard deviation of PM2.5 is 10
    unpickled = pickle.loads(pickle.dumps(forecaster))
    pd.testing.assert_frame_equal(unpickled.replay("2023-05-01", days=1), forecasts)


@pytest.mark.parametrize("method", ["tehran-xgboost", "mashhad"])
def test_method_forecasts_station_sampled_every_third_day(method):
    readings = aggregate_daily(simulate_readings(200, stations=1)).drop(columns=["wind_speed", "temperature"])
    forecasts = Forecaster(method, days=1).fit(Study(readings[::3])).forecast(1)
    assert 5 < forecasts["pm25"].item() < 100


def test_tehran_method_uses_same_day_aod_only_with_known_weather():
    study = build_study_with_driver("aod", days=150, delay=0)
    forecaster = Forecaster("tehran-xgboost", days=1).fit(study, include_alerts=False)
    assert compute_forecast_rmse(study, forecaster.replay("2023-05-01", days=1, known_weather=True)) < 4
    assert compute_forecast_rmse(study, forecaster.replay("2023-05-01", days=1)) > 8


def test_mashhad_method_forecasts_station_added_after_fit():
    readings = aggregate_daily(simulate_readings(80))
    forecaster = Forecaster("mashhad", days=1).fit(Study(readings[readings["station"] != "S2"]))
    forecasts = forecaster.forecast(1, study=Study(readings))
    assert forecasts["pm25"].between(5, 100).tolist() == [True] * 3


def test_build_screening_table_excludes_uncorrelated_and_collinear_inputs():
    outcome, humidity, noise, pm25 = np.random.default_rng(0).standard_normal((4, 2000))
    inputs = pd.DataFrame(
        {
            "pm25": pm25,
            "temperature_max": outcome + 0.5 * noise,
            "temperature": outcome,
            "humidity": humidity,
        },
        pd.Index(["A"] * 2000, name="station"),
    )
    table = build_screening_table(inputs, outcome).set_index("input")
    assert table["why"].to_dict() == {
        "pm25": "",
        "temperature": "",
        "temperature_max": "repeats temperature",
        "humidity": "too weak",
    }
    assert table["r"]["temperature_max"] == pytest.approx(
        np.corrcoef(outcome, inputs["temperature_max"])[0, 1]
    )
