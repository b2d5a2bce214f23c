"""Temporary and biased stations change a map only when and where they apply."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from hazecast import Mapper, Study
from hazecast.core import geodesy
from hazecast.mapping.cross_validation import CrossValidator
from hazecast.mapping.methods.base import TrainingData

from support.synthetic_network import KM_PER_DEGREE

FIVE_STATIONS_KM = np.array([[0, 0], [8, 6], [10, -6], [3, 11], [17, 2]])
FIRE_STATIONS_KM = np.array([[-25, 0], [-28, 6], [-22, -8], [-32, -3], [-20, 9], [-35, 8]])


def simulate_readings(day_count, station_count, seed=0):
    rng = np.random.default_rng(seed)
    return 12 * rng.lognormal(0, 0.4, (day_count, 1)) * rng.lognormal(0, 0.1, (day_count, station_count))


def draw_coordinates(station_count):
    return np.r_[[[0, 0]], np.random.default_rng(1).uniform(-15, 15, (station_count - 1, 2))]


def build_dates(day_count):
    return pd.date_range("2021-01-01", periods=day_count)


def build_points(coordinates_km):
    return pd.DataFrame(
        np.asarray(coordinates_km) / KM_PER_DEGREE + [30, 1], columns=["longitude", "latitude"]
    )


def build_study(readings, coordinates_km):
    stations = build_points(coordinates_km).assign(station=[f"S{i}" for i in range(len(coordinates_km))])
    table = pd.DataFrame(readings, build_dates(len(readings)).rename("date"), stations["station"])
    return Study(table.stack().dropna().rename("pm25").reset_index(), stations)


def build_training_data(readings, coordinates_km, **static):
    points = build_points(coordinates_km)
    positions = geodesy.to_cartesian(points["longitude"].to_numpy(), points["latitude"].to_numpy())
    return TrainingData(build_dates(len(readings)), positions, readings, static, {})


def estimate_days(mapper, point_km, day_count):
    points = build_points([point_km] * day_count).assign(date=build_dates(day_count))
    return mapper.estimate(points)[["pm25", "lower", "upper"]].to_numpy()


def add_fire_monitors(readings, rows, monitor_count):
    fire_readings = np.full((len(readings), monitor_count), np.nan)
    fire_readings[rows] = np.random.default_rng(2).uniform(50, 120, fire_readings[rows].shape)
    return np.c_[readings, fire_readings]


@pytest.mark.parametrize(
    "method", ["default", "kriging", "idw", "guanzhong", DecisionTreeRegressor(max_depth=6, random_state=0)]
)
@pytest.mark.parametrize(("day_count", "monitor_count"), [(5, 1), (42, 6)])
def test_temporary_monitors_change_only_the_days_they_reported(method, day_count, monitor_count):
    readings = simulate_readings(150, 5)
    rows = np.arange(100, 100 + day_count)
    with_fire = add_fire_monitors(readings, rows, monitor_count)
    coordinates = np.r_[FIVE_STATIONS_KM, FIRE_STATIONS_KM[:monitor_count]]
    expected = estimate_days(
        Mapper(method).fit(build_study(readings, FIVE_STATIONS_KM)), FIRE_STATIONS_KM[0], 150
    )
    actual = estimate_days(Mapper(method).fit(build_study(with_fire, coordinates)), FIRE_STATIONS_KM[0], 150)
    np.testing.assert_allclose(np.delete(actual, rows, 0), np.delete(expected, rows, 0), rtol=0.01)
    np.testing.assert_allclose(actual[rows, 0], with_fire[rows, 5], rtol=0.02)


@pytest.mark.parametrize("long_term_count", [1, 2])
def test_temporary_monitors_have_no_station_effect_with_fewer_than_three_long_term_sites(long_term_count):
    readings = add_fire_monitors(simulate_readings(150, long_term_count), slice(100, 110), 2)
    study = build_study(readings, np.r_[FIVE_STATIONS_KM[:long_term_count], FIRE_STATIONS_KM[:2]])
    values = estimate_days(Mapper().fit(study), FIRE_STATIONS_KM[0], 150)[:, 0]
    assert values[:100].mean() == pytest.approx(readings[:100, :long_term_count].mean(), rel=0.1)
    np.testing.assert_allclose(values[100:110], readings[100:110, long_term_count], rtol=0.02)


def test_interval_widens_between_a_fire_monitor_and_the_network():
    readings = add_fire_monitors(simulate_readings(100, 5), slice(50, 55), 1)
    mapper = Mapper().fit(build_study(readings, np.r_[FIVE_STATIONS_KM, FIRE_STATIONS_KM[:1]]))
    _, lower, upper = estimate_days(mapper, [-15, 0], 100)[50:55].T
    assert (lower < 1.5 * readings[50:55, 0]).all()
    assert (upper > 0.7 * readings[50:55, 5]).all()


def test_validation_predicts_a_temporary_monitor_without_its_readings():
    readings = add_fire_monitors(simulate_readings(100, 5), slice(50, 55), 1)
    table = Mapper().fit(build_study(readings, np.r_[FIVE_STATIONS_KM, FIRE_STATIONS_KM[:1]])).validation()
    predicted = table.loc[table["station"] == "S5", "pm25"]
    assert predicted.to_numpy() == pytest.approx(readings[50:55, :5].mean(1), rel=0.2)


def test_only_short_or_episode_only_records_are_temporary():
    readings = simulate_readings(730, 10)
    day = np.arange(730)
    level = readings.mean(1)
    readings[:, [4, 5, 7, 8, 9]] *= 1.3
    readings[day % 6 > 0, 4] = np.nan
    readings[200:, 5] = np.nan
    readings[70:, [6, 7]] = np.nan
    readings[level < np.quantile(level, 0.8), 8] = np.nan
    readings[day % 365 > 100, 9] = np.nan
    screening = build_training_data(readings, draw_coordinates(10)).screening
    assert np.flatnonzero(screening.temporary_mask).tolist() == [7, 8, 9]


def test_screening_leaves_short_study_unchanged():
    training = build_training_data(simulate_readings(20, 8), draw_coordinates(8))
    np.testing.assert_array_equal(training.apply_screening().observed, training.observed)


@pytest.mark.parametrize(
    ("method", "station_count", "factor", "first_row"),
    [
        ("default", 5, 3, 0),
        ("default", 4, 2, 0),
        ("default", 12, 5, 0),
        ("default", 40, 3, 0),
        ("default", 5, 1 / 3, 0),
        ("default", 5, 3, 35),
        ("kriging", 5, 3, 0),
        ("idw", 12, 2, 20),
    ],
)
def test_biased_station_affects_only_its_site_and_is_logged(caplog, method, station_count, factor, first_row):
    readings = simulate_readings(60, station_count)
    coordinates = draw_coordinates(station_count)
    expected = estimate_days(Mapper(method).fit(build_study(readings, coordinates)), [2, 0], 60)
    assert "S0" not in caplog.text
    readings[first_row:, 0] *= factor
    mapper = Mapper(method).fit(build_study(readings, coordinates))
    nearby = estimate_days(mapper, [2, 0], 60)
    on_site = estimate_days(mapper, [0, 0], 60)
    np.testing.assert_allclose(nearby.mean(0), expected.mean(0), rtol=0.06)
    assert on_site[first_row:, 0].mean() == pytest.approx(readings[first_row:, 0].mean(), rel=0.06)
    (message,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert message.startswith("Station S0 reads ")
    assert float(message.split()[3]) == pytest.approx(factor, rel=0.1)
    assert f"from {build_dates(60)[first_row]:%Y-%m-%d}" in message


def test_biased_station_with_a_short_record_affects_only_its_site(caplog):
    readings = simulate_readings(60, 5) * [3, 1, 1, 1, 1]
    readings[:30, 0] = np.nan
    mapper = Mapper().fit(build_study(readings, FIVE_STATIONS_KM))
    nearby = estimate_days(mapper, [2, 0], 60)[:, 0]
    on_site = estimate_days(mapper, [0, 0], 60)[:, 0]
    assert nearby[30:].mean() == pytest.approx(readings[30:, 1:].mean(), rel=0.06)
    assert on_site[:30].mean() == pytest.approx(readings[:30, 1:].mean(), rel=0.06)
    np.testing.assert_allclose(on_site[30:], readings[30:, 0], rtol=0.02)
    assert "Station S0 reads" in caplog.text


def test_cross_validation_folds_do_not_repeat_the_warning(caplog):
    mapper = Mapper().fit(build_study(simulate_readings(30, 5) * [3, 1, 1, 1, 1], FIVE_STATIONS_KM))
    CrossValidator.from_mapper(mapper).cross_validate(mapper.method_)
    assert caplog.text.count("Station S0") == 1


def test_remote_low_station_is_not_biased_and_lowers_nearby_estimates():
    readings = simulate_readings(60, 6) * [1, 1, 1, 1, 1, 1 / 3]
    mapper = Mapper().fit(build_study(readings, np.r_[FIVE_STATIONS_KM, [[-45, 0]]]))
    assert mapper.spatial_model.inputs.training.screening.biased_periods == []
    assert estimate_days(mapper, [-43, 0], 60)[:, 0].mean() < 0.55 * readings[:, :5].mean()


@pytest.mark.parametrize("cluster_size", [2, 3])
def test_cluster_of_high_stations_is_not_biased(cluster_size):
    readings = simulate_readings(60, 5 + cluster_size)
    readings[:, 5:] *= 3
    coordinates = np.r_[FIVE_STATIONS_KM, np.array([[-8, 0], [-10, 3], [-11, -2]])[:cluster_size]]
    assert build_training_data(readings, coordinates).screening.biased_periods == []


def test_low_station_at_another_elevation_is_not_biased():
    training = build_training_data(simulate_readings(60, 5) * [1 / 3, 1, 1, 1, 1], FIVE_STATIONS_KM)
    assert len(training.screening.biased_periods) == 1
    elevations = np.array([900.0, 50, 60, 40, 80])
    assert replace(training, static={"elevation": elevations}).screening.biased_periods == []


@pytest.mark.parametrize("day_count", [3, 10, 30])
def test_plume_at_one_station_is_not_a_bias(day_count):
    readings = simulate_readings(120, 5)
    readings[40 : 40 + day_count, 0] += np.random.default_rng(3).lognormal(4, 0.7, day_count)
    assert build_training_data(readings, FIVE_STATIONS_KM).screening.biased_periods == []
