from hazecast.forecasting.as_of_data import AsOfData
from hazecast.forecasting.methods.tehran import PUBLISHED_PARAMETERS
from hazecast.papers.tehran import runs
from hazecast.papers.tehran.samples import TehranSamples

from support.synthetic_town import build_study_with_driver


def test_parameter_grids_contain_published_values():
    for learner, parameters in PUBLISHED_PARAMETERS.items():
        for name, value in parameters.items():
            assert value in runs.PARAMETER_GRIDS[learner][name]


def test_tune_methods_selects_parameters_with_highest_r2(monkeypatch):
    monkeypatch.setattr(runs, "PARAMETER_GRIDS", {"xgboost": {"n_estimators": [1, 30]}})
    study = build_study_with_driver("wind_speed", days=100, delay=0)
    methods, findings = runs.tune_methods(TehranSamples.from_data(AsOfData.from_study(study, study.days, 24)))
    assert methods["xgboost"].parameters == {"n_estimators": 30}
    assert findings.tables["search_xgboost"]["n_estimators"].tolist() == [30, 1]
