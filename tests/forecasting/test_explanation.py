import pickle

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from hazecast import Replays, explain_forecast
from hazecast.forecasting.features import FeatureName, FeatureSource

from support.synthetic_town import build_study_with_driver


class LinearMethod:
    def inputs(self, data, lead):
        yield "wind_speed", data.past("wind_speed")
        yield "wind_speed before", data.past("wind_speed", 1)
        yield FeatureName("lag 1", "humidity"), data.past("humidity")
        yield FeatureName("lag 2", "humidity"), data.past("humidity", 1)

    def fit(self, inputs, outcome):
        return make_pipeline(SimpleImputer(), LinearRegression()).fit(inputs, outcome)


def test_explanation_ranks_driver_first_and_noise_near_zero():
    findings = explain_forecast(build_study_with_driver("wind_speed"))
    importance = findings.tables["importance"].set_index("input")
    assert importance.index[0] == "wind_speed"
    assert importance["lower"].iloc[0] > 5
    assert abs(importance["importance"]["noise"]) < 0.03 * importance["importance"].iloc[0]
    slopes = {
        name: np.polyfit(curve["value"], curve["effect"], 1)[0]
        for name, curve in findings.tables["effects"].groupby("input")
    }
    assert slopes["wind_speed"] == pytest.approx(10, rel=0.25)
    assert abs(slopes["noise"]) < 0.5
    assert "here? Yes" not in findings.notes[-1]


def test_explanation_reports_satellite_gain_when_aod_is_driver():
    findings = explain_forecast(build_study_with_driver("aod"))
    assert findings.tables["satellite"]["gain"][0] > 0.5
    assert "here? Yes." in findings.notes[-1]


def test_explanation_uses_known_weather_and_marks_upper_bound():
    findings = explain_forecast(Replays(build_study_with_driver("humidity", delay=0), known_weather=True))
    assert findings.tables["importance"]["input"][0] == "humidity ahead"
    assert findings.notes[0].startswith("Upper bound")
    assert all("upper bound" in figure.get_suptitle() for figure in findings.figures.values())


def test_explanation_groups_features_by_declared_source_or_exact_name():
    tables = explain_forecast(build_study_with_driver("wind_speed", days=120), LinearMethod()).tables
    assert sorted(tables["importance"]["input"]) == ["humidity", "wind_speed", "wind_speed before"]
    assert tables["effects"]["input"].unique().tolist() == ["wind_speed", "humidity"]


def test_feature_name_preserves_source_when_pickled():
    name = pickle.loads(pickle.dumps(FeatureName("gusts", "wind_speed", is_ahead=True)))
    assert (name, name.source) == ("gusts", FeatureSource("wind_speed", is_ahead=True))
