"""`explain_map` recovers a known dependence on a covariate."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from hazecast import explain_map
from hazecast.mapping.cross_validation import CrossValidator
from hazecast.mapping.methods.guanzhong import GuanzhongMethod

from support.causal_input import build_study_with_causal_input


@pytest.fixture(scope="module")
def validator():
    return CrossValidator(build_study_with_causal_input())


@pytest.mark.parametrize(
    "method",
    ["default", GuanzhongMethod(xgboost={"max_depth": 3, "n_estimators": 15}).method, LinearRegression()],
)
def test_explain_map_ranks_driver_first_and_noise_near_zero(validator, method):
    findings = explain_map(validator, method)
    importance = findings.tables["importance"].set_index("input")["importance"]
    assert importance.index[0] == "driver" and importance["driver"] > 5
    assert abs(importance["noise"]) < 0.03 * importance["driver"]
    curve = findings.tables["effects"].query("input == 'driver'")
    assert np.polyfit(curve["value"], curve["effect"], 1)[0] == pytest.approx(30, rel=0.2)
    assert not any("help here? Yes" in note for note in findings.notes)


def test_explain_map_reports_satellite_gain_when_aod_is_the_driver():
    findings = explain_map(build_study_with_causal_input(driver_name="aod"), LinearRegression())
    assert findings.tables["satellite"]["lower"][0] > 0.5
    assert any("Does the satellite help here? Yes." in note for note in findings.notes)
