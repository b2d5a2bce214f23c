import numpy as np
import pytest

from hazecast import Study
from hazecast.demo.synthetic_region import SyntheticRegion
from hazecast.forecasting.as_of_data import AsOfData
from hazecast.papers.tehran.samples import TehranSamples

from support.synthetic_town import aggregate_daily, simulate_readings


def build_samples(study):
    return TehranSamples.from_data(AsOfData.from_study(study, study.days, 24))


@pytest.fixture(scope="module")
def readings():
    table = aggregate_daily(simulate_readings(120))
    return table.assign(
        precipitation=table["time"].dt.day_of_year % 7,
        operator=np.where(table["station"] == "S1", "province", "city"),
    )


@pytest.fixture(scope="module")
def inputs(readings):
    """Inputs with no PM2.5 on 20 January, and with weather from station S0 except on 10 February."""
    weather = readings[(readings["station"] == "S0") & (readings["time"] != "2023-02-10")]
    monitors = readings[readings["time"] != "2023-01-20"]
    study = Study(
        monitors.drop(columns=["wind_speed", "temperature", "precipitation"]),
        weather=weather.drop(columns=["pm25", "operator"]),
    )
    return build_samples(study).inputs


def test_lags_count_calendar_days(readings, inputs):
    station_inputs = inputs.loc["S1"]
    pm25 = readings.query("station == 'S1'").set_index("time")["pm25"]
    assert np.isnan(station_inputs["pm25 lag 1"]["2023-01-21"])
    assert station_inputs["pm25 lag 2"]["2023-01-21"] == pytest.approx(pm25["2023-01-19"])
    columns = ["precipitation", "precipitation lag 1", "precipitation lag 2"]
    assert station_inputs.loc["2023-01-05", columns].tolist() == [5, 4, 3]


def test_weather_gaps_are_interpolated_in_time(readings, inputs):
    temperature = readings.query("station == 'S1'").set_index("time")["temperature"]
    expected = temperature[["2023-02-09", "2023-02-11"]].mean()
    assert inputs.loc["S1"]["temperature"]["2023-02-10"] == pytest.approx(expected)


def test_inputs_include_operator_code_and_weather_distance(inputs):
    sites = inputs.groupby("station").first()
    assert sites["operator"].tolist() == [0, 1, 0]
    assert sites["weather_distance"].tolist() == pytest.approx([0, 5.56, 11.12], abs=0.02)


def test_select_inputs_builds_three_variants_from_two_aod_products():
    samples = build_samples(SyntheticRegion(side=40, days=250, monitors=10).build_study())
    assert list(samples.aod_variants) == ["aod_10km and aod_3km", "aod_10km", "no AOD"]
    both_products = samples.select_inputs(2, 2)
    assert len(both_products) < len(samples.select_inputs(1, 1)) < len(samples.select_inputs(0, 0))
    without_aod = samples.select_inputs(0, 2)
    assert without_aod.index.equals(both_products.index)
    assert not without_aod.columns.str.startswith("aod").any()
    assert samples.inputs["elevation"].notna().all()
