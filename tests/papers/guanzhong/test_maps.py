from dataclasses import replace

import numpy as np
import pandas as pd

from hazecast import Mapper
from hazecast.mapping.methods.guanzhong import GuanzhongMethod
from hazecast.mapping.methods.regression import RegressionModel
from hazecast.papers.guanzhong.maps import compute_period_maps, select_periods
from hazecast.papers.guanzhong.pipeline import GuanzhongPipeline


def test_period_maps_equal_mean_of_daily_maps_and_differ_from_mean_inputs_unless_linear(small_study):
    mapper = Mapper(GuanzhongMethod().method).fit(small_study)
    inputs = mapper.spatial_model.inputs
    model: RegressionModel = mapper.spatial_model.model
    pipeline = GuanzhongPipeline(model.preprocess, model.predict)
    _, seasons = select_periods(small_study.days, 36)

    maps = compute_period_maps(pipeline, inputs, small_study.region, seasons)["winter 2024 (part)"]
    np.testing.assert_allclose(maps.from_daily_maps, mapper.map()["pm25"].mean("time"), rtol=1e-4)
    assert np.nanmax(np.abs(maps.from_mean_inputs - maps.from_daily_maps)) > 1

    aod_index = pipeline.gap_filler.output_columns.index("aod")
    linear_pipeline = replace(pipeline, predict=lambda features: 100 * np.asarray(features)[:, aod_index])
    [maps] = compute_period_maps(linear_pipeline, inputs, small_study.region, seasons).values()
    np.testing.assert_allclose(maps.from_daily_maps, maps.from_mean_inputs, rtol=1e-4)


def test_select_periods_returns_last_complete_years_with_december_in_next_year():
    years, seasons = select_periods(pd.date_range("2013-03-01", "2017-02-28"), -30)
    assert list(years) == ["2015", "2016"]
    assert len(seasons) == 8
    assert seasons["summer 2015"][[0, -1]].strftime("%F").tolist() == ["2014-12-01", "2015-02-28"]
