"""The mapping method `guanzhong`, and the regressor interface on which it is built."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

from hazecast import InputError, Mapper, Study
from hazecast.demo.study_files import write_study
from hazecast.demo.synthetic_region import SyntheticRegion
from hazecast.mapping.inputs import MapInputs
from hazecast.mapping.methods import METHODS
from hazecast.mapping.methods.base import TrainingData
from hazecast.mapping.methods.guanzhong import (
    FOREST_PARAMETERS,
    XGBOOST_PARAMETERS,
    AodGapFiller,
    GuanzhongMethod,
)
from hazecast.mapping.methods.regression import build_feature_table


def build_training_features(training: TrainingData):
    return build_feature_table(training.days, training.positions, training.static, training.daily)


def test_predictions_match_reference_implementation(small_study):
    spatial_model = Mapper(GuanzhongMethod().method).fit(small_study).spatial_model
    training = spatial_model.inputs.training
    x = build_training_features(training)
    pm25 = training.observed.ravel()
    observed_mask = ~np.isnan(pm25)
    gap_mask = x.pop("aod_filled") == 1

    forest_inputs = x.drop(columns=["aod", "longitude", "latitude", "day_of_year"])
    train_mask = observed_mask & ~gap_mask
    forest = RandomForestRegressor(8, random_state=0).fit(forest_inputs[train_mask], x["aod"][train_mask])
    # Sum in single precision like `TreeEnsemble`, because XGBoost may split on the last bit.
    gap_inputs = forest_inputs[gap_mask].to_numpy()
    x.loc[gap_mask, "aod"] = sum((tree.predict(gap_inputs) / 8).astype("f4") for tree in forest)
    expected = (
        XGBRegressor(**XGBOOST_PARAMETERS, n_jobs=1).fit(x[observed_mask], pm25[observed_mask]).predict(x)
    )

    predict = spatial_model.model.build_predictor(training.positions, training.static)
    np.testing.assert_allclose(predict(slice(0, 60), training.daily).value.ravel(), expected, rtol=1e-5)


def test_unpickled_mapper_gives_equal_maps_and_estimates_with_calibrated_intervals(small_study):
    mapper = pickle.loads(pickle.dumps(Mapper(GuanzhongMethod().method).fit(small_study)))
    daily_map = mapper.map("2024-01-09", "2024-01-09").isel(time=0).compute()
    rows, columns = np.nonzero(small_study.region.mask)
    longitude, latitude = small_study.region.grid.to_degrees(rows + 0.5, columns + 0.5)
    points = pd.DataFrame({"longitude": longitude, "latitude": latitude, "date": "2024-01-09"})
    estimates = mapper.estimate(points)
    for name in ("pm25", "lower", "upper"):
        np.testing.assert_allclose(estimates[name], daily_map[name].to_numpy()[rows, columns], rtol=1e-4)
    assert (estimates["lower"] >= 0).all()
    assert (estimates["lower"] < estimates["upper"]).all()
    validation = mapper.validation()
    assert 0.87 < validation["observed"].between(validation["lower"], validation["upper"]).mean() < 0.93


def test_gap_filler_masks_extreme_values_and_fills_only_gaps():
    features = pd.DataFrame(
        {"wind_speed": np.arange(40.0), "sunshine": 9, "aod": 0.5, "aod_filled": 0}, dtype="f4"
    )
    features.loc[0, "aod"] = 4.5
    features.loc[1, ["aod", "aod_filled"]] = [2, 1]
    features.loc[2, "wind_speed"] = 51
    features.loc[3, "sunshine"] = 14.5
    gap_filler = AodGapFiller.fit(features, FOREST_PARAMETERS)
    features.loc[4, "aod"] = 3
    filled = gap_filler(features)
    assert filled["aod"][:6].tolist() == pytest.approx([0.5, 0.5, 0.5, 0.5, 3, 0.5])
    assert np.argwhere(filled.isna()).tolist() == [[2, 0], [3, 1]]
    assert features["aod"][1] == 2


def test_mapper_fits_clone_of_pipeline_that_selects_columns_by_name(small_region, small_study):
    selector = make_column_transformer(("passthrough", ["aod", "day_of_year"]))
    pipeline = make_pipeline(selector, LinearRegression())
    maps = Mapper(pipeline).fit(small_study).map()["pm25"]
    predicted = maps.to_numpy()
    expected = small_region.pm25.rio.reproject_match(maps).to_numpy()
    valid_mask = ~np.isnan(predicted + expected)
    assert np.corrcoef(predicted[valid_mask], expected[valid_mask])[0, 1] > 0.8
    assert not hasattr(pipeline[-1], "coef_")


def test_mapper_raises_when_regressor_is_class(small_study):
    with pytest.raises(InputError, match=r"method must be .*LinearRegression"):
        Mapper(LinearRegression).fit(small_study)


def test_precipitation_windows_sum_hours_between_their_bounds():
    hours = pd.date_range("2024-01-01", periods=24 * 6, freq="h")
    amounts = {"2024-01-03 07:00": 1, "2024-01-03 08:00": 2, "2024-01-03 19:00": 4, "2024-01-03 20:00": 8}
    precipitation = pd.Series(amounts.values(), pd.to_datetime(list(amounts))).reindex(hours, fill_value=0)
    weather = pd.DataFrame({"station": "W", "latitude": 36, "longitude": 44.5, "time": hours})
    weather["precipitation"] = precipitation.to_numpy()
    region = SyntheticRegion(side=20, days=6, monitors=4)
    study = Study(region.readings, region.stations[["station", "latitude", "longitude"]], weather=weather)
    daily = MapInputs.from_study(study, METHODS["guanzhong"]).training.daily
    assert daily["precipitation_20_20"][1:4, 0] == pytest.approx([0, 7, 8])
    assert daily["precipitation_08_08"][1:4, 0] == pytest.approx([1, 14, 0])


def test_yearly_field_replaces_static_layer_and_changes_with_year(tmp_path):
    region = SyntheticRegion(side=20, days=370, monitors=5)
    study_file = write_study(region, tmp_path)
    for year, factor in ((2024, 1), (2025, 2)):
        (region.layers["elevation"] * factor).rio.to_raster(tmp_path / f"height-{year}.tif")
    study_file.write_text(
        study_file.read_text("utf-8").replace("elevation.tif", "height-{year}.tif"), "utf-8"
    )
    training = MapInputs.from_study(
        Study.open(study_file), METHODS["guanzhong"], (), ["elevation", "elevation_that_year"]
    ).training
    elevation = training.daily["elevation_that_year"]
    np.testing.assert_allclose(elevation[365], training.static["elevation"])
    np.testing.assert_allclose(elevation[366], 2 * elevation[365], rtol=1e-5)
    features = build_training_features(training)
    assert "elevation" not in AodGapFiller.fit(features, FOREST_PARAMETERS)(features)
