import numpy as np
import pandas as pd
import pytest

from hazecast import InputError, Mapper, Study
from hazecast.demo.synthetic_region import SyntheticRegion
from hazecast.observations.diagnostics import compute_period_means


def compute_rmse(maps, simulation, mask=True):
    return float(np.sqrt(((maps["pm25"] - simulation.pm25) ** 2).where(mask).mean()))


def compute_width(maps):
    return maps["upper"] - maps["lower"]


def build_daily_study(simulation, edit_readings=lambda readings: readings, **sources):
    """Return a study of only the daily PM2.5 readings and `sources`."""
    readings = simulation.build_study().daily[["station", "date", "pm25"]].astype({"station": str})
    return Study(
        edit_readings(readings), simulation.stations[["station", "latitude", "longitude"]], **sources
    )


def test_map_covers_region_with_ordered_non_negative_bounds(mapper, maps):
    assert (maps["pm25"].notnull() == mapper.study.region.mask).all()
    assert not ((maps["lower"] < 0) | (maps["lower"] > maps["pm25"]) | (maps["pm25"] > maps["upper"])).any()


@pytest.mark.parametrize("baseline", ["idw", "kriging"])
def test_default_method_has_lower_rmse_than_baseline_far_from_monitors(mapper, maps, simulation, baseline):
    far_mask = maps["monitor_distance"] > 10
    baseline_maps = Mapper(baseline).fit(mapper.study).map()
    assert compute_rmse(maps, simulation, far_mask) < 0.7 * compute_rmse(baseline_maps, simulation, far_mask)


def test_intervals_cover_true_field_and_widen_with_distance_and_concentration(maps, simulation):
    is_covered = (maps["lower"] <= simulation.pm25) & (simulation.pm25 <= maps["upper"])
    far_mask = maps["monitor_distance"] > 10
    near_mask = maps["monitor_distance"] < 2
    assert is_covered.where(maps["pm25"].notnull() & far_mask).mean() > 0.85
    width = compute_width(maps)
    relative_width = width / maps["pm25"]
    assert relative_width.where(far_mask).mean() > 1.3 * relative_width.where(near_mask).mean()
    assert np.corrcoef(width.mean(["y", "x"]), maps["pm25"].mean(["y", "x"]))[0, 1] > 0.8


def test_extrapolated_flags_high_elevations_and_not_monitor_sites(maps, simulation):
    elevation = simulation.layers["elevation"].sel(x=maps["x"], y=maps["y"])
    elevation = elevation.where(maps["monitor_distance"].notnull())
    max_elevation = simulation.elevation[simulation.stations["row"], simulation.stations["column"]].max()
    assert maps["extrapolated"].where(elevation > 2 * max_elevation).mean() == 1
    assert maps["extrapolated"].where(maps["monitor_distance"] < 0.1).mean() == 0


@pytest.mark.parametrize("method", ["default", "kriging", "idw"])
def test_intervals_widen_on_days_with_one_or_no_reading(simulation, method):
    def drop_readings(readings):
        is_dropped = (readings["date"] == "2024-02-10") & (readings["station"] != "M02")
        return readings[(readings["date"] != "2024-01-20") & ~is_dropped]

    full_maps = Mapper(method).fit(build_daily_study(simulation)).map().compute()
    sparse_maps = Mapper(method).fit(build_daily_study(simulation, drop_readings)).map().compute()
    assert sparse_maps["pm25"].notnull().all()
    ratio = (compute_width(sparse_maps) / sparse_maps["pm25"]) / (
        compute_width(full_maps) / full_maps["pm25"]
    )
    assert ratio.sel(time="2024-01-20").mean() > 1.5
    assert ratio.sel(time="2024-02-10").mean() > 1.1


def test_idw_equals_inverse_square_weighted_mean(simulation):
    study = build_daily_study(simulation)
    readings = study.daily[study.daily["date"] == "2024-01-09"].merge(simulation.stations)
    weights = 1 / ((readings["row"] - 30) ** 2 + (readings["column"] - 31) ** 2)
    longitude, latitude = simulation.grid.to_degrees(np.array([30.5]), np.array([31.5]))
    point = pd.DataFrame({"latitude": latitude, "longitude": longitude, "date": "2024-01-09"})
    actual = Mapper("idw").fit(study).estimate(point)["pm25"].item()
    assert actual == pytest.approx(np.average(readings["pm25"], weights=weights), rel=1e-3)


def test_map_of_a_day_is_independent_of_requested_period(mapper, maps):
    subset = mapper.map("2024-01-30", "2024-02-03")
    np.testing.assert_allclose(subset["upper"], maps["upper"].sel(time=subset["time"]), rtol=1e-5)
    assert mapper.map("2024-02", "2024-02").sizes["time"] == 29


@pytest.mark.parametrize(
    ("period", "message"),
    [
        (("2205-01-01", None), "outside"),
        (("2024-02-02", "2024-02-01"), "ends before"),
        (("1/2/24", None), "not a date"),
    ],
)
def test_map_raises_for_invalid_period(mapper, period, message):
    with pytest.raises(InputError, match=message):
        mapper.map(*period)


def test_fit_excludes_and_logs_columns_without_a_field(simulation, caplog):
    caplog.set_level("INFO", "hazecast")
    study = build_daily_study(
        simulation,
        lambda readings: readings.assign(
            pm10=2 * readings["pm25"], traffic=readings["pm25"], humidity=np.nan
        ),
    )
    assert Mapper().fit(study).inputs_ == []
    assert "a pollutant measured on site: pm10" in caplog.text
    assert "known only at the monitors: traffic" in caplog.text


def test_map_is_smooth_across_patches_of_large_network():
    simulation = SyntheticRegion(side=120, days=12, monitors=260)
    maps = Mapper().fit(build_daily_study(simulation)).map().compute()
    assert compute_rmse(maps, simulation, maps["monitor_distance"] < 8) < 0.15 * simulation.pm25.mean()
    curvature = np.abs(maps["pm25"].diff("x", 2, label="lower")).mean("time")
    assert curvature.where(maps["monitor_distance"] > 4).max() < 0.02 * maps["pm25"].mean()


@pytest.mark.parametrize(
    "edit_readings",
    [
        lambda rows: rows[rows["station"].isin(["M01", "M02", "M03"])],
        lambda rows: rows[rows["date"] == "2024-01-02"],
        lambda rows: rows[rows["date"] < "2024-01-05"].assign(pm25=20),
        lambda rows: rows[rows["date"] < "2024-01-05"].assign(pm25=0),
        lambda rows: rows[rows["date"].dt.day % 20 + 1 == rows["station"].str[1:].astype(int)],
    ],
    ids=["three stations", "one day", "constant", "zero", "one station a day"],
)
def test_map_is_ordered_and_within_observed_range_for_degenerate_study(simulation, edit_readings):
    study = build_daily_study(
        simulation, edit_readings, weather=simulation.weather_readings, layers=simulation.layers
    )
    maps = Mapper().fit(study).map().compute()
    assert ((maps["lower"] >= 0) & (maps["lower"] <= maps["pm25"]) & (maps["pm25"] <= maps["upper"])).all()
    assert 0.9 * study.daily["pm25"].min() <= maps["pm25"].mean() <= 1.1 * study.daily["pm25"].max() + 0.01


def test_fit_counts_collocated_monitors_as_one_site(simulation):
    study = build_daily_study(simulation, lambda readings: readings[readings["station"] <= "M04"])
    stations = study.stations.reset_index()
    stations.loc[1, ["latitude", "longitude"]] = stations.loc[0, ["latitude", "longitude"]]
    assert Mapper().fit(Study(study.daily, stations)).map()["upper"].notnull().all()
    with pytest.raises(InputError, match="3 or more sites"):
        Mapper().fit(Study(study.daily[study.daily["station"] != "M04"], stations))


def test_fit_excludes_and_logs_aod_outside_record(simulation, caplog):
    caplog.set_level("INFO", "hazecast")
    aod = simulation.aod.assign_coords(time=simulation.dates - pd.Timedelta(days=900))
    assert Mapper().fit(build_daily_study(simulation, aod=aod)).inputs_ == []
    assert "missing at every monitor on every day: aod" in caplog.text


@pytest.mark.parametrize(("name", "month"), [("beijing", "2016-01"), ("atlanta", "2004-06")])
def test_map_of_real_study_matches_observed_mean_near_monitors(shared_data, name, month):
    mapper = Mapper().fit(Study.open(shared_data / name))
    validation = mapper.validation()
    assert np.corrcoef(validation["observed"], validation["pm25"])[0, 1] > 0.85
    maps = mapper.map(month, month)
    expected = validation.set_index("date").sort_index().loc[month, "observed"].mean()
    assert maps["pm25"].where(maps["monitor_distance"] < 15).mean() == pytest.approx(expected, rel=0.15)


def test_fit_raises_for_reading_with_outlying_year(simulation):
    def mistype_year(readings):
        return readings.assign(date=readings["date"].mask(readings.index == 5, pd.Timestamp("2042-01-06")))

    with pytest.raises(InputError, match="M01 has a reading dated 2042-01-06"):
        Mapper().fit(build_daily_study(simulation, mistype_year))


def test_fit_uses_only_requested_inputs(mapper):
    assert Mapper(inputs=["aod", "elevation"]).fit(mapper.study).inputs_ == ["elevation", "aod"]


def test_fit_raises_for_unknown_input(mapper):
    with pytest.raises(InputError, match="did you mean 'temperature'"):
        Mapper(inputs=["temprature"]).fit(mapper.study)


def test_fit_raises_when_layer_has_name_of_daily_variable(simulation):
    layers = {"temperature": simulation.layers["elevation"]}
    study = build_daily_study(simulation, weather=simulation.weather_readings, layers=layers)
    with pytest.raises(InputError, match="rename it"):
        Mapper().fit(study)


def test_argument_of_wrong_type_raises_with_hint():
    with pytest.raises(InputError, match=r"Study.*DataFrame"):
        Mapper().fit(pd.DataFrame())
    with pytest.raises(InputError, match=r"Study\.open"):
        Study("hazecast.toml")


def test_period_mean_is_nan_for_monitor_with_low_coverage(simulation):
    study = build_daily_study(
        simulation, lambda rows: rows[(rows["station"] != "M02") | (rows["date"] < "2024-01-20")]
    )
    means = compute_period_means(study.monitors, study.days, study.days)
    assert means.index[means.isna()].tolist() == ["M02"]
    assert means["M03"] == pytest.approx(study.daily.query("station == 'M03'")["pm25"].mean())


def test_on_site_weather_affects_daily_level_and_not_spatial_pattern(simulation):
    peak_day = simulation.pm25.mean(["y", "x"]).to_series()[1:-1].idxmax()

    def add_temperature(readings):
        """Add a temperature with a bias for each station, and remove PM2.5 on `peak_day`."""
        anomaly = -3 * readings.groupby("date")["pm25"].transform("mean") ** 0.5
        bias = readings["station"].str[1:].astype(int) % 5
        pm25 = readings["pm25"].mask(readings["date"] == peak_day)
        return readings.assign(temperature=35 + anomaly + bias, pm25=pm25)

    def compute_peak_mean(mapper):
        return float(mapper.map(peak_day, peak_day)["pm25"].mean())

    study = build_daily_study(simulation, add_temperature)
    mapper = Mapper().fit(study)
    assert mapper.inputs_ == ["temperature"]
    expected = compute_peak_mean(Mapper().fit(build_daily_study(simulation)))
    baseline_error = abs(compute_peak_mean(Mapper(inputs=[]).fit(study)) - expected)
    assert abs(compute_peak_mean(mapper) - expected) < baseline_error / 2

    training = mapper.spatial_model.inputs.training
    predict = mapper.spatial_model.model.build_predictor(training.positions, {})
    days = slice(0, len(training.days))
    permuted = {"temperature": training.daily["temperature"][:, ::-1]}
    np.testing.assert_array_equal(predict(days, permuted), predict(days, training.daily))
